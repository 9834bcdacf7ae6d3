"""What `Facts` says of random indices is true of their values in 64-bit arithmetic, also at its ends."""

import operator
import random
from collections import Counter

import pytest
from support.wrapping_programs import EXTREMES, FACTORS

from tensorlab.ir import Value, i8, index
from tensorlab.loops import Buffer, Facts, Loop, Size, Sum, Var, Wrapped, as_expr
from tensorlab.loops.arithmetic import apply, choice, compare, floordiv, maximum, minimum
from tensorlab.loops.bounds import extreme
from tensorlab.loops.exactness import exact
from tensorlab.loops.simplifying import simplify_expr

I, J, A, B = (Var(Value(index, name)) for name in "ijab")  # noqa: E741
BYTE, SIZE = Var(Value(i8, "byte")), Size(Value(index), 0)

MEANINGS = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.remsi": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "arith.index_cast": lambda a: a,
    "arith.index_castui": lambda a: a % 256,
    "loop.wrap": lambda at, size: at + size if at < 0 else at,
}
TESTS = {
    **{name: getattr(operator, name.lstrip("s")) for name in ("slt", "sle", "sgt", "sge", "eq", "ne")},
    "ult": lambda a, b: a % 2**64 < b % 2**64,
}


def fixed(number):
    return as_expr(number), lambda point: number


def op(name, *operands):
    """An index, and what computes it without looking at its normal form."""
    expr = apply(name, *(expr for expr, _ in operands), type=index)
    return expr, lambda point: index.wrap(MEANINGS[name](*(value(point) for _, value in operands)))


def leaf(var):
    return var, lambda point: point[var]


def random_index(rng, variables, depth):
    if not depth or rng.random() < 0.15:
        cast = op(rng.choice(["arith.index_cast", "arith.index_castui"]), leaf(BYTE))
        number = rng.choice(EXTREMES) if rng.random() < 0.2 else rng.randint(-3, 9)
        return rng.choice([*map(leaf, variables), *map(leaf, variables), cast, fixed(number), fixed(number)])
    a, b = (random_index(rng, variables, depth - 1) for _ in range(2))
    match rng.randrange(10):
        case 0:
            return op("arith.muli", a, fixed(rng.choice(FACTORS)))
        case 1 | 2:
            name = rng.choice(["arith.floordivsi", "arith.ceildivsi", "arith.remsi"])
            return op(name, a, fixed(rng.choice([2, 3, 4, -2, -3, 2**62])))
        case 3:
            test, holds = random_condition(rng, variables, depth - 1)
            make = choice if rng.random() < 0.5 else lambda *parts: apply("arith.select", *parts)
            return make(test, a[0], b[0]), lambda point: (a if holds(point) else b)[1](point)
        case 4:
            return op("loop.wrap", a, leaf(SIZE))
    return op(f"arith.{rng.choice(['addi', 'addi', 'subi', 'subi', 'muli', 'minsi', 'maxsi'])}", a, b)


def random_condition(rng, variables, depth):
    name, (a, first), (b, second) = rng.choice(list(TESTS)), *(random_index(rng, variables, depth) for _ in range(2))
    return compare(name, a, b), lambda point: TESTS[name](first(point), second(point))


def evaluate(expr, point):
    """A sum that is not `Wrapped` is computed in unbounded integers, as the analyses take it."""
    if expr in point:
        return point[expr]
    parts = [evaluate(part, point) for part in expr.parts]
    if isinstance(expr, Sum):
        number = expr.constant + sum(part * scale for part, (_, scale) in zip(parts, expr.terms, strict=True))
        return index.wrap(number) if isinstance(expr, Wrapped) else number
    if len(parts) == 3:
        return parts[1] if parts[0] else parts[2]
    if expr.name == "arith.cmpi":
        return TESTS[expr.attr("predicate")](*parts)
    number = MEANINGS[expr.name](*parts)
    return index.wrap(number) if expr.name == "arith.muli" else number


def random_nest(rng):
    """Two loops, what holds inside them, and the first few points there for some arguments."""
    facts, loops, points = Facts(), [], []
    for _ in range(12):
        a, b = (rng.choice(EXTREMES) if rng.random() < 0.4 else rng.randint(-4, 8) for _ in range(2))
        points.append({A: a, B: b, BYTE: rng.choice([-128, -1, 0, 3, 127]), SIZE: rng.choice([0, 1, 5, 2**40])})
    for var, variables in (I, [A, B, SIZE]), (J, [I, I, A, SIZE]):
        start, first = random_index(rng, variables, 1) if rng.random() < 0.5 else fixed(0)
        stop, end = random_index(rng, variables, 1)
        step = rng.choice([1, 1, 3])
        loops.append(Loop(var.value, exact(start, facts), exact(stop, facts), (), as_expr(step)))
        facts = facts.inside(loops[-1])
        points = [{**point, var: at} for point in points for at in range(first(point), end(point), step)[:4]]
    return loops, facts, points


def check_answers(seed):
    """Counts the answers that say something."""
    rng, variables, counts = random.Random(seed), [I, I, J, J, A, B, SIZE], Counter()
    loops, facts, points = random_nest(rng)
    (guard, holds), outcome = random_condition(rng, variables, 1), rng.random() < 0.7
    facts = facts.given(exact(guard, facts), outcome)
    points = [point for point in points if holds(point) == outcome]
    for _ in range(6 if points else 0):
        expr, value = random_index(rng, variables, rng.choice([1, 2, 3]))
        expr, values = exact(expr, facts), list(map(value, points))
        assert [evaluate(expr, point) for point in points] == values, expr
        low, high = facts.interval(expr)
        assert low <= min(values) and max(values) <= high, expr
        counts["interval"] += high - low < 2**63
        if facts.proves(expr):
            counts["proves"] += 1
            assert min(values) >= 0, expr
        for sign, by_cases in (1, False), (-1, False), (1, True), (-1, True):
            if bound := extreme(expr, loops, sign, by_cases=by_cases):
                counts["extreme"] += bound is not expr
                assert bound.values.isdisjoint([I.value, J.value])
                assert all((evaluate(bound, point) - value(point)) * sign >= 0 for point in points), (expr, bound)
        test, is_true = random_condition(rng, variables, rng.choice([0, 1, 2]))
        if (decision := facts.decides(exact(test, facts))) is not None:
            counts["decides"] += 1
            assert all(is_true(point) == decision for point in points), test
    return counts


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_answers_about_random_indices_are_true(first):
    counts = sum(map(check_answers, range(first, first + 40)), Counter())
    assert all(counts[kind] >= 10 for kind in ("interval", "proves", "extreme", "decides")), counts


def loop(var, start, stop):
    return Loop(var.value, as_expr(start), as_expr(stop), ())


def test_an_extreme_is_in_terms_of_what_the_loops_leave_fixed():
    triangle = [loop(I, 0, SIZE), loop(J, I, I + 3)]
    assert extreme(J - I, triangle, 1) is as_expr(2)
    assert extreme(floordiv(J, 4), triangle, 1) is floordiv(SIZE + 1, 4)
    assert extreme(A - 2 * J, triangle[1:], -1) is A - 2 * I - 4


def test_by_cases_terms_cancel_and_one_side_of_a_minimum_may_be_unbounded():
    rows, counts = [loop(I, 0, 100)], Buffer("counts", index, (as_expr(100),))
    band, ragged = minimum(I + 3, 100) - maximum(I - 3, 0), minimum(counts[I], 8)
    assert [extreme(each, rows, 1) for each in (band, ragged)] == [as_expr(100), None]
    assert [extreme(each, rows, 1, by_cases=True) for each in (band, ragged)] == [as_expr(6), as_expr(8)]
    assert extreme(ragged, rows, -1, by_cases=True) is None


def test_an_unsigned_comparison_with_a_size_gives_both_bounds():
    assert Facts().given(compare("ult", A, SIZE)).is_within(A, SIZE)
    assert not Facts().given(compare("ult", A, B)).proves(A)


def test_a_condition_is_forgotten_when_what_it_reads_is_written():
    count = Buffer("count", index)
    facts = Facts().given(compare("eq", count[()], 0), holds=False)
    assert facts.implies(compare("ne", count[()], 0))
    assert not facts.despite(frozenset([count])).implies(compare("ne", count[()], 0))


def test_a_sum_that_is_only_declared_exact_may_wrap():
    facts = Facts().inside(loop(I, 0, 8))
    assert facts.never_wraps(4 * I + 1) and not facts.never_wraps(compare("slt", A + I, 8))


def test_a_small_negative_number_is_its_own_remainder():
    facts = Facts().given(compare("sge", SIZE, 4))
    remainders = [simplify_expr(apply("arith.remsi", as_expr(n), SIZE), facts).number for n in (-4, -3, 3, 4)]
    assert remainders == [None, -3, 3, None]
