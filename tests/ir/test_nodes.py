import copy
import gc
import pickle
import weakref
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ir

PROGRAM = """
func.func @main(%x: i32, %n: index) -> i32 {
  %one = arith.constant 1 : index
  %sum = scf.for %i = %one to %n step %one iter_args(%acc = %x) -> (i32) {
    %next = arith.addi %acc, %x : i32
    scf.yield %next : i32
  }
  return %sum : i32
}"""


def find(module, name):
    return next(op for op in module.walk() if op.name == name)


def test_walk_gives_every_op_in_program_order():
    names = [op.name for op in tl.parse(PROGRAM).walk()]
    assert names == ["func.func", "arith.constant", "scf.for", "arith.addi", "scf.yield", "func.return"]


def test_nodes_cannot_change():
    module = tl.parse(PROGRAM)
    op = find(module, "arith.addi")
    for node, field in (op, "operands"), (op.result, "type"), (module, "op"), (module["main"].body, "ops"):
        with pytest.raises(FrozenInstanceError):
            setattr(node, field, None)


def test_replace_keeps_the_results_so_that_users_need_not_change():
    op = find(tl.parse(PROGRAM), "arith.addi")
    swapped = op.replace(operands=op.operands[::-1], attrs={"overflowFlags": "nsw"})
    assert swapped.result is op.result
    assert str(swapped) == "%next = arith.addi %x, %acc overflow<nsw> : i32"
    assert swapped.replace(attrs={"overflowFlags": None}).attrs is op.attrs


def test_parts_are_found_by_their_declared_names():
    module = tl.parse(PROGRAM)
    add = find(module, "arith.addi")
    assert (add["lhs"].name, add["rhs"].name, add["overflowFlags"]) == ("acc", "x", frozenset())
    assert find(module, "arith.constant")["value"] == 1
    with pytest.raises(tl.Error, match="Did you mean 'lhs'"):
        add["lsh"]
    with pytest.raises(tl.Error, match="Did you mean '@main'"):
        module["mian"]


def test_types_and_attributes_are_interned():
    assert ir.TensorType([2, None], ir.f32) is ir.TensorType((np.int64(2), None), ir.FloatType("f32"))
    assert ir.FloatAttr.of(np.nan, ir.f32) is ir.FloatAttr.of(np.nan, ir.f32)
    assert ir.FloatAttr.of(0.0, ir.f32) is not ir.FloatAttr.of(-0.0, ir.f32)
    assert ir.IntegerAttr(255, ir.i8) is ir.IntegerAttr(-1, ir.i8)
    assert pickle.loads(pickle.dumps(ir.TensorType((2,), ir.f32))) is ir.TensorType((2,), ir.f32)


def test_a_dense_constant_is_a_read_only_copy():
    array = np.arange(3, dtype=np.float32)
    attr = ir.DenseAttr(array, ir.TensorType((3,), ir.f32))
    array[0] = 9
    assert attr.value.tolist() == [0, 1, 2]
    assert not attr.value.flags.writeable


def test_equal_elements_are_stored_once():
    type = ir.TensorType((2, 2), ir.f32)
    assert ir.DenseAttr(np.ones((2, 2)), type) is ir.DenseAttr(1, type)
    assert ir.DenseAttr(np.ones((2, 2)), type).data.size == 1
    assert not ir.DenseAttr(np.array([[0.0, -0.0], [0.0, 0.0]]), type).is_splat


def test_a_dense_constant_goes_with_its_module():
    module = tl.parse("%c = arith.constant dense<[17, 23, 91]> : tensor<3xi32>")
    data = weakref.ref(module.ops[0].attrs["value"].data)
    str(tl.apply(module, "cse,canonicalize"))
    del module
    gc.collect()
    assert data() is None


def test_a_module_can_be_copied_and_pickled():
    module = tl.parse(PROGRAM.replace("%acc, %x", "%acc, %x overflow<nsw>"))
    for other in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        assert tl.structural_equal(other, module)
        assert tl.run(other, 2, 3, backend="reference") == 6


def test_uses_are_an_analysis():
    module = tl.parse(PROGRAM)
    uses, x = ir.Uses(module), module["main"].body.args[0]
    assert [op.name for op in uses.users(x)] == ["scf.for", "arith.addi"]
    assert uses.definition(x) is None
    assert [value.name for value in ir.free_values(find(module, "scf.for"))] == ["one", "n", "x"]


def test_a_clone_has_fresh_values():
    function = tl.parse(PROGRAM)["main"]
    (clone,) = ir.Cloner().ops([function])
    assert tl.structural_equal(clone, function)
    assert not {r for op in clone.walk() for r in op.results} & {r for op in function.walk() for r in op.results}
