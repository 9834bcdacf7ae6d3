"""What the interfaces of loops, branches and memory accesses say about ops."""

import tensorlab as tl
from tensorlab.ir import all_op_decls
from tensorlab.ir.memory_access import memory_access
from tensorlab.ir.region_flow import OUTSIDE, REGION_FLOW, carries_of, is_branch, region_flow


def feeds(op):
    return [{(f.value.name, name.name) for f in carry.feeds for name in f.names} for carry in carries_of(op)]


def test_only_a_break_gives_the_result_of_an_endless_loop():
    m = tl.parse("""func.func @main(%init: i32, %more: i32, %last: i32, %c: i1) {
      %r = flow.loop iter_args(%a = %init) -> (i32) {
        flow.if %c { flow.break %last : i32 }
        flow.loop { flow.break }
        flow.yield %more : i32
      }
      return }""")
    assert feeds(m["main"].body.ops[0]) == [{("init", "a"), ("more", "a"), ("last", "r")}]


def test_a_while_has_one_carry_into_its_test_and_another_out_of_it():
    m = tl.parse("""func.func @main(%init: i32, %passed: f32, %more: i32, %c: i1) {
      %r = scf.while (%a = %init) : (i32) -> f32 { scf.condition(%c) %passed : f32 }
        do { ^bb0(%b: f32): scf.yield %more : i32 }
      return }""")
    assert feeds(m["main"].body.ops[0]) == [{("init", "a"), ("more", "a")}, {("passed", "b"), ("passed", "r")}]


def test_an_op_without_a_row_may_run_its_regions_in_any_order():
    (op,) = tl.parse('%r = "other.op"() ({ "other.end"() : () -> () }, {}) : () -> i32').ops
    assert not carries_of(op) and not is_branch(op)
    assert {*region_flow(op).successors(op, 1)} == {0, 1, OUTSIDE}


def test_every_sequential_loop_and_branch_has_a_row():
    ours = [
        decl
        for decl in all_op_decls().values()
        if decl.regions and decl.dialect.name in ("scf", "affine", "flow", "loop")
    ]
    parallel = {"affine.parallel", "scf.parallel", "scf.reduce", "scf.forall", "scf.forall.in_parallel"}
    assert {decl.name for decl in ours if decl not in REGION_FLOW} == parallel


def test_loads_and_stores_are_described_alike():
    m = tl.parse("""func.func @main(%a: memref<4xf32>, %v: memref<f32>, %i: index) {
      %x = affine.load %a[%i + 1] : memref<4xf32>
      memref.store %x, %v[] : memref<f32>
      loop.reduce add %x into %a[%i] : memref<4xf32>
      return }""")
    *accesses, end = map(memory_access, m["main"].body.ops)
    found = [(a.kind, a.memref.name, a.value.name, len(a.indices), a.map is None, a.is_whole) for a in accesses]
    assert end is None and found == [
        ("load", "a", "x", 1, False, False),
        ("store", "v", "x", 0, True, True),
        ("update", "a", "x", 1, False, False),
    ]
