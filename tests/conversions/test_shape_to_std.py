"""The passes that lower, check, drop and outline shape computations."""

import numpy as np
import pytest
from support import BACKENDS, assert_pass, assert_same_results, mlir_opt, op_names
from support.shape_programs import shape_program

import tensorlab as tl

GUARDED = """func.func @main(%a: tensor<?xindex>, %b: tensor<?xindex>) -> index {
  %same = shape.shape_eq %a, %b : tensor<?xindex>, tensor<?xindex>
  %witness = CONSTRAINT
  %result = shape.assuming %witness -> index {
    %n = shape.num_elements %a : tensor<?xindex> -> index
    shape.assuming_yield %n : index
  }
  return %result : index
}"""
GUARDS = {
    "shape.cstr_broadcastable %a, %b : tensor<?xindex>, tensor<?xindex>": "broadcastable",
    "shape.cstr_eq %a, %b : tensor<?xindex>, tensor<?xindex>": "equal",
    'shape.cstr_require %same, "they must match"': "they must match",
}
ANNOTATED = """func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %rows = shape.dim %x, %c0 : tensor<?x4xf32>, index -> index
  %shape = shape.from_extents %rows, %c4 : index, index
  %sin = math.sin %x : tensor<?x4xf32>
  %pair = shape.with_shape %sin, %shape : tensor<?x4xf32>, !shape.shape
  %y = shape.value_of %pair : tensor<?x4xf32>
  %cos = math.cos %y : tensor<?x4xf32>
  %again = shape.with_shape %cos, %shape : tensor<?x4xf32>, !shape.shape
  %z = shape.value_of %again : tensor<?x4xf32>
  return %z : tensor<?x4xf32>
}"""


def guarded(constraint):
    return tl.parse(GUARDED.replace("CONSTRAINT", constraint))


def shape_ops(module):
    return {name for name in op_names(module) if name.startswith("shape.")}


@pytest.mark.parametrize("seed", range(25))
def test_lowering_to_std_keeps_results_and_leaves_no_shape_op(seed):
    text, args = shape_program(seed)
    module = tl.parse(text)
    lowered = tl.apply(module, "convert-shape-to-std")
    assert not shape_ops(lowered)
    assert_same_results(module, lowered, *args, backends=BACKENDS if seed < 3 else ["reference"])
    reduced = tl.apply(module, "shape-to-shape-lowering")
    assert "shape.num_elements" not in shape_ops(reduced)
    assert_same_results(module, reduced, *args)


@pytest.mark.parametrize("operand", ["!shape.shape", "tensor<?xindex>"])
def test_num_elements_becomes_a_reduction_that_may_give_a_size(operand):
    module = tl.parse(f"""func.func @main(%s: {operand}) -> !shape.size {{
      %n = shape.num_elements %s : {operand} -> !shape.size
      return %n : !shape.size
    }}""")
    lowered = tl.apply(module, "shape-to-shape-lowering")
    assert "shape.reduce" in op_names(lowered)
    assert tl.run(lowered, (2, 3, 4), backend="reference") == 24


def test_ops_that_may_meet_errors_are_not_lowered():
    module = tl.parse("""func.func @main(%a: !shape.shape, %b: tensor<?xindex>) -> !shape.shape {
      %c = shape.broadcast %a, %b : !shape.shape, tensor<?xindex> -> !shape.shape
      return %c : !shape.shape
    }""")
    assert tl.apply(module, "convert-shape-to-std") is module


def test_constant_sizes_become_indices():
    assert_pass(
        "convert-shape-to-std",
        """func.func @main() -> index {
          %size = shape.const_size 42
          %n = shape.size_to_index %size : !shape.size
          return %n : index
        }""",
        "func.func @main() -> index { %n = arith.constant 42 : index  return %n : index }",
    )


@pytest.mark.parametrize("constraint", GUARDS)
@pytest.mark.parametrize("pipeline", ["convert-shape-constraints", "convert-shape-to-std,convert-shape-constraints"])
def test_converted_constraints_still_fail(constraint, pipeline):
    converted = tl.apply(guarded(constraint), f"{pipeline},canonicalize")
    assert shape_ops(converted) <= {"shape.shape_eq", "shape.is_broadcastable", "shape.num_elements"}
    assert tl.run(converted, [2, 3], [2, 3], backend="reference") == 6
    with pytest.raises(tl.RunError, match=GUARDS[constraint]):
        tl.run(converted, [2, 3], [2, 4], backend="reference")


@pytest.mark.parametrize("constraint", GUARDS)
def test_removed_constraints_check_nothing(constraint):
    trusting = tl.apply(guarded(constraint), "remove-shape-constraints,canonicalize")
    assert op_names(trusting) == ["shape.num_elements"]
    assert tl.run(trusting, [2, 3], [2, 4], backend="reference") == 6


def test_outlining_gives_one_function_for_a_shared_shape():
    module, x = tl.parse(ANNOTATED), np.ones((3, 4), np.float32)
    outlined = tl.apply(module, "outline-shape-computation")
    assert op_names(outlined["main"]) == ["math.sin", "math.cos"]
    assert list(outlined.symbols) == ["main", "shape_cal_0"]
    assert_same_results(module, outlined, x)
    assert tl.run(outlined, x, entry="shape_cal_0", backend="reference") == (3, 4)
    main = outlined["main"].body
    assert outlined.metadata["shape_functions"] == {op.result: ("shape_cal_0", main.args) for op in main.ops[:2]}


@pytest.mark.tool
def test_mlir_opt_reads_what_the_passes_give():
    modules = [tl.apply(tl.parse(ANNOTATED), "outline-shape-computation")]
    for pipeline in "convert-shape-to-std", "shape-to-shape-lowering":
        modules += [tl.apply(tl.parse(shape_program(seed)[0]), pipeline) for seed in range(10)]
    for pipeline in "convert-shape-constraints", "remove-shape-constraints":
        modules += [tl.apply(guarded(constraint), pipeline) for constraint in GUARDS]
    read = mlir_opt("\n// -----\n".join(map(str, modules)), "--split-input-file")
    assert read.count('"func.func"') == len(modules)
