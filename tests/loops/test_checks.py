"""Where the reference backend reports a bad subscript or divisor, so does compiled code, and nowhere else."""

import jax
import numpy as np
import pytest
from support.array_programs import ENTRIES, SIZE, array_program
from support.python_programs import assert_matches, define, outcome

import tensorlab as tl

pytestmark = pytest.mark.usefixtures("quick_compiles")

X = np.float32([1, 2, 3, 4])
LEAST = np.iinfo(np.int32).min


def kernel(body):
    return define("def f(x, at, n):" + "".join(f"\n {line}" for line in body.split("\n")))


# The body; a good `at` and `n`; and a bad pair, with the line that it fails on.
FAULTS = {
    "shifted": ("for i in range(n):\n  x[i] = x[i + 1]", ([0], 3), ([0], 4), 3),
    "written": ("for i in range(n):\n  x[i] = 7", ([0], 4), ([0], 2**63 - 1), 3),
    "before the start": ("for i in range(2):\n  x[i - n] += 1", ([0], 4), ([0], 5), 3),
    "a step": ("for i in range(0, n, 3):\n  x[i] = 7", ([0], 6), ([0], 7), 3),
    "wraps back into bounds": ("for i in range(n):\n  x[4 * i] = 7", ([0], 1), ([0], 2**62 + 1), 3),
    "no iteration": ("for i in range(n):\n  x[9] = 7", ([0], 0), ([0], 1), 3),
    "gather": ("for i in range(2):\n  x[i] = x[at[i]]", ([3, -4], 0), ([3, -5], 0), 3),
    "scatter": ("for i in range(2):\n  x[at[i]] += 1", ([3, 3], 0), ([0, 4], 0), 3),
    "guarded": ("for i in range(2):\n  if at[i] < n:\n    x[at[i]] = 7", ([9, 1], 9), ([9, 1], 10), 4),
    "chosen": ("for i in range(4):\n  x[i] = x[i + 1] if i < n else 0", ([0], 3), ([0], 4), 3),
    "ragged": (
        "for i in range(2):\n  for k in range(at[i], at[i + 1]):\n    x[i] += x[at[k]]",
        ([0, 1, 3, 9], 0),
        ([0, 1, 4, 9], 0),
        4,
    ),
    "followed": ("for i in range(3):\n  n = at[n]\n  x[i] = n", ([1, 0], 0), ([1, 2], 0), 3),
    "view": ("for i in range(n):\n  x[0] += x[1:3][i]", ([0], 2), ([0], 3), 3),
    "while": ("while x[n] > 0:\n  x[n] = 0\n  n += at[0]", ([0], 0), ([1], 0), 2),
    "returned": ("for i in range(4):\n  x[i] *= 2\nreturn x[n] + 1", ([0], 3), ([0], 4), 4),
    "never read": ("t = np.zeros(2)\nfor i in range(2):\n  t[i] = x[at[i]]", ([0, 3], 0), ([0, 4], 0), 4),
    "no loop": ("x[0] = x[n]", ([0], 3), ([0], 4), 2),
}


@pytest.mark.parametrize("backend", ["jax", "native"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_subscript_out_of_bounds_is_an_error_at_its_line(name, backend):
    body, good, bad, line = FAULTS[name]
    function, x = kernel(body), X.copy()
    module = tl.from_python(function, X, np.array(good[0]), 0)
    assert_matches(module, function, X, np.array(good[0]), good[1], backend=backend)
    with pytest.raises(tl.RunError, match="out of bounds") as raised:
        tl.run(module, x, np.array(bad[0]), bad[1], backend=backend)
    assert raised.value.location.line == line
    assert (x == X).all()


DIVISION = """func.func @main(%a: memref<2xi32>, %b: memref<2xi32>, %n: index) {
  affine.for %i = 0 to %n {
    %x = affine.load %a[%i] : memref<2xi32>
    %y = affine.load %b[%i] : memref<2xi32>
    %q = OP %x, %y : i32
    affine.store %q, %a[%i] : memref<2xi32>
  }
  return
}"""
UNDEFINED = [(f"arith.{name}", 7, 0) for name in ("divsi", "floordivsi", "remsi", "divui", "remui", "ceildivui")]
UNDEFINED += [("arith.divsi", LEAST, -1), ("arith.ceildivsi", LEAST, -1), ("math.ipowi", 0, -1)]


@pytest.mark.parametrize(("op", "x", "y"), UNDEFINED)
def test_a_bad_divisor_is_an_error_only_where_it_is_used(op, x, y):
    module, args = tl.parse(DIVISION.replace("OP", op)), (np.int32([9, x]), np.int32([2, y]))
    got, wanted = (
        outcome(lambda *given, way=way: tl.run(module, *given, 1, backend=way), args) for way in ("jax", "reference")
    )
    np.testing.assert_array_equal(got, wanted)
    with pytest.raises(tl.RunError, match=r"by zero|overflows") as raised:
        tl.run(module, *args, 2)
    assert raised.value.location.line == 5


@pytest.mark.parametrize("type", ["i32", "tensor<2xi32>"])
def test_a_division_by_zero_outside_any_loop_is_an_error(type):
    module = tl.parse("func.func @main(%a: T) -> T { %q = arith.remsi %a, %a : T return %q : T }".replace("T", type))
    with pytest.raises(tl.RunError, match="divides by zero"):
        tl.run(module, 0 if type == "i32" else [1, 0])


def test_a_division_by_zero_after_the_loops_is_an_error():
    module = tl.parse("""func.func @main(%n: index, %d: index) -> index {
      %sum = affine.for %i = 0 to 4 iter_args(%s = %n) -> index {
        %t = arith.addi %s, %i : index
        affine.yield %t : index
      }
      %q = arith.divui %sum, %d : index
      return %q : index
    }""")
    with pytest.raises(tl.RunError, match="divides by zero"):
        tl.run(module, 1, 0)


def asserts_in(module):
    return [op for op in module.walk() if op.name == "cf.assert"]


def test_what_is_proved_is_not_checked():
    function = kernel("for i in range(4):\n  for j in range(i):\n    x[i] += x[i - j - 1] if j == n else x[j // 2]")
    assert not asserts_in(tl.apply(tl.from_python(function, X, X, 0), "vectorize-loops"))


def test_checks_stand_outside_a_loop_that_remains():
    function = kernel("for i in range(1, n):\n  x[i] = math.tanh(x[i - 1]) + x[at[i]]\nfor i in range(4):\n  x[i] *= 2")
    raised = tl.apply(tl.from_python(function, X, np.arange(4), 0), "vectorize-loops")
    loops = [op for op in raised.walk() if "loop" in op.decl.traits]
    assert loops
    assert asserts_in(raised)
    assert not any(map(asserts_in, loops))


@pytest.mark.parametrize("seed", range(12))
def test_random_nests_fail_exactly_where_the_reference_does(seed):
    function, source, (args, _) = array_program(seed)
    module, rng = tl.from_python(function, *args), np.random.default_rng(seed)
    for _ in range(8):
        *data, ptr, idx, n, s = (np.copy(arg)[()] for arg in args)
        idx[rng.integers(ENTRIES)] = rng.choice([SIZE, -SIZE - 1, -SIZE, 2**62, idx[0]])
        ptr[-1], n = rng.choice([ptr[-1], ptr[-1], ENTRIES + 1]), rng.choice([n, n, SIZE, SIZE + 1, -SIZE - 1])
        ends = []
        for backend in "reference", "jax":
            try:
                ends.append(outcome(lambda *xs, way=backend: tl.run(module, *xs, backend=way), (*data, ptr, idx, n, s)))
            except tl.RunError as error:
                assert "out of bounds" in error.message or "assumes" in error.message, source
                ends.append(None)
        assert (ends[0] is None) == (ends[1] is None), source
        for wanted, got in zip(ends[0] or (), ends[1] or (), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-12, err_msg=source)


def test_a_checked_function_works_under_the_callers_transformations():
    def picked(x, at):
        y = np.zeros(2, x.dtype)
        for i in range(2):
            y[i] = x[at[i]]
        return y

    function, rows = tl.to_jax(tl.from_python(picked, X, np.int32([0, 0]))), np.int32([[3, 3], [0, 1]])
    slopes = jax.jit(jax.vmap(jax.grad(lambda x, at: function(x, at).sum()), (None, 0)))(X, rows)
    assert slopes.tolist() == [[0, 0, 0, 2], [1, 1, 0, 0]]
    exported = jax.export.export(jax.jit(jax.vmap(function, (None, 0))))(X, rows)
    np.testing.assert_array_equal(exported.call(X, np.int32([[3, 4], [0, 1]])), [[np.nan, np.nan], [1, 2]])


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_a_model_that_calls_a_checked_function_can_be_imported(backend):
    function = tl.to_jax(tl.from_python(kernel("return x[at[0]] * n / 2"), X, np.int32([0]), np.float32(0)))
    model = tl.from_jax(lambda x, at: function(x, at, x[1]) + 1, X, np.int32([0]))
    assert tl.run(model, X, np.int32([3]), backend=backend) == 5
    assert np.isnan(tl.run(model, X, np.int32([4]), backend=backend))
