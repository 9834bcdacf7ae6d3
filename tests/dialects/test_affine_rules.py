"""How the general passes treat affine programs."""

import numpy as np
import pytest
from support import assert_pass, assert_round_trips, assert_same_results, op_names
from support.affine_programs import PROGRAMS

import tensorlab as tl

ARGS = np.arange(20), 3


def function(body):
    return f"func.func @f(%a: memref<20xindex>, %n: index) {{ {body} return }}"


def put(value, at):
    return f"affine.store {value}, %a[{at}] : memref<20xindex>"


CASES = {
    "constants go into maps": (
        f"%c = arith.constant 2 : index affine.for %i = %c to 5 {{ {put('%i', '%i * symbol(%c) + %c')} }}",
        f"affine.for %i = 2 to 5 {{ {put('%i', '%i * 2 + 2')} }}",
    ),
    "applies compose into their users": (
        f"""affine.for %i = 0 to 5 {{
          %j = affine.apply affine_map<(i)[n] -> (i + n)>(%i)[%n]
          %k = affine.apply affine_map<(j, i) -> (j * 2 - i)>(%j, %i)
          {put("%i", "%k + 1")}
        }}""",
        f"affine.for %i = 0 to 5 {{ {put('%i', '%i + symbol(%n) * 2 + 1')} }}",
    ),
    "a symbol's operands become symbols": (
        f"%m = affine.apply affine_map<(x) -> (x + 1)>(%n) affine.for %i = 0 to %m {{ {put('%i', '%i')} }}",
        f"affine.for %i = 0 to affine_map<()[n] -> (n + 1)>()[%n] {{ {put('%i', '%i')} }}",
    ),
    "a symbol that turns out to be a loop's variable becomes a dimension": (
        f"""%zero = arith.constant 0 : index
        affine.for %i = 0 to 5 {{
          %j = arith.addi %i, %zero : index
          %k = affine.apply affine_map<()[j] -> (j * 2)>()[%j]
          {put("%k", "%i")}
        }}""",
        f"affine.for %i = 0 to 5 {{ %k = affine.apply affine_map<(i) -> (i * 2)>(%i) {put('%k', '%i')} }}",
    ),
    "unused and repeated operands go": (
        f"%x = affine.apply affine_map<(x, y, z) -> (x + z)>(%n, %n, %n) {put('%x', 0)}",
        f"%x = affine.apply affine_map<(x) -> (x * 2)>(%n) {put('%x', 0)}",
    ),
    "a dominated result goes": (
        f"%x = affine.min affine_map<(x) -> (x + 2, x)>(%n) {put('%x', 0)}",
        put("%n", 0),
    ),
    "a loop keeps its tightest bounds": (
        f"affine.for %i = max affine_map<() -> (1, 2)>() to min affine_map<() -> (7, 5)>() {{ {put('%i', 0)} }}",
        f"affine.for %i = 2 to 5 {{ {put('%i', 0)} }}",
    ),
    "loops without trips go": (
        f"""%r = affine.for %i = %n to %n iter_args(%c = %n) -> index {{ {put("%i", 1)} affine.yield %i : index }}
        affine.parallel (%i, %j) = (0, 4) to (%n, 2) {{ {put("%i", 2)} }}
        {put("%r", 0)}""",
        put("%n", 0),
    ),
    "a loop that changes nothing goes": (
        f"%r = affine.for %i = 0 to 4 iter_args(%c = %n) -> index {{ affine.yield %c : index }} {put('%r', 0)}",
        put("%n", 0),
    ),
    "known branches are decided": (
        f"""%c = arith.constant 2 : index
        affine.if affine_set<(x) : (x == 2, x >= 0)>(%c) {{ {put("%n", 0)} }} else {{ {put("%n", 1)} }}
        affine.if affine_set<(x, n) : (n >= 0, x >= 3)>(%c, %n) {{ {put("%n", 2)} }} else {{ {put("%n", 4)} }}
        affine.if affine_set<(x) : (x == 0)>(%c) {{ {put("%n", 5)} }}""",
        put("%n", 0) + put("%n", 4),
    ),
    "an open branch only loses its empty else": (
        f"affine.if affine_set<(n) : (1 >= 0, n >= 5)>(%n) {{ {put('%n', 0)} }} else {{}}",
        f"affine.if affine_set<(n) : (1 >= 0, n >= 5)>(%n) {{ {put('%n', 0)} }}",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_canonicalize(name):
    assert_pass("canonicalize", *map(function, CASES[name]), *ARGS)


@pytest.mark.parametrize("pipeline", ["canonicalize,cse", "loop-invariant-code-motion"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_passes_keep_programs_valid_and_their_results(name, pipeline):
    text, _, cases = PROGRAMS[name]
    before = tl.parse(text)
    after = tl.apply(before, pipeline)
    assert_round_trips(after)
    for args in cases:
        assert_same_results(before, after, *args)


@pytest.mark.parametrize("link", ["x floordiv 2 + x mod 3", "x floordiv 2", "x * 4611686018427387905"])
def test_composing_stops_before_an_expression_grows_out_of_bounds(link):
    links = [f"%v{k + 1} = affine.apply affine_map<(x) -> ({link})>(%v{k})" for k in range(140)]
    before = tl.parse(function("\n".join([*links, put("%v140", 0)]).replace("(%v0)", "(%n)")))
    after = tl.apply(before, "canonicalize")
    assert len(str(after)) < 10 * len(str(before))
    assert_round_trips(after)
    # Any other index would overflow in the product, which is undefined.
    assert_same_results(before, after, *(0 if "*" in link and np.ndim(arg) == 0 else arg for arg in ARGS))


def test_a_division_that_may_be_undefined_stays_in_its_loop():
    before = tl.parse(
        function(f"""affine.for %i = 0 to %n {{
          %safe = affine.apply affine_map<()[n] -> (n floordiv 2)>()[%n]
          %risky = affine.apply affine_map<()[n] -> (8 floordiv n)>()[%n]
          {put("%safe", "%risky")}
        }}""")
    )
    after = tl.apply(before, "loop-invariant-code-motion")
    assert op_names(after)[:3] == ["affine.apply", "affine.for", "affine.apply"]
    assert_same_results(before, after, np.arange(20), 0)


def test_a_function_with_symbols_is_inlined_only_at_the_top_level():
    call = "func.call @g(%a, {}) : (memref<20xindex>, index) -> ()"
    callee = function(f"affine.for %j = 0 to %n {{ {put('%n', '%j')} }}").replace("@f", "private @g")
    before = tl.parse(callee + function(f"affine.for %i = 0 to 9 {{ {call.format('%i')} }} {call.format('%n')}"))
    after = tl.apply(before, "inline")
    assert op_names(after["f"]) == ["affine.for", "func.call", "affine.yield", *op_names(after["g"])]
    assert_same_results(before, after, *ARGS)
