"""Affine expressions, maps and sets: against plain Python, and against MLIR's simplifier."""

import pickle
import random
import re

import numpy as np
import pytest
from support import mlir_opt

import tensorlab as tl
from tensorlab.ir.affine import Dim, Symbol, total
from tensorlab.ir.affine_maps import AffineMap, IntegerSet

i, j, n = Dim(0), Dim(1), Symbol(0)


def read(text):
    return tl.parse(f'"a.b"() {{it = {text}}} : () -> ()').ops[0].attrs["it"]


def read_expr(text):
    return read(f"affine_map<(i, j)[n] -> ({text})>").results[0]


def random_text(rng, depth):
    """An expression in MLIR's syntax, and the same in Python's."""
    if not depth:
        return (rng.choice(["i", "j", "n", str(rng.randint(-8, 8))]),) * 2
    operator = rng.choice(["+", "+", "-", "*", "floordiv", "ceildiv", "mod"])
    a, x = random_text(rng, depth - 1)
    b, y = random_text(rng, rng.randrange(depth)) if operator in "+-" else (rng.choice("12448n"),) * 2
    python = {"floordiv": f"{x} // {y}", "ceildiv": f"-(-{x} // {y})", "mod": f"{x} % {y}"}
    return f"({a} {operator} {b})", f"({python.get(operator, f'{x} {operator} {y}')})"


def random_texts(count):
    rng = random.Random(0)
    return [random_text(rng, rng.randint(1, 5)) for _ in range(count)]


def test_simplifying_keeps_the_value_and_printing_keeps_the_tree():
    grid = dict(zip("ijn", np.meshgrid(range(-9, 9), range(-4, 5), range(1, 5)), strict=True))
    for text, python in random_texts(600):
        expr = read_expr(text)
        assert np.all(expr.evaluate([grid["i"], grid["j"]], [grid["n"]]) == eval(python, {}, grid)), text
        function = AffineMap(2, 1, (expr,))
        assert read(str(function)) is function, text


@pytest.mark.tool
def test_expressions_simplify_as_they_do_in_mlir():
    texts = [text for text, _ in random_texts(2000)]
    once = mlir_opt("\n".join(f'"a.b"() {{it = affine_map<(i, j)[n] -> ({text})>}} : () -> ()' for text in texts))
    printed, again = (re.findall(r"it = (.*)}", output) for output in (once, mlir_opt(once)))
    # MLIR prints `a + (b + c)` without its brackets, and so may simplify its own print further.
    stable = [(text, first) for text, first, second in zip(texts, printed, again, strict=True) if first == second]
    assert len(stable) > 1800
    assert [(text, str(AffineMap(2, 1, (read_expr(text),)))) for text, _ in stable] == stable


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (2 + j + n + i, "d1 + s0 + d0 + 2"),
        (i * 2 + 3 * i, "d0 * 5"),
        (3 - i, "-d0 + 3"),
        (i - 2 * (j + n), "d0 - (d1 + s0) * 2"),
        (i - i // 4 * 4, "d0 mod 4"),
        (i - i // n * n, "d0 mod s0"),
        ((i * 4 + j) // 2, "d0 * 2 + d1 floordiv 2"),
        ((i * 4 + j) % 8 % 2, "d1 mod 2"),
        ((1 - n + j * 2) % 2, "(-s0 + 1) mod 2"),
        ((-i).ceildiv(3), "(-d0) ceildiv 3"),
        (i // 0, "d0 floordiv 0"),
    ],
)
def test_operators_simplify(expr, text):
    assert str(expr) == text


def test_the_linear_form_gathers_terms():
    assert (3 * (i + 2 * n - 1) + j - i - j).linear() == ({i: 2, n: 6}, -3)
    assert (i * n).linear() is None
    assert (i + j // 2).linear() is None


def test_substitution_simplifies():
    assert (i // n + j).substitute([j * 8, 1], [4]) is j * 2 + 1


def test_maps_and_sets_are_interned_attributes():
    function = read("affine_map<(a, b)[c] -> (b + c, 7)>")
    assert function is AffineMap(2, 1, (j + n, 7)) is pickle.loads(pickle.dumps(function))
    assert function.evaluate(1, 2, 3) == (5, 7)
    assert AffineMap.identity(2).is_identity
    assert not AffineMap(2, 0, (j, i)).is_identity
    assert not AffineMap(2, 0, (i,)).is_identity
    assert read("affine_set<(a)[c] : (a <= c, a == 3)>") is IntegerSet(1, 1, (n - i, i - 3), (False, True))
    assert str(read("affine_set<() : ()>")) == "affine_set<() : (0 == 0)>"
    with pytest.raises(tl.Error, match="there is no d1 among 1 dimension"):
        AffineMap(1, 0, (j,))


def test_a_long_sum_needs_no_deep_stack():
    expr = total([i * 2, j * 2] * 3000)
    assert read_expr(expr.spell(lambda variable: "ij"[variable.position])) is expr
    assert pickle.loads(pickle.dumps(expr)) is expr
    assert (expr // 2).linear() == ({i: 3000, j: 3000}, 0)
    assert expr.substitute([1, 2]).number == expr.evaluate([1, 2]) == 18000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("i * j", "not affine: one side of '\\*'"),
        ("n mod i", "not affine: the right side of 'mod'"),
        ("k", "'k' is not a dimension or a symbol"),
        ("i +", "expected an affine expression"),
        ("9223372036854775807 + 1", "fit in 64 bits"),
        pytest.param("(" * 5000 + "i" + ")" * 5000, "nested more than", id="brackets"),
        pytest.param("i" + " floordiv 2" * 5000, "nested more than", id="divisions"),
    ],
)
def test_bad_expressions_are_refused_at_their_place(text, message):
    with pytest.raises(tl.Error, match=message) as caught:
        read_expr(text)
    assert caught.value.location.line == 1
