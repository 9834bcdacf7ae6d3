"""Random programs that mix MLIR's dialects mean the same to every pass and backend, and to `mlir-opt`."""

import pytest
from support import mlir_opt, observe
from support.mixed_programs import ARGUMENTS, mixed_program

import tensorlab as tl


def seeds(few, many):
    slow = pytest.param(range(few, many), marks=pytest.mark.slow)
    return pytest.mark.parametrize("seeds", [range(few), slow], ids=["few", "many"])


@pytest.fixture
def seen(capsys):
    def run(module, backend="reference"):
        outputs = observe(module, *ARGUMENTS, entry="main", backend=backend)
        return [output.tolist() for output in outputs], capsys.readouterr().out

    return run


def assert_deliberate(refusal):
    assert refusal.location and not refusal.__cause__, refusal


@seeds(12, 250)
def test_a_pass_keeps_the_meaning_and_only_a_conversion_may_refuse(seeds, seen):
    for before in map(mixed_program, seeds):
        wanted = seen(before)
        for name in tl.passes():
            try:
                after = tl.apply(before, name)
            except tl.UnsupportedError as refusal:
                assert name.startswith("convert-"), f"{name}\n{before}"
                assert_deliberate(refusal)
            else:
                assert after is before or seen(after) == wanted, f"{name}\n{before}"


@seeds(10, 100)
@pytest.mark.parametrize("backend", ["jax", "native"])
def test_a_backend_gives_the_results_or_refuses_at_an_op(backend, seeds, seen):
    agreed = 0
    for module in map(mixed_program, seeds):
        try:
            got = seen(module, backend)
        except tl.UnsupportedError as refusal:
            assert_deliberate(refusal)
        else:
            assert got == seen(module), module
            agreed += 1
    assert agreed >= len(seeds) // 10


@pytest.mark.tool
@pytest.mark.parametrize(
    "passes",
    [
        "inline canonicalize cse",
        "lower-vector-mask convert-vector-to-scf lower-affine",
        "convert-complex-to-standard affine-expand-index-ops expand-strided-metadata",
    ],
)
def test_the_output_of_mlir_opt_means_the_same(passes, seen):
    for before in map(mixed_program, range(30)):
        after = tl.parse(mlir_opt(str(before), *(f"--{name}" for name in passes.split())))
        assert seen(after) == seen(before), before
