"""Unrolling, pruning of carries and outlining of sections."""

import itertools

import pytest
from support import assert_pass, assert_same_results, mlir_opt, op_names
from support.tile_programs import carry_program

import tensorlab as tl


def hashing(header, dialect, type="index", mark=""):
    """A loop whose result depends on every trip, and on their order."""
    return tl.parse(f"""
    func.func @main(%start: {type}, %stop: {type}) -> {type} {{
      %c3 = arith.constant 3 : {type}
      %c17 = arith.constant 17 : {type}
      %hash = {dialect}.for {header} iter_args(%h = %c3) -> ({type}) {"" if type == "index" else f": {type}"} {{
        %scaled = arith.muli %h, %c17 : {type}
        %next = arith.addi %scaled, %i : {type}
        {dialect}.yield %next : {type}
      }} {mark}
      return %hash : {type}
    }}""")


@pytest.mark.parametrize("factor", [2, 3])
@pytest.mark.parametrize(
    "header, dialect, type",
    [
        ("%i = %start to %stop step 3", "affine", "index"),
        ("%i = -2 to 17 step 3", "affine", "index"),
        ("%i = %start to %stop step %c3", "scf", "index"),
        ("%i = %start to %stop step %c3", "scf", "i8"),
        ("unsigned %i = %start to %stop step %c17", "scf", "i8"),
        ("%i = %c3 to %c17 step %c3", "scf", "i8"),
    ],
)
def test_unrolling_by_a_factor_keeps_every_trip(header, dialect, type, factor):
    module = hashing(header, dialect, type, "{loop.unroll}")
    unrolled = tl.apply(module, f"unroll-loops{{factor={factor}}}")
    assert op_names(unrolled).count("arith.muli") == factor + 1
    for bounds in itertools.product([-128, -1, 0, 7, 127], repeat=2):
        assert_same_results(module, unrolled, *bounds)


def test_only_marked_loops_are_expanded():
    plain, marked = (hashing("%i = %c3 to %c17 step %c3", "scf", mark=mark) for mark in ("", "{loop.unroll}"))
    assert tl.apply(plain, "unroll-loops") is plain
    assert op_names(tl.apply(marked, "unroll-loops,canonicalize")) == ["arith.constant"]
    assert_same_results(marked, tl.apply(marked, "unroll-loops"), 0, 0)


@pytest.mark.parametrize(
    "header, pipeline, message",
    [
        ("%i = 0 to %stop", "unroll-loops", "needs constant bounds"),
        ("%i = 0 to 9000000000000000000", "unroll-loops", "over 100,000 ops"),
        ("%i = 0 to %stop", "affine-loop-unroll{unroll-factor=1000000}", "over 100,000 ops"),
        ("%i = 0 to 4", "affine-loop-unroll{unroll-factor=0}", "positive factor"),
    ],
)
def test_unrolling_refuses(header, pipeline, message):
    with pytest.raises(tl.Error, match=message):
        tl.apply(hashing(header, "affine", mark="{loop.unroll}"), pipeline)


@pytest.mark.tool
@pytest.mark.parametrize(
    "options",
    ["", "unroll-factor=-1", "unroll-factor=5", *(f"unroll-factor=-1 unroll-full-threshold={n}" for n in (9, 10))],
)
def test_affine_unrolling_makes_as_many_loops_and_copies_as_mlir(options):
    module = hashing("%i = 0 to 10", "affine")
    pipeline = f"builtin.module(func.func(affine-loop-unroll{{{options}}}))"
    ours, theirs = tl.apply(module, pipeline), tl.parse(mlir_opt(str(module), f"--pass-pipeline={pipeline}"))
    for name in "affine.for", "arith.muli":
        assert op_names(ours).count(name) == op_names(theirs).count(name)
    assert_same_results(theirs, ours, 0, 0)


def test_a_carry_that_only_feeds_itself_goes_from_a_whole_nest_and_from_its_breaks():
    assert_pass(
        "prune-carries",
        """func.func @main(%x: i32, %stop: i1) -> i32 {
          %r:2 = affine.for %i = 0 to 3 iter_args(%dead = %x, %live = %x) -> (i32, i32) {
            %s:2 = flow.loop iter_args(%d = %dead, %l = %live) -> (i32, i32) {
              %d2 = arith.muli %d, %l : i32
              %l2 = arith.addi %l, %l : i32
              flow.if %stop { flow.break %d2, %l2 : i32, i32 }
              flow.continue %d, %l : i32, i32
            }
            affine.yield %s#0, %s#1 : i32, i32
          }
          return %r#1 : i32 }""",
        """func.func @main(%x: i32, %stop: i1) -> i32 {
          %r = affine.for %i = 0 to 3 iter_args(%live = %x) -> (i32) {
            %s = flow.loop iter_args(%l = %live) -> (i32) {
              %l2 = arith.addi %l, %l : i32
              flow.if %stop { flow.break %l2 : i32 }
              flow.continue %l : i32
            }
            affine.yield %s : i32
          }
          return %r : i32 }""",
        5,
        True,
    )


@pytest.mark.parametrize("seed", range(8))
def test_pruning_and_unrolling_keep_the_meaning_of_random_carries(seed):
    module, args = carry_program(seed)
    for step in tl.trace(module, "prune-carries,affine-loop-unroll,unroll-loops{innermost factor=2}").steps:
        assert_same_results(module, step.at((len(step.rewrites) + 1) // 2), *args)
    pruned = tl.apply(module, "prune-carries")
    assert tl.apply(pruned, "prune-carries") is pruned


def test_a_section_becomes_a_kernel_with_its_own_constants_and_a_free_name():
    assert_pass(
        "outline-sections",
        """func.func private @main_cube()
        func.func @main(%x: f32) -> f32 {
          %two = arith.constant 2.0 : f32
          %y = flow.section cube -> (f32) {
            %z = arith.mulf %x, %two : f32
            flow.yield %z : f32
          }
          return %y : f32 }""",
        """func.func private @main_cube()
        func.func @main(%x: f32) -> f32 attributes {flow.kind = "orchestration"} {
          %y = call @main_cube_1(%x) : (f32) -> f32
          return %y : f32 }
        func.func private @main_cube_1(%x: f32) -> f32 attributes {flow.kind = "kernel", flow.unit = "cube"} {
          %two = arith.constant 2.0 : f32
          %z = arith.mulf %x, %two : f32
          return %z : f32 }""",
        3.0,
    )
