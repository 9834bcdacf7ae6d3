import pytest
from support import assert_round_trips, assert_same_results, mlir_opt
from support.random_programs import integer_program

import tensorlab as tl

PASSES = ["canonicalize", "cse", "inline", "symbol-dce", "loop-invariant-code-motion"]


@pytest.mark.parametrize("pipeline", [*PASSES, ",".join(PASSES[::-1] * 2)])
def test_a_pass_keeps_the_meaning_of_random_programs(pipeline):
    changed = 0
    for seed in range(40):
        module = tl.parse(integer_program(seed))
        after = tl.apply(module, pipeline)
        changed += after is not module
        assert_round_trips(after)
        for args in (0, 0), (seed, -3), (2**31 - 1, seed):
            assert_same_results(module, after, *args)
    assert changed >= 10


def test_canonicalize_reaches_a_fixed_point():
    for seed in range(100):
        once = tl.apply(tl.parse(integer_program(seed)), "inline,canonicalize")
        assert tl.apply(once, "canonicalize") is once, seed


@pytest.mark.tool
@pytest.mark.parametrize("name", ["cse", "symbol-dce"])
def test_a_pass_does_exactly_what_mlirs_does(name):
    for seed in range(30):
        text = integer_program(seed)
        assert tl.structural_equal(tl.apply(tl.parse(text), name), tl.parse(mlir_opt(text, f"--{name}"))), seed
