import itertools
import random

import pytest

from tensorlab.ir import Value, f32, index
from tensorlab.loops import Buffer, Declare, If, Loop, Store, Var, as_expr
from tensorlab.loops.arithmetic import compare
from tensorlab.loops.polyhedral import Model

i, j, n = (Var(Value(index, name)) for name in "ijn")
A = Buffer("a", f32, (as_expr(99), as_expr(99)), "argument")
WHERE = Buffer("where", index, (as_expr(99),), "argument")


def loop(var, stop, *body, start=0, **more):
    return Loop(var.value, as_expr(start), as_expr(stop), body, **more)


def store(target, value, reduction=None):
    return Store(target.buffer, target.indices, value, reduction)


def pairs_of(relation):
    points = []
    relation.wrap().flatten().foreach_point(points.append)
    return {tuple(point.to_set().dim_max_val(at).to_python() for at in range(4)) for point in points}


@pytest.mark.parametrize("seed", range(12))
def test_dependences_are_those_that_listing_all_accesses_finds(seed):
    rng = random.Random(seed)
    forms = [[rng.choice([0, 1, 1, 2]), rng.choice([0, 1, -1]), rng.randint(0, 2)] for _ in range(4)]
    step, limit = rng.choice([1, 2]), rng.randint(3, 8)

    def element(x, y, first):
        return tuple(x * a + y * b + c for a, b, c in forms[first : first + 2])

    guarded = If(compare("ne", i + j, limit), (store(A[element(i, j, 0)], A[element(i, j, 2)]),))
    found = list(Model((loop(i, 5, loop(j, 6, guarded, start=i, step=as_expr(step))),)).dependences())
    iterations = [(x, y) for x in range(5) for y in range(x, 6, step) if x + y != limit]
    for kind, (source, target) in {
        "write after write": (0, 0),
        "read after write": (0, 2),
        "write after read": (2, 0),
    }.items():
        wanted = {(*a, *b) for a, b in itertools.combinations(iterations, 2) if element(*a, source) == element(*b, target)}
        assert set().union(*(pairs_of(each.relation) for each in found if each.kind == kind)) == wanted


def test_a_stencil_names_two_iterations_that_an_interchange_would_reverse():
    inner = loop(j, n, store(A[i, j], A[i - 1, j + 1]), start=1)
    outer = loop(i, n, inner, start=1)
    dependences = Model((outer,))
    (found,) = dependences.carried_by(outer)
    assert not list(dependences.carried_by(inner))
    assert (found.kind, found.distance(outer), found.distance(inner)) == ("read after write", 1, -1)
    reversed_pair = found.reversed_by([j, i], [j, i])
    assert found.describe(reversed_pair) == (
        "a[i, j] is written at (i=1, j=2), and a[i - 1, j + 1] is then read at (i=2, j=1)"
    )
    assert found.reversed_by([i + j, i], [i + j, i]) is None


def test_indirect_subscripts_collide_unless_promised_not_to_or_fixed_for_the_loop():
    inner = loop(j, 9, store(A[0, WHERE[i] + j], A[1, j], "add"))
    outer = loop(i, 9, inner)
    dependences = Model((outer,))
    assert [each.commutes for each in dependences.carried_by(outer)] == [True]
    assert not list(dependences.carried_by(inner))
    promised = outer.replace(no_deps=(A,))
    assert not list(Model((promised,)).carried_by(promised))


def test_a_local_is_fresh_in_each_iteration_of_the_loops_around_it():
    t = Buffer("t", f32)
    inner = loop(j, 9, store(t[()], A[i, j], "add"))
    outer = loop(i, 9, Declare(t), store(t[()], A[i, 0]), inner, store(A[i, 0], t[()]))
    dependences = Model((outer,))
    assert not list(dependences.carried_by(outer))
    assert [each.buffer for each in dependences.carried_by(inner)] == [t]
