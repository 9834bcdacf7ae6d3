"""The `specialize-shapes` pass."""

import random

import numpy as np
import pytest
from support import BACKENDS, assert_same_results, mlir_opt, op_names
from support.shape_programs import shape_program, tensor_program

import tensorlab as tl

M, E = "tensor<?x?xf32>", "tensor<2xindex>"
GUARDED = f"""func.func @main(%x: {M}, %y: {M}) -> {M} {{
  %a = shape.shape_of %x : {M} -> {E}
  %b = shape.shape_of %y : {M} -> {E}
  %same = shape.shape_eq %a, %b : {E}, {E}
  %witness = CONSTRAINT
  %result = shape.assuming %witness -> {M} {{
    %sin = math.sin %x : {M}
    shape.assuming_yield %sin : {M}
  }}
  return %result : {M}
}}"""
BROADCASTABLE = f"shape.cstr_broadcastable %a, %b : {E}, {E}"
CONSTRAINTS = [BROADCASTABLE, f"shape.cstr_eq %a, %b : {E}, {E}", 'shape.cstr_require %same, "they must match"']
LIBRARY = """module attributes {shape.lib = [@library]} {
  func.func @main(%x: tensor<*xf32>, %y: tensor<*xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
    %sum = "my.add"(%x, %y) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %flat = "my.flatten"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
    %other = "my.mystery"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
    return %flat, %other : tensor<*xf32>, tensor<*xf32>
  }
  shape.function_library @library {
    func @joint(%x: !shape.value_shape, %y: !shape.value_shape) -> !shape.shape {
      %a = shape_of %x : !shape.value_shape -> !shape.shape
      %b = shape_of %y : !shape.value_shape -> !shape.shape
      %c = broadcast %a, %b : !shape.shape, !shape.shape -> !shape.shape
      return %c : !shape.shape
    }
    func @flat(%a: !shape.shape) -> !shape.shape {
      %one = const_size 1
      %n = shape.reduce(%a, %one) : !shape.shape -> !shape.size {
      ^bb0(%axis: index, %extent: !shape.size, %so_far: !shape.size):
        %product = shape.mul %so_far, %extent : !shape.size, !shape.size -> !shape.size
        shape.yield %product : !shape.size
      }
      %c = from_extents %n : !shape.size
      return %c : !shape.shape
    }
  } mapping {my.add = @joint, my.flatten = @flat}
}"""


def specialized(text, shapes, options=""):
    return tl.apply(tl.parse(text), f"specialize-shapes{{shapes={shapes} {options}}}")


def checked(text, *args, backends=("reference",)):
    """The program specialised to these arguments, on which it computes the same."""
    shapes = ",".join("x".join(map(str, arg.shape)) or "scalar" for arg in args if isinstance(arg, np.ndarray))
    result = specialized(text, shapes)
    assert_same_results(tl.parse(text), result, *args, backends=backends)
    return result


def results(module, name="main"):
    return [str(type) for type in module[name]["function_type"].results]


def matrix(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def failure(text, shapes):
    with pytest.raises(tl.Error) as caught:
        specialized(text, shapes)
    return caught.value


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_constraints_that_hold_are_discharged(constraint):
    result = checked(GUARDED.replace("CONSTRAINT", constraint), matrix(2, 3), matrix(2, 3), backends=BACKENDS)
    assert (op_names(result), results(result)) == (["math.sin"], ["tensor<2x3xf32>"])


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("rows", ["2", "?"])
def test_a_constraint_that_must_fail_says_which_shapes_met(constraint, rows):
    error = failure(GUARDED.replace("CONSTRAINT", constraint), f"{rows}x3,{rows}x4")
    assert error.location.line == 5
    assert error.message.startswith(f"'{constraint.split()[0]}' must fail")
    assert error.message.endswith(f"\n  {rows}x3  argument %x\n  {rows}x4  argument %y")


def test_open_sizes_keep_only_the_constraints_that_may_fail():
    text = GUARDED.replace("CONSTRAINT", BROADCASTABLE)
    assert op_names(specialized(text, "?x3,1x3")) == ["math.sin"]
    doubtful = specialized(text, "?x3,2x3")
    assert results(doubtful) == ["tensor<?x3xf32>"]
    with pytest.raises(tl.RunError, match="broadcast"):
        tl.run(doubtful, matrix(5, 3), matrix(2, 3), backend="reference")


def test_a_failure_in_a_callee_names_the_call_and_the_lines_behind_it():
    text = GUARDED.replace("CONSTRAINT", BROADCASTABLE).replace("@main", "private @guarded")
    text += f"""
    func.func @main(%p: {M}) -> {M} {{
      %twice = tensor.concat dim(0) %p, %p : ({M}, {M}) -> {M}
      %r = call @guarded(%p, %twice) : ({M}, {M}) -> {M}
      return %r : {M}
    }}"""
    error = failure(text, "2x3")
    assert error.location.line == 5
    assert error.message.endswith("line 14 calls with:\n  2x3  argument %p\n  4x3  'tensor.concat' on line 13, from %p")


def test_a_constraint_in_a_branch_fails_only_if_it_is_reached():
    text = f"""func.func @main(%x: {M}, %y: {M}, %flag: i1) -> {M} {{
      %a = shape.shape_of %x : {M} -> {E}
      %b = shape.shape_of %y : {M} -> {E}
      scf.if %flag {{ %witness = {BROADCASTABLE} }}
      return %x : {M}
    }}"""
    result = checked(text, matrix(2, 3), matrix(2, 4), False)
    with pytest.raises(tl.RunError, match="broadcast"):
        tl.run(result, matrix(2, 3), matrix(2, 4), True, backend="reference")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"arith.addf %x, %y : {M}", "These shapes differ"),
        (f"tensor.cast %y : {M} to tensor<?x3xf32>", "does not fit tensor<?x3xf32>"),
    ],
)
def test_other_ops_that_must_fail_are_reported(line, words):
    type = line.split()[-1]
    text = f"func.func @main(%x: {M}, %y: {M}) -> {type} {{\n%r = {line}\nreturn %r : {type} }}"
    error = failure(text, "2x3,2x4")
    assert (error.location.line, words in error.message, "2x4  argument %y" in error.message) == (2, True, True)


@pytest.mark.parametrize(("axis", "wanted"), [(None, "2x3"), (0, "?x3"), (1, "2x?")])
@pytest.mark.parametrize("loop", ["for", "while"])
def test_a_loop_keeps_the_sizes_that_its_body_keeps(loop, axis, wanted):
    work = f"arith.addf %c, %x : {M}" if axis is None else f"tensor.concat dim({axis}) %c, %x : ({M}, {M}) -> {M}"
    loops = {
        "for": f"""%r = scf.for %i = %one to %n step %one iter_args(%c = %x) -> {M} {{
          %next = {work}
          scf.yield %next : {M} }}""",
        "while": f"""%count, %r = scf.while (%i = %one, %b = %x) : (index, {M}) -> (index, {M}) {{
          %more = arith.cmpi slt, %i, %n : index
          scf.condition(%more) %i, %b : index, {M}
        }} do {{ ^bb0(%j: index, %c: {M}):
          %k = arith.addi %j, %one : index
          %next = {work}
          scf.yield %k, %next : index, {M} }}""",
    }
    text = f"""func.func @main(%x: {M}, %n: index) -> {M} {{
      %one = arith.constant 1 : index
      {loops[loop]}
      return %r : {M}
    }}"""
    assert results(checked(text, matrix(2, 3), 3)) == [f"tensor<{wanted}xf32>"]


def test_a_select_between_whole_tensors_keeps_what_they_share():
    text = f"func.func @main(%c: i1, %x: {M}, %y: {M}) -> {M} {{ %r = arith.select %c, %x, %y : {M} return %r : {M} }}"
    assert results(checked(text, True, matrix(2, 3), matrix(4, 3))) == ["tensor<?x3xf32>"]


def test_memrefs_are_specialised_too():
    text = """func.func @main(%m: memref<?xf32>) -> index {
      %zero = arith.constant 0 : index
      %n = memref.dim %m, %zero : memref<?xf32>
      return %n : index
    }"""
    assert op_names(checked(text, matrix(5))) == ["arith.constant"]


def test_callees_are_copied_for_each_shape_and_each_constant_size():
    text = f"""func.func @main(%x: {M}, %y: {M}) -> ({M}, {M}, {M}) {{
      %two = arith.constant 2 : index
      %a = call @top(%x, %two) : ({M}, index) -> {M}
      %b = call @top(%y, %two) : ({M}, index) -> {M}
      %c = call @top(%x, %two) : ({M}, index) -> {M}
      return %a, %b, %c : {M}, {M}, {M}
    }}
    func.func private @top(%x: {M}, %n: index) -> {M} {{
      %one = arith.constant 1 : index
      %width = tensor.dim %x, %one : {M}
      %top = tensor.extract_slice %x[0, 0] [%n, %width] [1, 1] : {M} to {M}
      return %top : {M}
    }}"""
    result = checked(text, matrix(3, 3), matrix(4, 5))
    assert list(result.symbols) == ["main", "top_3x3", "top_4x5"]
    assert results(result) == ["tensor<2x3xf32>", "tensor<2x5xf32>", "tensor<2x3xf32>"]


def test_a_recursive_entry_goes_on_in_a_copy_of_itself():
    text = f"""func.func @main(%x: {M}, %again: i1) -> {M} {{
      %r = scf.if %again -> {M} {{
        %no = arith.constant false
        %twice = tensor.concat dim(0) %x, %x : ({M}, {M}) -> {M}
        %s = func.call @main(%twice, %no) : ({M}, i1) -> {M}
        scf.yield %s : {M}
      }} else {{ scf.yield %x : {M} }}
      return %r : {M}
    }}"""
    assert list(checked(text, matrix(2, 3), True).symbols) == ["main", "main_dynamic_4x3", "main_dynamic"]


def test_shape_functions_refine_ops_of_unknown_dialects():
    assert results(specialized(LIBRARY, "2x1x3,4x1")) == ["tensor<24xf32>", "tensor<*xf32>"]
    ops = {op.name: op for op in specialized(LIBRARY, "?x1x3,4x1")["main"].walk()}
    assert str(ops["my.add"].result.type) == "tensor<?x4x3xf32>"
    assert str(ops["my.mystery"].operands[0].type) == "tensor<*xf32>"


def test_a_shape_function_that_refuses_is_an_error_at_its_op():
    error = failure(LIBRARY, "2x3,4")
    assert error.location.line == 3
    assert error.message.endswith("@joint refuses these shapes:\n  2x3  argument %x\n  4    argument %y")


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ("2x3", "", "has 2 arguments with a shape"),
        ("2x3,4", "", "the shape 4 does not fit %y of @main"),
        ("2x3,2*3", "", "cannot read '2\\*3' as a shape"),
        ("2x3,-1x3", "", "cannot read"),
        ("2x3,_", "entry=mian", "no function @mian"),
    ],
)
def test_bad_options_are_explained(shapes, options, message):
    with pytest.raises(tl.Error, match=message):
        specialized(GUARDED.replace("CONSTRAINT", BROADCASTABLE), shapes, options)


def test_an_empty_shape_is_not_read_as_hexadecimal():
    assert results(checked(f"func.func @main(%x: {M}) -> {M} {{ return %x : {M} }}", matrix(0, 3))) == [
        "tensor<0x3xf32>"
    ]


@pytest.mark.parametrize("seed", range(20))
def test_random_shape_computations_fold_away(seed):
    text, args = shape_program(seed)
    assert set(op_names(checked(text, *args))) <= {"arith.constant", "shape.const_shape"}


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_compute_the_same_however_much_is_given(seed):
    text, args = tensor_program(seed)
    result = checked(text, *args)
    assert all(type.endswith("x2xf32>") for type in results(result))
    assert "scf." in text or "?" not in str(result["main"])
    rng = random.Random(seed)
    shapes = ",".join("x".join(rng.choice([str(size), "?"]) for size in arg.shape) for arg in args[:2])
    assert_same_results(tl.parse(text), specialized(text, shapes), *args)


def test_every_step_of_a_trace_is_a_program_that_computes_the_same():
    text, args = tensor_program(3)
    shapes = ",".join(f"{len(arg)}x2" for arg in args[:2])
    [step] = tl.trace(tl.parse(text), f"specialize-shapes{{shapes={shapes}}}").steps
    assert len(step.rewrites) > 3
    for count in range(len(step.rewrites) + 1):
        assert_same_results(step.before, tl.parse(str(step.at(count))), *args)


@pytest.mark.tool
def test_mlir_opt_reads_specialised_programs():
    programs = [make(seed) for seed in range(15) for make in (shape_program, tensor_program)]
    modules = [specialized(LIBRARY, "2x3,3"), *(checked(text, *args) for text, args in programs)]
    read = mlir_opt("\n// -----\n".join(map(str, modules)), "--split-input-file")
    assert read.count('sym_name = "main"') == len(modules)
