"""A long function is compiled in parts, and computes what it would have whole."""

import re

import numpy as np
import pytest
from support import assert_same_results
from support.marked_programs import marked_program
from support.nest_programs import memory_program

import tensorlab as tl
from tensorlab.backends.native import outlining, statements


@pytest.fixture
def tiny_parts(monkeypatch):
    monkeypatch.setattr(statements, "MAX_WHOLE", 0)
    monkeypatch.setattr(outlining, "PART_LINES", 5)


def assert_native(text, *args):
    module = tl.parse(text)
    assert_same_results(module, module, *args, backends=["native"])


def longest_function(module):
    return max(body.count("\n") for body in re.findall(r"^define .*?^}", tl.native_code(module).llvm, re.M | re.S))


def chain(length):
    steps = [f"%p{n} = arith.muli %v{n}, %v{n} : i64 %v{n + 1} = arith.xori %p{n}, %v0 : i64" for n in range(length)]
    return f"func.func @main(%v0: i64) -> i64 {{ {' '.join(steps)} return %v{length} : i64 }}"


def test_functions_do_not_grow_with_the_program():
    assert longest_function(tl.parse(chain(1500))) < 1.2 * outlining.PART_LINES
    assert_native(chain(1500), 3)


def test_a_program_of_ordinary_size_is_one_function():
    assert "@part" not in tl.native_code(tl.parse(chain(400))).llvm


@pytest.mark.parametrize("program", [marked_program, memory_program])
@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 15), marks=pytest.mark.slow)], ids=str)
def test_a_cut_may_follow_any_statement(tiny_parts, program, seeds):
    for text, args in map(program, seeds):
        assert_native(text, *args)


def test_a_failure_in_a_part_stops_the_run_and_names_its_op(tiny_parts):
    module = tl.parse("""func.func @main(%a: memref<4xf32>, %n: index) {
      %t = memref.alloc(%n) : memref<?xf32>
      affine.for %i = 0 to 4 {
        %x = affine.load %a[%i] : memref<4xf32>
        memref.store %x, %t[%i] : memref<?xf32>
        %y = memref.load %t[%i] : memref<?xf32>
        %z = arith.addf %x, %y : f32
        affine.store %z, %a[%i] : memref<4xf32>
      }
      return
    }""")
    with pytest.raises(tl.RunError, match="writes index 2 on axis 0 of %t") as caught:
        tl.run(module, a := np.ones(4, np.float32), 2, backend="native")
    assert caught.value.location.line == 5
    assert a.tolist() == [1] * 4
    tl.run(module, a, 4, backend="native")
    assert a.tolist() == [2] * 4


@pytest.mark.parametrize(
    ("read", "written", "is_vectorised"),
    [("%i", "%i", True), ("%i", "%i + 1", False), ("0", "0", False), ("%i floordiv 2", "%i floordiv 2", False)],
)
def test_a_loop_in_parts_is_vectorised_if_each_iteration_has_its_own_element(tiny_parts, read, written, is_vectorised):
    text = f"""func.func @main(%a: memref<41xf32>) {{
      %half = arith.constant 0.5 : f32
      affine.for %i = 0 to 40 {{
        %x = affine.load %a[{read}] : memref<41xf32>
        %y = arith.subf %half, %x : f32
        %z = arith.mulf %y, %half : f32
        affine.store %z, %a[{written}] : memref<41xf32>
      }}
      return
    }}"""
    assert bool(re.search(r"fmul.* <\d+ x float>", tl.native_code(tl.parse(text)).llvm)) == is_vectorised
    assert_native(text, np.arange(41, dtype=np.float32))
