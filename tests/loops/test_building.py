"""Nests can be built from counters, and say what is the same on all their iterations."""

from tensorlab.ir import UNKNOWN, f32
from tensorlab.loops import Buffer, Declare, Store, as_expr, listing
from tensorlab.loops.building import counter, counting, for_each, initialised
from tensorlab.loops.statements import counters_in, elements_in

X, Y = (Buffer(name, f32, (as_expr(8),), "argument") for name in "xy")


def test_counting_puts_the_first_counter_outermost():
    i, j, t = counter("i"), counter("j"), Buffer("t", f32)
    body = counting([(i, 8), (j, i + 1)], [*initialised(t, X[j], UNKNOWN), Store(Y, (i,), t[()], "add")])
    assert listing(body).splitlines() == [
        "for i in range(8):",
        "    for j in range(i + 1):",
        "        t: f32",
        "        t = x[j]",
        "        y[i] += t",
    ]
    assert counters_in(body) == {i.value, j.value}
    assert set(elements_in(body)) == {X[j], t[()], Y[i]}


def test_an_invariant_uses_no_counter_and_nothing_that_the_loop_writes_or_declares():
    i, j, outer, unset = counter("i"), counter("j"), counter("outer"), Buffer("unset", f32)
    (loop,) = counting([(i, 8), (j, 8)], [Declare(unset), Store(Y, (i,), X[j])])
    assert loop.is_invariant(X[outer])
    assert not any(map(loop.is_invariant, [X[i], X[j], Y[0], unset[()]]))


def test_for_each_makes_a_loop_for_each_axis_and_none_for_a_variable():
    copy = for_each(X.shape, lambda at: Store(Y, at, X[at]))
    assert listing([copy]).splitlines() == ["for each in range(8):", "    y[each] = x[each]"]
    assert listing([for_each((), lambda at: Store(Buffer("t", f32), at, X[0]))]) == "t = x[0]"
