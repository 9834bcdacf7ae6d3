"""Narrow versions of the benchmark's networks match PyTorch, forward and backward."""

import runpy
from functools import partial
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytestmark = [pytest.mark.tool, pytest.mark.usefixtures("quick_compiles")]
BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "networks.py"


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [("resnet", {"width": 2, "classes": 5}, (2, 3, 32, 32)), ("transformer", {"heads": 2}, (2, 5, 8))],
)
def test_a_network_matches_pytorch(name, options, shape, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK.parent)
    benchmark = runpy.run_path(str(BENCHMARK))
    forward, backward = benchmark["Network"](partial(benchmark[name], **options), shape).errors()
    assert forward < 1e-5
    assert backward < 1e-3
