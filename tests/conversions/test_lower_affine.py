"""The `lower-affine` pass."""

import numpy as np
import pytest
from support import BACKENDS, assert_pass, assert_round_trips, assert_same_results, mlir_opt, op_names
from support.affine_programs import ARITHMETIC, BAND, PROGRAMS

import tensorlab as tl


def test_a_loop_becomes_scf_and_its_accesses_memref():
    before = """func.func @f(%a: memref<8xf32>, %n: index) {
      affine.for %i = 1 to %n step 2 {
        %x = affine.load %a[%i + 1] : memref<8xf32>
        affine.store %x, %a[%i] : memref<8xf32>
      }
      return
    }"""
    after = """func.func @f(%a: memref<8xf32>, %n: index) {
      %start = arith.constant 1 : index
      %step = arith.constant 2 : index
      scf.for %i = %start to %n step %step {
        %one = arith.constant 1 : index
        %next = arith.addi %i, %one : index
        %x = memref.load %a[%next] : memref<8xf32>
        memref.store %x, %a[%i] : memref<8xf32>
      }
      return
    }"""
    assert_pass("lower-affine", before, after, np.arange(8, dtype=np.float32), 7)


@pytest.mark.parametrize("name", PROGRAMS)
def test_nothing_affine_is_left_and_the_results_stay(name):
    text, _, cases = PROGRAMS[name]
    before = tl.parse(text)
    after = tl.apply(before, "lower-affine")
    assert not [name for name in op_names(after) if name.startswith("affine.")]
    assert_round_trips(after)
    for args in cases:
        assert_same_results(before, after, *args, backends=BACKENDS)


@pytest.mark.tool
@pytest.mark.parametrize(("name", "text"), [("arithmetic", ARITHMETIC), ("band", BAND)], ids=["arithmetic", "band"])
def test_mlirs_lowering_computes_the_same(name, text):
    ours = tl.parse(mlir_opt(str(tl.apply(tl.parse(text), "lower-affine"))))
    theirs = tl.parse(mlir_opt(text, "--lower-affine"))
    for args in PROGRAMS[name][2]:
        assert_same_results(theirs, ours, *args)


def test_a_reduction_that_arith_cannot_express_is_refused():
    module = tl.parse("""func.func @f(%x: si32) -> si32 {
      %r = affine.parallel (%i) = (0) to (4) reduce ("maxs") -> si32 { affine.yield %x : si32 }
      return %r : si32
    }""")
    with pytest.raises(tl.UnsupportedError, match="signless") as caught:
        tl.apply(module, "lower-affine")
    assert caught.value.location.line == 2
