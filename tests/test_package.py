import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import tensorlab as tl


def test_importing_and_rewriting_load_nothing_heavy():
    code = """
import sys, tensorlab as tl
tl.ops(), tl.passes(), tl.apply(tl.parse("%c = stablehlo.constant dense<1> : tensor<i32>"), "canonicalize")
heavy = "jax", "llvmlite", "islpy", "graphviz", "pygraphviz", "IPython", "ipywidgets"
print(*(name for name in heavy if name in sys.modules))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


def test_no_submodule_hides_a_public_name():
    for module in pkgutil.iter_modules(tl.__path__):
        import_module(f"tensorlab.{module.name}")
    assert [name for name in tl.__all__ if isinstance(getattr(tl, name), ModuleType)] == []


def test_every_public_name_is_documented():
    assert [name for name in tl.__all__ if not getattr(tl, name).__doc__] == []


def test_completion_offers_only_the_public_names():
    assert dir(tl) == tl.__all__


def test_make_bench_runs_every_benchmark():
    """Binder's replay builds an environment, and has a target of its own."""
    root = Path(__file__).parents[1]
    recipe = (root / "Makefile").read_text().partition("\nbench:")[2].partition("\n\n")[0]
    assert [path.name for path in root.glob("benchmarks/*.py") if path.name not in recipe] == ["binder.py"]
