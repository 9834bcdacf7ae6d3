import math
import operator
from itertools import product

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, observe, op_names

import tensorlab as tl


def with_nan(choose):
    return lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else choose(a, b)


COMMON = {"add": operator.add, "mul": operator.mul, "min": min, "max": max}
FLOATS = COMMON | {"minimum": with_nan(min), "maximum": with_nan(max)}
INTEGERS = COMMON | {"and": operator.and_, "or": operator.or_}


def reducing(kinds, type, size):
    """Reduces each of the values into one row for each kind."""
    table = f"memref<{len(kinds)}x{size}x{type}>"
    updates = "\n".join(f"loop.reduce {kind} %v into %t[{row}, %i] : {table}" for row, kind in enumerate(kinds))
    return tl.parse(f"""func.func @main(%t: {table}, %x: memref<{size}x{type}>) {{
      affine.for %i = 0 to {size} {{
        %v = affine.load %x[%i] : memref<{size}x{type}>
        {updates}
      }}
      return
    }}""")


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
@pytest.mark.parametrize(
    ("kinds", "type", "dtype", "numbers"),
    [(FLOATS, "f32", np.float32, [-2.5, 0, 3, math.inf, math.nan]), (INTEGERS, "i8", np.int8, [-128, -3, 0, 6, 127])],
)
def test_reductions_are_pythons(backend, kinds, type, dtype, numbers):
    pairs = list(product(numbers, repeat=2))
    elements, values = np.array(pairs).T.astype(dtype)
    module = reducing(kinds, type, len(pairs))
    assert_round_trips(module)
    got, _ = observe(module, np.tile(elements, (len(kinds), 1)), values, backend=backend)
    wanted = [[combine(*pair) for pair in pairs] for combine in kinds.values()]
    np.testing.assert_array_equal(got, np.array(wanted).astype(dtype))


@pytest.mark.parametrize(("kind", "type"), [("and", "f32"), ("maximum", "i32")])
def test_a_kind_must_suit_its_type(kind, type):
    with pytest.raises(tl.VerifyError, match=f"cannot reduce {type} with '{kind}'"):
        reducing([kind], type, 2)


def test_a_reduction_out_of_bounds_is_an_error():
    module = tl.parse(str(reducing(["add"], "f32", 2)).replace("[0, %i]", "[1, %i]"))
    with pytest.raises(tl.RunError):
        tl.run(module, np.zeros((1, 2), np.float32), np.zeros(2, np.float32), backend="reference")


FACTS = """func.func @main(%i: index, %n: index) -> (index, i1) {
  %c = arith.cmpi slt, %i, %n : index
  loop.assume %c
  %hidden = loop.unbound %c
  %at = loop.wrap %i, %n
  return %at, %hidden : index, i1
}"""


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_wrap_is_pythons_subscript_and_unbound_changes_nothing(backend):
    module = tl.parse(FACTS)
    assert_round_trips(module)
    for i in range(-4, 4):
        assert observe(module, i, 4, backend=backend)[:2] == [range(4)[i], True]


def test_the_reference_backend_checks_an_assumption():
    with pytest.raises(tl.RunError, match="does not hold"):
        tl.run(tl.apply(tl.parse(FACTS), "canonicalize,cse"), 4, 4, backend="reference")


PRODUCT = """func.func @main(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>) {
  loop.matmul %a, %b into %c : memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32> {
    affine.for %i = 0 to 2 {
      loop.no_deps %c : memref<2x2xf32>
      affine.for %j = 0 to 2 {
        affine.for %k = 0 to 2 {
          %x = affine.load %a[%i, %k] : memref<2x2xf32>
          %y = affine.load %b[%k, %j] : memref<2x2xf32>
          %p = arith.mulf %x, %y : f32
          loop.reduce add %p into %c[%i, %j] : memref<2x2xf32>
        } {loop.unroll}
      } {loop.vectorize, loop.label = "columns"}
    } {loop.parallel}
  }
  return
}"""


def matrices():
    return np.arange(12, dtype=np.float32).reshape(3, 2, 2)


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_a_matmul_runs_its_nest(backend):
    a, b, c = matrices()
    assert_round_trips(module := tl.parse(PRODUCT))
    np.testing.assert_array_equal(observe(module, a, b, c, backend=backend)[2], c + a @ b)


def test_a_matmul_may_write_only_its_target():
    with pytest.raises(tl.VerifyError, match="writes its target"):
        tl.parse(PRODUCT.replace("add %p into %c", "add %p into %a"))


def test_a_promise_needs_a_loop():
    with pytest.raises(tl.VerifyError, match="no_deps"):
        tl.parse("func.func @main(%a: memref<2xf32>) {\nloop.no_deps %a : memref<2xf32>\nreturn }")


GENERAL = "canonicalize,cse,loop-invariant-code-motion"


@pytest.mark.parametrize("pipeline", [GENERAL, f"lower-affine,{GENERAL}", "lower-affine,raise-to-affine"])
def test_marks_and_promises_stay_with_their_loops(pipeline):
    def hints(module):
        loops = [op for op in module.walk() if op.name.endswith(".for")]
        marks = [{name: attr for name, attr in op.attrs.entries if name.startswith("loop.")} for op in loops]
        return marks, [[each.name for each in op.body.ops if each.name.startswith("loop.")] for op in loops]

    after = tl.apply(module := tl.parse(PRODUCT), pipeline)
    assert hints(after) == hints(module)
    assert_same_results(module, after, *matrices())


def test_the_promise_of_a_loop_of_one_iteration_goes_with_it():
    module = tl.parse(PRODUCT.replace("%i = 0 to 2", "%i = 0 to 1"))
    after = tl.apply(module, "lower-affine,canonicalize")
    assert op_names(after).count("scf.for") == 2 and "loop.no_deps" not in op_names(after)


@pytest.mark.parametrize("pipeline", [GENERAL, "affine-scalrep", "forward-stores,remove-dead-stores"])
def test_equal_reductions_both_count_and_a_load_sees_them(pipeline):
    module = tl.parse("""func.func @main(%v: i32) -> (i32, i32) {
      %t = memref.alloc() : memref<2xi32>
      affine.store %v, %t[0] : memref<2xi32>
      %old = affine.load %t[0] : memref<2xi32>
      loop.reduce add %v into %t[0] : memref<2xi32>
      loop.reduce add %v into %t[0] : memref<2xi32>
      %new = affine.load %t[0] : memref<2xi32>
      return %old, %new : i32, i32
    }""")
    assert tl.run(tl.apply(module, pipeline), 5, backend="reference") == (5, 15)
