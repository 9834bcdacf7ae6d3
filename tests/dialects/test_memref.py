import jax
import numpy as np
import pytest
from support import BACKENDS, assert_pass, assert_round_trips, mlir_opt

import tensorlab as tl

GLOBALS = """
memref.global "private" @count : memref<i32> = dense<10> {alignment = 8}
memref.global constant @table : memref<3xi32> = dense<[1, 20, 300]>
memref.global @blank : memref<2xi32> = uninitialized
memref.global @elsewhere : memref<2xi32>
func.func private @add(%i: index) {
  %count = memref.get_global @count : memref<i32>
  %table = memref.get_global @table : memref<3xi32>
  %old = memref.load %count[] : memref<i32>
  %more = memref.load %table[%i] {nontemporal = true} : memref<3xi32>
  %new = arith.addi %old, %more : i32
  memref.store %new, %count[] : memref<i32>
  return
}
func.func private @dangling() -> memref<2xi32> {
  %m = memref.alloca() : memref<2xi32>
  return %m : memref<2xi32>
}
"""


def main(signature, body):
    """The body starts on line 2."""
    constants = "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %one = arith.constant 1 : i32"
    return tl.parse(f"func.func @main{signature} {{ {constants}\n{body.strip()}\n}}{GLOBALS}")


COUNTING = main(
    "(%n: index) -> i32",
    """
    scf.for %i = %c0 to %n step %c1 { func.call @add(%i) : (index) -> () }
    %count = memref.get_global @count : memref<i32>
    %total = memref.load %count[] : memref<i32>
    return %total : i32""",
)
COPYING = main(
    "(%m: memref<?x2xi32>) -> (memref<?x2xi32>, index, index)",
    """
    %any = memref.cast %m : memref<?x2xi32> to memref<*xi32>
    %rank = memref.rank %any : memref<*xi32>
    %rows = memref.dim %any, %c0 : memref<*xi32>
    %old = memref.alloc(%rows) {alignment = 64} : memref<?x2xi32>
    %scratch = memref.alloca(%rows) : memref<?x2xi32>
    memref.copy %m, %scratch : memref<?x2xi32> to memref<?x2xi32>
    memref.copy %scratch, %old : memref<?x2xi32> to memref<?x2xi32>
    %same = memref.cast %any : memref<*xi32> to memref<?x?xi32>
    memref.store %one, %same[%c0, %c1] : memref<?x?xi32>
    return %old, %rank, %rows : memref<?x2xi32>, index, index""",
)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_global_is_shared_by_calls_in_a_loop_and_starts_afresh_on_each_run(backend):
    assert [tl.run(COUNTING, n, backend=backend) for n in (3, 0, 2, 3)] == [331, 10, 31, 331]


def test_a_global_works_under_the_callers_vmap():
    with jax.enable_x64(True):
        assert jax.vmap(tl.to_jax(COUNTING))(np.arange(4)).tolist() == [10, 11, 31, 331]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rows", [1, 3])
def test_a_cast_shares_memory_and_a_copy_does_not(backend, rows):
    array = np.full((rows, 2), 7, np.int32)
    old, *sizes = tl.run(COPYING, array, backend=backend)
    assert (old.tolist(), sizes) == ([[7, 7]] * rows, [2, rows])
    assert array.tolist() == [[7, 1]] + [[7, 7]] * (rows - 1)


ALLOC, LOAD = "%a = memref.alloc() : memref<2xi32>", "memref.load %a[%c0] : memref<2xi32>"
FREE, STORE = "memref.dealloc %a : memref<2xi32>", "memref.store %one, %a[%c0] : memref<2xi32>"


@pytest.mark.parametrize(
    ("setup", "fault", "message"),
    [
        ("", "memref.load %m[%n] : memref<?xi32>", "out of bounds"),
        ("", "memref.dim %m, %c1 : memref<?xi32>", "dimension 1"),
        ("", "memref.alloc(%n) : memref<?xi32>", "negative size"),
        ("", "memref.cast %m : memref<?xi32> to memref<2xi32>", r"shape \(3,\)"),
        ("", "memref.dealloc %m : memref<?xi32>", "did not allocate"),
        ("", "memref.get_global @elsewhere : memref<2xi32>", "not in this module"),
        (ALLOC, "memref.copy %m, %a : memref<?xi32> to memref<2xi32>", "copies the shape"),
        (f"{ALLOC} {FREE}", LOAD, "was freed"),
        (f"{ALLOC} {FREE}", FREE, "already freed"),
        (ALLOC.replace("alloc", "alloca"), FREE, "until its function returns"),
        ("%a = func.call @dangling() : () -> memref<2xi32>", STORE, "was freed"),
        (
            "%a = memref.get_global @blank : memref<2xi32>",
            f"%x = {LOAD} %y = arith.addi %x, %one : i32 {STORE.replace('%one', '%y')}",
            "never",
        ),
        ("%a = memref.get_global @table : memref<3xi32>", STORE.replace("2x", "3x"), "constant global"),
    ],
)
def test_the_reference_backend_reports_a_fault_at_its_line(setup, fault, message):
    module = main("(%m: memref<?xi32>, %n: index)", f"%unused = arith.constant true {setup}\n{fault}\nreturn")
    with pytest.raises(tl.Error, match=message) as caught:
        tl.run(module, np.int32([1, 2, 3]), -1, backend="reference")
    assert caught.value.location.line == 3


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_argument_with_a_layout_takes_an_ordinary_array(backend):
    type = "memref<2xi32, strided<[2]>>"
    module = main(f"(%m: {type})", f"memref.store %one, %m[%c1] : {type}\nreturn")
    tl.run(module, array := np.int32([7, 0]), backend=backend)
    assert array.tolist() == [7, 1]


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("memref.alloc() : memref<?xi32>", "1 size"),
        ("memref.alloc()[%c0] : memref<2xi32>", "0 symbols"),
        ("memref.alloca() {alignment = 12} : memref<2xi32>", "power of two"),
        ("memref.load %m[] : memref<2xi32>", "an index for each"),
        ("memref.store %c0, %m[%c0] : memref<2xi32>", "not an element"),
        ("memref.cast %m : memref<2xi32> to memref<3xi32>", "cannot cast"),
        ("memref.cast %m : memref<2xi32> to memref<2xi32, 1>", "memory space"),
        ("memref.get_global @add : memref<2xi32>", "to be a memref.global"),
        ("memref.get_global @table : memref<2xi32>", "has the type"),
        ("memref.global @inner : memref<2xi32>", "in a module"),
    ],
)
def test_the_verifier_refuses(op, message):
    with pytest.raises(tl.VerifyError, match=message):
        main("(%m: memref<2xi32>)", f"{op}\nreturn")


@pytest.mark.tool
@pytest.mark.parametrize("module", [COUNTING, COPYING], ids=["counting", "copying"])
def test_mlir_reads_both_forms_as_the_same_program(module):
    assert_round_trips(module)
    assert mlir_opt(str(module)) == mlir_opt(module.text(generic=True))
    assert tl.structural_equal(tl.parse(mlir_opt(str(module))), module)


def test_canonicalize_makes_constant_sizes_static_and_looks_through_casts():
    before = """func.func @main(%n: index, %x: i32) -> (i32, index, index, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = memref.alloc(%c1, %n) : memref<?x?xi32>
      %unused = memref.alloc() : memref<4xi32>
      memref.dealloc %unused : memref<4xi32>
      memref.store %x, %m[%c0, %c0] : memref<?x?xi32>
      memref.copy %m, %m : memref<?x?xi32> to memref<?x?xi32>
      %any = memref.cast %m : memref<?x?xi32> to memref<*xi32>
      %back = memref.cast %any : memref<*xi32> to memref<1x?xi32>
      %y = memref.load %back[%c0, %c0] : memref<1x?xi32>
      %rows = memref.dim %m, %c0 : memref<?x?xi32>
      %columns = memref.dim %any, %c1 : memref<*xi32>
      %rank = memref.rank %any : memref<*xi32>
      return %y, %rows, %columns, %rank : i32, index, index, index
    }"""
    after = """func.func @main(%n: index, %x: i32) -> (i32, index, index, index) {
      %c0 = arith.constant 0 : index
      %m = memref.alloc(%n) : memref<1x?xi32>
      memref.store %x, %m[%c0, %c0] : memref<1x?xi32>
      %y = memref.load %m[%c0, %c0] : memref<1x?xi32>
      %rows = arith.constant 1 : index
      %rank = arith.constant 2 : index
      return %y, %rows, %n, %rank : i32, index, index, index
    }"""
    assert_pass("canonicalize", before, after, 3, 7)
