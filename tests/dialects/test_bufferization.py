import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, mlir_opt

import tensorlab as tl

M, T = "memref<2xi32>", "tensor<2xi32>"
ALL_BACKENDS = (*BACKENDS, "native")

COPIES = f"""func.func @main(%m: {M}, %out: {M}) -> ({T}, {M}) {{
  %nine = arith.constant 9 : i32
  %t = bufferization.to_tensor %m restrict : {M} to {T}
  %clone = bufferization.clone %m : {M} to {M}
  affine.store %nine, %m[0] : {M}
  %copy = bufferization.alloc_tensor() copy(%t) : {T}
  %buffer = bufferization.to_buffer %copy : {T} to {M}
  affine.store %nine, %buffer[1] : {M}
  %changed = bufferization.to_tensor %buffer : {M} to {T}
  bufferization.materialize_in_destination %changed in writable %out : ({T}, {M}) -> ()
  %blank = bufferization.alloc_tensor() : {T}
  %same = bufferization.materialize_in_destination %t in %blank : ({T}, {T}) -> {T}
  bufferization.dealloc_tensor %copy : {T}
  return %same, %clone : {T}, {M}
}}"""


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_a_tensor_and_a_clone_keep_their_elements_when_the_memory_changes(backend):
    tensor, clone = tl.run(tl.parse(COPIES), m := np.int32([1, 2]), out := np.int32([0, 0]), backend=backend)
    assert [each.tolist() for each in (tensor, clone, m, out)] == [[1, 2], [1, 2], [9, 2], [1, 9]]


def test_an_undefined_tensor_becomes_memory_that_was_never_written():
    module = tl.parse(f"""func.func @main() -> {M} {{
      %t = bufferization.alloc_tensor() : {T}
      %m = bufferization.to_buffer %t : {T} to {M}
      return %m : {M}
    }}""")
    with pytest.raises(tl.RunError, match="not all written"):
        tl.run(module, backend="reference")


DEALLOC = f"""func.func @main(%first: i1, %second: i1) -> (i1, i1, i32) {{
  %one = arith.constant 1 : i32
  %a = memref.alloc() : {M}
  %b = memref.alloc() : {M}
  %c = memref.alloc() : {M}
  %head = memref.subview %b[0] [1] [1] : {M} to memref<1xi32, strided<[1]>>
  affine.store %one, %a[0] : {M}
  %owned:2 = bufferization.dealloc (%a, %a, %b : {M}, {M}, {M}) if (%first, %first, %second)
    retain (%head, %c : memref<1xi32, strided<[1]>>, {M})
  affine.store %one, %b[0] : {M}
  %x = affine.load %a[0] : {M}
  return %owned#0, %owned#1, %x : i1, i1, i32
}}"""


@pytest.mark.parametrize("backend", ALL_BACKENDS)
@pytest.mark.parametrize("second", [False, True])
def test_dealloc_hands_a_retained_allocation_to_its_view(backend, second):
    assert tl.run(tl.parse(DEALLOC), False, second, backend=backend) == (second, False, 1)


def test_dealloc_frees_an_allocation_once():
    with pytest.raises(tl.RunError, match="reads memory that was freed"):
        tl.run(tl.parse(DEALLOC), True, True, backend="reference")


CHOICE = f"""func.func @main(%c: i1, %x: {M}) -> {M} {{
  %a = memref.alloc() : {M}
  %b = memref.alloc() : {M}
  memref.copy %x, %a : {M} to {M}
  %r = scf.if %c -> {M} {{
    scf.yield %a : {M}
  }} else {{
    scf.yield %x : {M}
  }}
  memref.copy %r, %b : {M} to {M}
  %s = arith.select %c, %b, %r : {M}
  return %s : {M}
}}"""


@pytest.mark.tool
@pytest.mark.parametrize("flag", ["--ownership-based-buffer-deallocation", "--buffer-deallocation-pipeline"])
@pytest.mark.parametrize("condition", [False, True])
def test_mlirs_deallocation_frees_nothing_that_is_still_needed(flag, condition):
    module = tl.parse(mlir_opt(CHOICE, flag))
    assert tl.run(module, condition, [3, 4], backend="reference").tolist() == [3, 4]


@pytest.mark.tool
@pytest.mark.parametrize("text", [COPIES, DEALLOC], ids=["copies", "dealloc"])
def test_mlir_opt_reads_what_we_print(text):
    assert_round_trips(module := tl.parse(text))
    assert tl.structural_equal(tl.parse(mlir_opt(str(module))), module)


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ('bufferization.access = "all"', "none, read"),
        ("bufferization.writable = 1", "true or false"),
        ("bufferization.buffer_layout = 1", "a layout"),
        ("bufferization.writeable = true", "Did you mean"),
    ],
)
def test_the_attributes_of_arguments_are_checked(attribute, message):
    with pytest.raises(tl.VerifyError, match=message):
        tl.parse(f"func.func @f(%t: {T} {{{attribute}}}) {{ return }}")
