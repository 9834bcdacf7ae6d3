"""Where a compiler could easily depart from Python, a kernel gives Python's answer or an error."""

import itertools
import math

import numpy as np
import pytest
from support import op_names
from support.python_programs import assert_like_python, assert_matches, define, outcome

import tensorlab as tl

BACKENDS = ["reference", "jax", "native"]
BYTES, SINGLES = np.uint8([250, 3, 200]), np.float32([1.5, -2, 4])
LEAST, GREATEST = -(2**63), 2**63 - 1


def kernel(body, **captured):
    return define("def f(a, b):\n " + body.replace("\n", "\n "), **captured)


def assert_exact(function, *examples, backend="reference"):
    """One program gives Python's very numbers on each of the examples."""
    module = tl.from_python(function, *examples[0])
    for args in examples:
        gots = outcome(lambda *given: tl.run(module, *given, backend=backend), args)
        assert [x.tolist() for x in gots] == [x.tolist() for x in outcome(function, args)], args


# Types that depend on the path.

BY_PATH = [
    ("return (a[0] if b else 255) + 10", BYTES),
    ("x = -1\nif b: x = a[0]\nreturn x * 2", BYTES),
    ("x = 0\nfor i in range(b): x += a[i]\nreturn x - b - 1", BYTES),
    ("x = 0\nfor i in range(3):\n x = x + (a[i] if i == b else 120)\nreturn x", BYTES),
    ("return max(a[1], 2 * b) * 100, min(a[0], 255 - 9 * b) + 20", BYTES),
    ("return (a[0], 250, a[1])[b] + 9, (b or a[0]) + 9", BYTES),
    ("x = a[0] if b else np.int32(250)\nreturn x + x", BYTES),
    ("x = a[0] > 0 if b else True\nreturn x + x, (a[0] > 0 and b > 0) + True", BYTES),
    ("x = a[0] if b else 0.1\nreturn x, x * 3", SINGLES),
    ("x = 1e300\nfor i in range(b): x = a[i]\nreturn x / 2", SINGLES),
    ("x = a[0] if b else 60000.0\nreturn x * 2", SINGLES.astype(np.float16)),
    ("x = a.copy()\nfor i in range(b): x = x / 2 + 1\nreturn x", BYTES),
    ("x = a[0] if b else 2**24 + 1\nreturn x + 0", SINGLES),
]


@pytest.mark.parametrize(("body", "a"), BY_PATH)
def test_a_number_has_the_type_that_its_path_gives_it(body, a):
    assert_exact(kernel(body), (a, 0), (a, 1), (a, 2))


@pytest.mark.parametrize("backend", ["jax", "native"])
def test_types_follow_the_path_when_compiled(backend):
    assert_exact(kernel(BY_PATH[3][0]), (BYTES, 0), (BYTES, 1), backend=backend)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_conditional_sum_stays_in_its_dtype(dtype):
    function = kernel("t = 0\nfor x in a:\n if x > 0: t += max(x, 0)\nreturn t + 1")
    assert "64" not in str(assert_like_python(function, SINGLES.astype(dtype), True))


def test_an_array_that_wraps_on_one_path_only_is_refused():
    with pytest.raises(tl.UnsupportedError, match="depending on the path"):
        tl.from_python(kernel("x = a + 0 if b else a * 0.5\nreturn x * 2"), BYTES, 1)


# Errors.

RAISING = [
    ("return a * b", (2**31, 2**31), (2**32, 2**31)),
    ("x = 1\nfor _ in range(b): x += x\nreturn x", (0, 62), (0, 63)),
    ("a[0] = b", (BYTES, 255), (BYTES, 256)),
    ("a[0] = b", (np.int8([0]), np.int64(-128)), (np.int8([0]), np.int64(128))),
    ("return int(a)", (-(2.0**63), 0), (math.nan, 0)),
    ("return (a * b).astype(np.int8)", (SINGLES, 31), (SINGLES, 32)),
    ("if a: x = b\nreturn x", (1, 5), (0, 5)),
    ("for _ in range(b): x = a * 2\nreturn x[0]", (BYTES, 1), (BYTES, 0)),
    ("return math.sqrt(a) + math.log(b)", (0.0, 1.0), (0.0, 0.0)),
]


@pytest.mark.parametrize(
    "backend", ["reference", *(pytest.param(each, marks=pytest.mark.slow) for each in BACKENDS[1:])]
)
@pytest.mark.parametrize(("body", "good", "bad"), RAISING)
def test_what_has_no_answer_raises(body, good, bad, backend):
    module = tl.from_python(kernel(body), *good)
    assert_matches(module, kernel(body), *good, backend=backend)
    with pytest.raises(tl.RunError):
        outcome(lambda *args: tl.run(module, *args, backend=backend), bad)


@pytest.mark.parametrize("expression", ["a + b", "a - b", "a * b", "-a", "abs(a)", "a << b % 70", "a ** (b % 5)"])
def test_a_python_integer_is_right_or_too_large(expression):
    function = kernel(f"return {expression}")
    module = tl.from_python(function, 1, 1)
    for args in itertools.product([0, 1, -2, 63, 3037000499, -3037000500, 2**62, LEAST, GREATEST], repeat=2):
        if LEAST <= function(*args) <= GREATEST:
            assert tl.run(module, *args, backend="reference") == function(*args)
        else:
            with pytest.raises(tl.RunError, match="64 bits"):
                tl.run(module, *args, backend="reference")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("body", "args"),
    [
        ("for i in range(b): a = a * 33 + i\nreturn a & 0xFFFFFFFF", (5381, 50)),
        ("for i in range(b):\n if i % 3: a = a * 1099511628211 + i\n a &= 2**62 - 1\nreturn a", (7, 9)),
        ("c = 1\nfor _ in range(b): a, c = c, a + c\nreturn a", (0, 92)),
        ("r = 1\nwhile b:\n if b & 1: r *= a\n a *= a\n b >>= 1\nreturn r", (3, 39)),
        ("p = a * b\nif a < 10**9: return p\nreturn -1", (10**10, 10**10)),
        ("p = a * b\nif a < 10**9: b = p // 2\nreturn b", (10**10, 10**10)),
        ("h = a * 2654435761\nreturn h & (b - 1), h % b, h & ((1 << b) - 1)", (2**62 + 9, 16)),
    ],
)
def test_a_variable_may_overflow_if_its_high_bits_are_never_used(body, args, backend):
    assert_exact(kernel(body), args, backend=backend)


@pytest.mark.parametrize("use", ["a", "a > 0", "a // 2", "a / 2", "BYTES[a]", "(a if b else 0) + 1"])
def test_a_variable_that_has_overflowed_cannot_be_used(use):
    module = tl.from_python(kernel(f"for i in range(b):\n if i < 2: a *= 2**32\nreturn {use}", BYTES=BYTES), 1, 1)
    with pytest.raises(tl.RunError, match="64 bits"):
        tl.run(module, 1, 3, backend="reference")


@pytest.mark.parametrize(
    "body",
    [
        "if b: return p\nreturn 0",
        "if b: return p\nreturn p / 2",
        "x = 0.5\nfor i in range(b):\n p = a * a\n if i:\n  x = p\n  break\nreturn x",
        "return p % b",
        "return p & -b",
    ],
)
def test_an_overflow_is_found_on_the_path_that_uses_it(body):
    function = kernel(f"p = a * a\n{body}")
    assert_exact(function, (7, 3))
    with pytest.raises(tl.RunError, match="64 bits"):
        tl.run(tl.from_python(function, 7, 3), 2**32, 3, backend="reference")


def test_a_hash_may_overflow_before_its_low_bits_are_taken():
    assert_exact(kernel("for _ in range(9):\n a = a * 6364136223846793005 + b\n a &= 2**63 - 1\nreturn a"), (7, 1))


def test_a_check_does_not_run_where_python_skips_its_operation():
    assert_exact(kernel("return b < 256 and a[1] + b > 5"), (BYTES, 9), (BYTES, 300))


@pytest.mark.parametrize(
    "body",
    [
        "n = 0\nfor i in range(len(a)):\n for j in range(i):\n  if a[j] > 0: n += 1\nreturn 2 * n",
        "for i in range(b - 1): a[i * b + 1] = i * len(a)",
        "x = a[0] - a[1]\nreturn math.sqrt(x * x + a[2] ** 2)",
    ],
)
def test_ordinary_arithmetic_is_not_checked(body):
    assert "cf.assert" not in op_names(tl.from_python(kernel(body), "memref<?xf32>", 1))


@pytest.mark.parametrize(
    "call", ["sqrt(a)", "log1p(a)", "acos(a)", "atanh(a)", "acosh(a)", "sin(a)", "log(a, b)", "pow(a, b)", "fmod(a, b)"]
)
def test_math_raises_outside_its_domain(call):
    function = kernel(f"return math.{call}")
    module = tl.from_python(function, 1.0, 1.0)
    for args in itertools.product([0.0, 1.0, -1.0, -2.5, math.inf, math.nan], repeat=2):
        try:
            function(*args)
        except (ValueError, ZeroDivisionError):
            with pytest.raises(tl.RunError):
                tl.run(module, *args, backend="reference")
        else:
            assert_matches(module, function, *args)


def test_an_array_of_integers_has_no_negative_power():
    with pytest.raises(tl.RunError, match="negative"):
        tl.run(tl.from_python(kernel("return a ** b"), np.int8([2]), 1), np.int8([2]), -1, backend="reference")


def test_a_flag_can_be_returned_from_a_while():
    function = kernel("while a < 9:\n if a == b: return True, a\n a += 2\nreturn False, 0")
    assert_exact(function, (1, 5), (1, 4))


# Numbers and arrays.


def test_python_compares_an_integer_with_a_float_exactly():
    function = kernel("return a < b, a == b, b <= a, b < 2**53 + 1")
    numbers = [3, 2**53 + 1, LEAST, GREATEST], [3.0, 2.0**53, 2.0**63, -(2.0**63), math.inf]
    assert_exact(function, *itertools.product(*numbers))


@pytest.mark.parametrize(
    "expression",
    ["np.dot(a, b)", "np.dot(2.5, a)", "(a > 3) ** 2", "a.clip(-9, 300)", "a.clip(-b, 200 * b)", "np.round(b) * a",
     "np.clip(b, a[1], 9) * a", "a.shape == [3]", "[b] + [1] == [2, 1]", "a < 2**64"],
)  # fmt: skip
def test_an_expression_has_numpys_value_and_dtype(expression):
    assert_like_python(kernel(f"return {expression}"), BYTES, 2)


@pytest.mark.parametrize("a", [[1, np.nan, 3, -1], [np.nan, 1, 3, 0], [-0.0, 0.0, -0.0, 0.0]])
def test_max_and_min_of_a_vector_keep_the_first_of_equals_and_pass_over_nan(a):
    function = kernel("return max(a), min(a), np.sign(a[0]), np.copysign(1, max(a))")
    assert_like_python(function, np.array(a), 0)


def test_zero_has_no_sign():
    assert_exact(kernel("return np.copysign(1, np.sign(a))"), (np.float32([-0.0]), 0))


@pytest.mark.parametrize(
    "body",
    [
        "x = y = np.array(1.0); y += b; return x",
        "x = y = np.where(b, 1, 2); y += b; return x",
        "x = y = a[0, ...].copy(); y += b; return x",
        "x = np.array(np.float32(0))\nfor each in a: x = x + each\nreturn x",
        "np.float32(a)[0] = 7; np.float64(a)[1] = 7",
    ],
)
def test_arrays_share_their_memory_as_in_numpy(body):
    assert_like_python(kernel(body), SINGLES, 2)


@pytest.mark.parametrize("body", ["return a[ROWS]", "rows = [0, b]; a[rows] = 0", "return a[ROWS[:1] + [b]]"])
def test_a_list_is_no_tuple_of_subscripts(body):
    assert_like_python(kernel(body, ROWS=[0, 1]), np.eye(2), 1)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("make", [np.ma.masked_invalid, np.matrix])
def test_an_array_with_its_own_arithmetic_is_refused(make):
    plain, function = np.eye(2), kernel("return a * a")
    with pytest.raises(tl.UnsupportedError, match="meaning would be lost"):
        tl.from_python(function, make(plain), 0)
    with pytest.raises(tl.UnsupportedError, match="meaning would be lost"):
        tl.from_python(kernel("return a * TABLE", TABLE=make(plain)), plain, 0)
    with pytest.raises(tl.RunError, match="meaning would be lost"):
        tl.run(tl.from_python(function, plain, 0), make(plain), 0)


def test_a_product_asks_for_full_precision():
    assert "precision = [HIGHEST, HIGHEST]" in str(tl.from_python(kernel("return np.dot(a, a)"), SINGLES, 0))
