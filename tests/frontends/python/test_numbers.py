"""Operators and functions have NumPy's meaning, or Python's, on every dtype: held against both."""

import itertools
import warnings

import numpy as np
import pytest
from support.python_programs import assert_matches, define

import tensorlab as tl
from tensorlab.dialects._scalars.ufuncs import UFUNCS

DTYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "<", "<=", "==", "!="]


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.array([0.0, -0.0, 1, -1, 0.1, -2.5, 3.5, np.inf, np.nan], dtype)
    limits = [] if dtype.kind == "b" else [2, -1, -7, 9, np.iinfo(dtype).max, np.iinfo(dtype).min]
    return np.array([np.array(each).astype(dtype) for each in [0, 1, *limits]])


def check_elementwise(expression, *dtypes, backend="reference"):
    """The expression in `a` and `b`, on whole arrays and element by element. NumPy's refusals must be ours."""
    arrays = [np.ravel(grid) for grid in np.meshgrid(*map(edge_values, dtypes))]
    if ("**" in expression or "power" in expression) and arrays[1].dtype.kind in "iu":
        arrays[1] = arrays[1].clip(0, 9)
    names = "ab"[: len(dtypes)]
    whole = define(f"def f({', '.join(names)}): return {expression}")
    try:
        with warnings.catch_warnings(action="ignore"):
            wanted = whole(*arrays)
    except TypeError:
        with pytest.raises(tl.UnsupportedError):
            tl.from_python(whole, *arrays)
        return
    by_element = define(f"""
        def f({", ".join(names.upper())}):
            out = np.empty(len(A), np.{wanted.dtype})
            for i in range(len(A)):
                {"; ".join(f"{name} = {name.upper()}[i]" for name in names)}
                out[i] = element = {expression}
                assert element.dtype == out.dtype
            return out""")
    for function in whole, by_element:
        assert_matches(tl.from_python(function, *arrays), function, *arrays, backend=backend)


@pytest.mark.parametrize("symbol", OPERATORS)
@pytest.mark.parametrize("dtypes", [("int8", "int8"), ("uint8", "uint8"), ("float32", "int8")], ids="-".join)
def test_operators_are_numpys(symbol, dtypes):
    check_elementwise(f"a {symbol} b", *dtypes)


@pytest.mark.slow
@pytest.mark.parametrize("symbol", OPERATORS)
def test_operators_promote_as_numpy_does(symbol):
    pairs = list(itertools.product(DTYPES, repeat=2))
    for dtypes in [("uint64", "int64"), ("bool", "bool"), *pairs[OPERATORS.index(symbol) :: 17]]:
        check_elementwise(f"a {symbol} b", *dtypes)


@pytest.mark.slow
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_functions_are_numpys(ufunc):
    for dtype in "float32", "int32":
        check_elementwise(f"np.{ufunc.__name__}({', '.join('ab'[: ufunc.nin])})", *[dtype] * ufunc.nin)


@pytest.mark.parametrize(
    ("expression", "dtype"),
    [("a * 0.1", "float16"), ("a + 200", "uint8"), ("a / 2", "int8"), ("a * 0.5", "int32"), ("a > -1", "uint64"),
     ("a < 1000", "int8"), ("a + 1", "bool"), ("a % 3", "int8"), ("a // -2", "int8"), ("~a", "bool"), ("-a", "uint8")],
)  # fmt: skip
def test_literals_are_weak(expression, dtype):
    check_elementwise(expression, dtype)


PYTHON = [
    *(f"a {symbol} b" for symbol in ["/", "//", "%", "<<", ">>", "&"]),
    *["min(a, b)", "max(a, b, 1)", "a and b", "a or b", "not a", "0 < a <= b", "a ** 2", "a ** -1", "divmod(a, b)"],
    *[
        "round(a)",
        "int(a)",
        "bool(a)",
        "abs(a)",
        "math.floor(a)",
        "math.hypot(a, b)",
        "(a > 0) + (b > 0)",
        "a in (7, b)",
    ],
]


@pytest.mark.parametrize("expression", PYTHON)
def test_pythons_own_numbers_follow_python_and_raise_where_it_does(expression):
    function = define(f"def f(a, b): return {expression}")
    for values in [7, -7, 2, 0, -2], [2.5, -3.5, 0.1, 0.0, 1.0]:
        try:
            module = tl.from_python(function, *values[:2])
        except tl.UnsupportedError:
            with pytest.raises(TypeError):
                function(*values[:2])
            continue
        for args in itertools.product(values, repeat=2):
            try:
                function(*args)
            except (ZeroDivisionError, ValueError):
                with pytest.raises(tl.RunError):
                    tl.run(module, *args, backend="reference")
            else:
                assert_matches(module, function, *args, exact_types=False)


def test_min_and_max_keep_their_first_operand_beside_a_nan():
    function = define("def f(a, b): return min(a, b), max(a, b)")
    for args in (np.nan, 1.0), (1.0, np.nan):
        assert_matches(tl.from_python(function, *args), function, *args)


def test_math_computes_in_64_bits_unless_only_32_are_kept():
    wide = define("def f(x): return math.exp(x[0])")
    narrow = define("def f(x): x[0] = math.exp(x[0])")
    x = np.float32([100])
    assert_matches(tl.from_python(wide, x), wide, x)
    assert "f64" not in str(tl.from_python(narrow, x))


def test_a_python_integer_that_does_not_fit_is_an_error():
    function = define("def f(a, n): return a + n")
    with pytest.raises(tl.RunError, match="does not fit in int8"):
        tl.run(tl.from_python(function, np.int8(1), 1), 1, 300, backend="reference")
