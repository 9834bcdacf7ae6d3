"""Loops, branches, exits, helpers, sources and refusals of `from_python`."""

import importlib.util

import numpy as np
import pytest
from support import assert_round_trips, op_names
from support.python_programs import assert_like_python, assert_matches, define, random_arguments, random_source

import tensorlab as tl

X = np.array([3, -1, 4, 1, -5, 9])


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(n, marks=pytest.mark.slow) for n in range(8, 30))])
def test_a_random_program_does_what_python_does(seed):
    function = define(random_source(seed))
    for ssa in False, True:
        module = tl.from_python(function, *random_arguments(0), ssa=ssa)
        for trial in range(3):
            assert_matches(module, function, *random_arguments(trial), exact_types=False)


def find_pair(x, n):
    for i in range(len(x)):
        for j in range(len(x) - 1, i, -1):
            if x[j] < 0:
                continue
            if x[i] + x[j] == n:
                return i, j
    return -1, -1


def variable_after_its_loop(x, n):
    i = -3
    for i in range(n, 5, 2):
        x[i] += i
    return i


def loop_with_else(x, n):
    while n < 6:
        if x[n] < 0:
            break
        n += 2
    else:
        n = -n
    return n


def iterators(x, n):
    total = 0
    for at, (a, b) in enumerate(zip(x, reversed(x[1:]), strict=False), n):
        total += at * a - b
    for step, scale in (1, 2), (-2, 3):
        for i in reversed(range(1, 5, 3)):
            total += scale * x[i + step]
    return total


def assigned_on_an_earlier_trip(x, n):
    for i in range(len(x)):
        if i > 0:
            x[i] += previous * n  # noqa: F821
        previous = x[i]  # noqa: F841


def endless_loop(x, n):
    while True:
        n += 1
        if n % 4 == 0:
            found = x[n % 6]
            break
    return found


def bump(x, at, by=1, *, twice=False):
    if at >= len(x):
        return
    x[at] += by * 2 if twice else by


def helpers(x, n):
    bump(x, n)
    bump(x[::2], at=n, by=5, twice=n > 1)
    return n < 6 and x[n] > 0


def tuple_variable(x, n):
    best = (x[0], 0)
    for i in range(n):
        if x[i] > best[0]:
            best = (x[i], i)
    return best


PROGRAMS = [
    find_pair,
    variable_after_its_loop,
    loop_with_else,
    iterators,
    assigned_on_an_earlier_trip,
    endless_loop,
    helpers,
    tuple_variable,
]


@pytest.mark.parametrize("function", PROGRAMS)
def test_control_flow_is_pythons(function):
    for ssa in False, True:
        module = tl.from_python(function, X, 0, ssa=ssa)
        assert_round_trips(module)
        for n in range(7):
            assert_matches(module, function, X, n, exact_types=False)


@pytest.mark.parametrize("ssa", [False, True])
def test_exits_run_on_jax(ssa):
    assert_matches(tl.from_python(find_pair, X, 0, ssa=ssa), find_pair, X, 5, backend="jax")


def dot(a, b):
    acc = 0.0
    for i in range(a.shape[0]):
        acc += a[i] * b[i]
        b[i] += acc
    return acc


def test_a_literal_takes_the_type_of_what_is_added_and_names_survive():
    text = str(assert_like_python(dot, np.float32([1, 2]), np.float32([3, 4])))
    assert "affine.for %i = 0 to 2 iter_args(%acc" in text
    assert "loop.reduce add" in text
    assert "f64" not in text


def test_before_ssa_a_variable_is_memory():
    text = str(tl.from_python(dot, X, X, ssa=False))
    assert "%acc = memref.alloca() : memref<f64>" in text


def test_only_a_subscript_that_may_be_negative_wraps():
    module = tl.from_python(define("def f(x, n):\n for i in range(3): x[i + 1] = x[-1] + x[n]"), X, 0, ssa=False)
    assert op_names(module).count("loop.wrap") == 1


def test_a_variable_that_was_never_assigned_is_an_error_when_it_is_read():
    module = tl.from_python(define("def f(n):\n for i in range(n): last = i\n return last"), 1)
    assert tl.run(module, 3, backend="reference") == 2
    with pytest.raises(tl.RunError):
        tl.run(module, 0, backend="reference")


def test_an_inner_loop_does_not_overwrite_an_array_that_has_another_name():
    function = define("""
        def f(x, n):
            h = x * 1
            for _ in range(n):
                start = h
                for _ in range(n):
                    h = h + 1
                h = h * start
            return h""")
    assert_like_python(function, X, 2)


def test_assert_and_raise_fail_with_their_messages():
    function = define("""
        def f(n):
            assert n != 1, "not one"
            if n > 0:
                return n
            raise ValueError("too low")""")
    module = tl.from_python(function, 2)
    assert tl.run(module, 2, backend="reference") == 2
    for n, message in (1, "not one"), (0, "too low"):
        with pytest.raises(tl.RunError, match=message):
            tl.run(module, n, backend="reference")


def test_hints_are_comments():
    function = define("""
        def f(t, at):
            #! no_deps: t
            #! label: rows
            for i in range(6):
                for j in range(2):  #! unroll
                    t[at[i]] = j""")
    text = str(tl.from_python(function, X, X))
    assert all(part in text for part in ["loop.no_deps %t", 'loop.label = "rows"', "loop.unroll"])


# Sources.


def test_a_closure_captures_constants_and_functions():
    scale, table = 3, np.array([5, 7])

    def twice(n):
        return 2 * n

    def kernel(n):
        return twice(n) * scale + table[n]

    assert_like_python(kernel, 1)


def test_an_op_of_a_helper_is_located_in_it_and_at_its_call():
    module = tl.from_python(define("def g(n):\n return n * n\ndef f(n):\n return g(n)"), 1, ssa=False)
    (product,) = (op for op in module.walk() if op.name == "arith.muli")
    assert (product.location.line, product.location.caller.line) == (2, 4)


def test_a_function_in_a_cell_is_read_and_its_errors_name_the_cell(shell):
    shell.run_cell("import math\ndef good(x): return math.sqrt(x)\ndef bad(x):\n    return {x}", store_history=True)
    assert tl.run(tl.from_python(shell.user_ns["good"], 1.0), 4.0, backend="reference") == 2
    with pytest.raises(tl.UnsupportedError, match=r"cell \d+, line 4: a set"):
        tl.from_python(shell.user_ns["bad"], 1.0)


def test_a_file_that_has_changed_is_refused(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text("def f(n): return n + 1\n")
    spec = importlib.util.spec_from_file_location("kernel", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(n): return n * 10\n")
    with pytest.raises(tl.UnsupportedError, match="has changed"):
        tl.from_python(module.f, 1)


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [
        (lambda x: x, (1,), "a lambda cannot be read"),
        (np.sin, (1,), "needs a function defined with def"),
        (dot, (X,), "missing a required argument: 'b'"),
        (dot, (X, X, X), "has examples for 3"),
        (dot, (X, [1]), "the example for 'b'"),
        (dot, (X, X.astype(object)), "object is not supported"),
    ],
)
def test_a_wrong_call_is_explained(function, args, message):
    with pytest.raises(tl.UnsupportedError, match=message):
        tl.from_python(function, *args)


REFUSED = [
    ("y = {v for v in x}", "{v", "a set"),
    ("print(n)", "print", "calling print"),
    ("y = np.save(x)", "np.save", "calling np.save"),
    ("y = np.zeroes(3)", "np.zeroes", "Did you mean 'zeros'"),
    ("y = x.summ()", "x.summ", "Did you mean '.sum'"),
    ("y = np.zeros(3, order='F')", "np.zeros", "these arguments"),
    ("y = nn + 1", "nn", "not defined"),
    ("y = y + 1", "y + 1", "before it is assigned"),
    ("y = x[1.5]", "x[1.5]", "must be an integer"),
    ("y = x[0, 0]", "x[0, 0]", "2 subscripts"),
    ("y = x[x / 2]", "x[x", "must hold integers or booleans"),
    ("y = x + x[1:]", "x + x", "cannot be broadcast"),
    ("y = 'a' * n", "'a'", "needs a number"),
    ("y = n + 2**70", "n + 2", "does not fit"),
    ("y = 10**10**10", "10**10**10", "too large"),
    ("y = x if n else 0", "x if", "no type holds both"),
    ("x /= 2", "x /=", "in place"),
    ("if x: pass", "x:", "ambiguous"),
    ("a, b = x", "a, b", "cannot unpack 6"),
    ("y = f(x, n)", "f(x", "recursion"),
    ("for i in n: pass", "n:", "a loop can go through"),
    ("for i in (x, x): break", "break", "cannot leave"),
    ("for i in range(n): pass  #! unrol", "#!", "Did you mean 'unroll'"),
    ("with tl.section('cub'): pass", "with", "a section is one of"),
    ("y = x.reshape(2, 3); y[0] = 1", "y[0]", "a second name"),
    ("y = x if n else x + 1; y[0] = 1", "y[0]", "a second name"),
    ("y = np.ones(3, np)", "np.ones", "needs a dtype"),
    ("y = [0] * n", "[0]", "not a list of 1"),
    ("x[0] = n * 1j", "x[0]", "needs a real number"),
    ("y = n * 1j < 2", "n *", "complex numbers have no 'less'"),
    ("TABLE[0] = 1", "TABLE", "captured array"),
    ("import os", "import", "an import"),
]


@pytest.mark.parametrize(("line", "culprit", "message"), REFUSED, ids=[row[0] for row in REFUSED])
def test_what_is_not_supported_is_refused_at_its_place(line, culprit, message):
    with pytest.raises(tl.UnsupportedError, match=message) as caught:
        tl.from_python(define(f"def f(x, n):\n    {line}", TABLE=X), X, 1)
    assert (caught.value.location.line, caught.value.location.column) == (2, 5 + line.index(culprit))
    assert f"{line}\n" in str(caught.value)
