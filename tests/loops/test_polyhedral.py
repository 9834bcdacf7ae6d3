import itertools
import operator
import pickle
import random
from collections import defaultdict
from typing import NamedTuple

import pytest

from tensorlab.ir import Value, f32, index
from tensorlab.loops import Buffer, Declare, If, Load, Loop, Store, Sum, Var, While, as_expr
from tensorlab.loops.arithmetic import apply, compare, floordiv, maximum, minimum
from tensorlab.loops.polyhedral import Model, is_ordered
from tensorlab.loops.polyhedral.model import union
from tensorlab.loops.polyhedral.nearest import nearest_dependences
from tensorlab.loops.polyhedral.sets import coordinates, isl

i, j, n = (Var(Value(index, name)) for name in "ijn")
A = Buffer("a", f32, (as_expr(99), as_expr(99)), "argument")
WHERE = Buffer("where", index, (as_expr(99),), "argument")


def loop(var, stop, *body, start=0, **more):
    return Loop(var.value, as_expr(start), as_expr(stop), body, **more)


def store(target, value, reduction=None):
    return Store(target.buffer, target.indices, value, reduction)


def random_nest(seed, uses_data=False):
    """Imperfect nests over integers, with strides, guards and locals. Data may steer them, and change meanwhile."""
    rng = random.Random(seed)
    shared = [Buffer(name, index, (as_expr(99),) * rank, "argument") for name, rank in (("a", 2), ("v", 1))]

    def subscript(counters):
        x, y = rng.choice(counters), rng.choice(counters)
        affine = [x, x, x + 1, x + y, 2 * x - y, n - x, floordiv(x + y, 2), minimum(x, 2), as_expr(1)]
        return rng.choice([WHERE[x], WHERE[x] + y, WHERE[0] + y] if uses_data and rng.random() < 0.4 else affine)

    def element(counters, buffers):
        buffer = rng.choice(buffers)
        return buffer[[subscript(counters) for _ in buffer.shape]]

    def condition(counters):
        tests = [compare(rng.choice(["ne", "sle", "sgt", "eq"]), subscript(counters), as_expr(k)) for k in (1, 2)]
        return rng.choice([tests[0], apply("arith.andi", *tests), apply("arith.ori", *tests)])

    def block(counters, buffers, depth):
        body = []
        for _ in range(rng.randint(1, 3)):
            kind = rng.choice(["for"] * 2 * depth + ["if"] * bool(depth) + ["store", "store", "local", "other"])
            if kind == "for" or not counters:
                var, outer = Var(Value(index, f"i{len(counters)}")), subscript(counters or [n])
                start, stop = rng.choice([(0, n), (1, 4), (maximum(outer, 0), n), (0, minimum(outer + 1, 3))])
                inner = block([*counters, var], buffers, depth - 1)
                body.append(loop(var, stop, *inner, start=start, step=as_expr(rng.choice([1, 1, 2]))))
            elif kind == "if":
                body.append(If(condition(counters), *(block(counters, buffers, depth - 1) for _ in range(2))))
            elif kind == "local":
                buffers = [*buffers, Buffer("t", index, rng.choice([(), (as_expr(99),)]))]
                body.append(Declare(buffers[-1]))
            elif kind == "other" and uses_data and depth:
                count = Buffer("count", index)
                inner = store(count[()], as_expr(1), "add"), *block(counters, buffers, depth - 1)
                twice = While((), compare("slt", count[()], as_expr(2)), inner)
                body += Declare(count), store(count[()], as_expr(0)), twice
            elif kind == "other" and uses_data:
                body.append(store(WHERE[rng.choice([0, *counters])], rng.choice(counters)))
            else:
                body.append(store(element(counters, buffers), element(counters, buffers), rng.choice([None, "add"])))
        return tuple(body)

    return block([], shared, 3)


OPERATIONS = {"minsi": min, "maxsi": max, "floordivsi": operator.floordiv, "andi": operator.and_, "ori": operator.or_}
OPERATIONS |= {"eq": operator.eq, "ne": operator.ne, "slt": operator.lt, "sle": operator.le, "sgt": operator.gt}


class Event(NamedTuple):
    statement: str
    iteration: tuple[int, ...]
    element: tuple
    writes: bool


def events_of(body, size):
    """Runs a nest, and lists its accesses."""
    events, memory, copies, fresh = [], {}, {}, itertools.count()

    def touch(place, iteration, buffer, indices, writes):
        element = buffer, copies.get(buffer), *indices
        events.append(Event("_".join(["S", *map(str, place)]), iteration, element, writes))
        return element

    def value(expr, place, iteration, values):
        parts = [value(part, place, iteration, values) for part in expr.parts]
        if isinstance(expr, Load):
            return memory.get(touch(place, iteration, expr.buffer, parts, False), sum(parts) % 3)
        if isinstance(expr, Sum):
            return expr.constant + sum(part * scale for part, (_, scale) in zip(parts, expr.terms, strict=True))
        if isinstance(expr, Var):
            return values[expr]
        return OPERATIONS[expr.attr("predicate") if expr.name == "arith.cmpi" else expr.name[6:]](*parts)

    def run(body, position, iteration, values):
        for at, statement in enumerate(body):
            place = (*position, at)
            own = [] if isinstance(statement, While) else statement.expressions
            numbers = [value(each, place, iteration, values) for each in own]
            match statement:
                case Declare(buffer):
                    copies[buffer] = next(fresh)
                case Store(buffer, _, _, reduction):
                    element = touch(place, iteration, buffer, numbers[:-1], True)
                    memory[element] = numbers[-1] + (memory.get(element, 0) if reduction else 0)
                case If():
                    side = 0 if numbers[0] else 1
                    run(statement.bodies[side], (*place, side), iteration, values)
                case Loop():
                    for k in range(*numbers):
                        run(statement.body, (*place, 0), (*iteration, k), {**values, statement.var: k})
                case While():
                    for k in itertools.count():
                        if not value(statement.condition, (*place, 0, 0), (*iteration, k), values):
                            break
                        run(statement.body, (*place, 1), (*iteration, k), values)

    run(body, (), (), {n: size})
    return events


def conflicts_in(events):
    """For each pair of statements and each kind of dependence, the pairs of iterations."""
    by_element, found = defaultdict(list), defaultdict(set)
    for event in events:
        by_element[event.element].append(event)
    for a, b in (pair for each in by_element.values() for pair in itertools.combinations(each, 2)):
        if (a.writes or b.writes) and a[:2] != b[:2]:
            found[a.statement, b.statement, a.element[0], a.writes, b.writes].add((*a.iteration, *b.iteration))
    return found


def key_of(each):
    return each.source.site.name, each.target.site.name, each.buffer, each.source.writes, each.target.writes


def with_size(relation, model, size):
    """With a number for `n`, and any for the other parameters."""
    for parameter, name in model.parameters.names.items():
        if parameter.term is n:
            relation = relation.intersect_params(isl.Set(f"[{name}] -> {{ : {name} = {size} }}"))
    return relation.project_out_all_params()


def points_of(relation):
    points = []
    relation.wrap().flatten().foreach_point(points.append)
    return set(map(coordinates, points))


@pytest.mark.parametrize("seed", range(20))
def test_the_dependences_of_an_affine_nest_are_those_that_running_it_finds(seed):
    body, size = random_nest(seed), 2 + seed % 3
    model, found = Model(body), defaultdict(set)
    for each in model.dependences():
        for pair in points_of(with_size(each.relation, model, size)):
            found[key_of(each)].add(pair)
            source, target = pair[: len(each.source.site.loops)], pair[len(each.source.site.loops) :]
            assert source[: each.level] == target[: each.level]
            assert not each.carrier or source[each.level] < target[each.level]
    assert found == conflicts_in(events_of(body, size))


@pytest.mark.parametrize("seed", range(20))
def test_no_dependence_is_missed_in_a_nest_that_its_own_data_steer(seed):
    body = random_nest(seed, uses_data=True)
    model, found = Model(body), defaultdict(list)
    for each in model.dependences():
        found[key_of(each)].append(with_size(each.relation, model, 3).wrap().flatten())

    def has(pairs, pair):
        for axis, number in enumerate(pair):
            pairs = pairs.fix_val(isl.dim_type.set, axis, number)
        return not pairs.is_empty()

    for key, pairs in conflicts_in(events_of(body, 3)).items():
        for pair in sorted(pairs)[:: 1 + len(pairs) // 8]:
            assert any(has(each, pair) for each in found[key]), (key, pair)


@pytest.mark.parametrize("seed", range(20))
def test_the_schedule_tree_gives_the_order_of_execution(seed):
    model, maps, timed = Model(body := random_nest(seed)), [], []
    with_size(model.schedule.get_map().intersect_domain(model.schedule.get_domain()), model, 3).foreach_map(maps.append)
    for each in maps:
        name, rank = each.get_tuple_name(isl.dim_type.in_), each.dim(isl.dim_type.in_)
        timed += [(point[rank:], (name, point[:rank])) for point in points_of(each)]
    assert len({time for time, _ in timed}) == len(timed)
    assert [instance for _, instance in sorted(timed)] == list(dict.fromkeys(x[:2] for x in events_of(body, 3)))


@pytest.mark.parametrize("seed", range(10))
def test_the_dependences_follow_from_the_schedule_and_the_access_relations(seed):
    model = Model(random_nest(seed))
    reads, writes, times = (with_size(x, model, 3) for x in (model.reads, model.writes, model.schedule.get_map()))
    conflicts = writes.apply_range(reads.union(writes).reverse()).union(reads.apply_range(writes.reverse()))
    found = with_size(union(each.relation for each in model.dependences()), model, 3)
    assert found.is_equal(conflicts.intersect(times.lex_lt_union_map(times)))


def chain_of(count, rng=None):
    """Nests in a time loop, which overwrite rows of one array."""
    pick = rng.randrange if rng else lambda _: 0
    nests = [loop(j, 3 + pick(2), store(A[(at + pick(2)) % 2, j], A[(at + 1) % 2, j + pick(2)])) for at in range(count)]
    return (loop(i, 2, *nests),)


@pytest.mark.parametrize("seed", range(10))
def test_the_dependences_that_a_report_leaves_out_follow_from_the_others(seed):
    model = Model(chain_of(6, random.Random(seed)))
    everything, nearest = (
        union(x.relation for x in each) for each in (model.dependences(), nearest_dependences(model))
    )
    assert nearest.is_subset(everything) and not nearest.is_equal(everything)
    implied = nearest
    for _ in range(4):
        implied = implied.union(implied.apply_range(implied)).coalesce()
    assert everything.is_subset(implied)


def test_a_chain_of_nests_has_dependences_in_proportion_to_its_length():
    small, medium, large = (len(list(nearest_dependences(Model(chain_of(count))))) for count in (10, 20, 30))
    assert large - medium == medium - small


def test_isl_finds_a_skewed_schedule_for_the_model_of_a_stencil():
    model = Model((loop(i, n, loop(j, n, store(A[i, j], apply("arith.addf", A[i - 1, j + 1], A[i, j - 1])))),))
    validity = union(each.relation for each in model.dependences(where=is_ordered))
    constraints = isl.ScheduleConstraints.on_domain(model.schedule.get_domain()).set_validity(validity)
    band = constraints.compute_schedule().get_root().child(0)
    assert band.band_n_member() == 2 and band.band_get_permutable()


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


def test_a_loaded_bound_is_one_number_only_within_a_loop_that_does_not_write_it():
    inner = loop(j, WHERE[0], store(A[0, j], A[0, j + WHERE[0]]))
    outer = loop(i, 9, store(WHERE[0], i), inner)
    model = Model((outer,))
    assert not list(model.carried_by(inner))
    assert "read after write" in {each.kind for each in model.carried_by(outer) if each.buffer is A}


def test_a_reversal_names_a_dependence_between_two_loops_unless_the_second_is_delayed():
    first, second = loop(i, n, store(A[0, i], A[1, i])), loop(j, n, store(A[2, j], A[0, j + 1]))
    model = Model((first, second))
    found, pair = model.reversal({first: [i]}, {second: [j]}, [None])
    assert (found.kind, pair) == ("read after write", ((1,), (0,)))
    assert model.reversal({first: [i]}, {second: [j + 1]}, [None]) is None


def test_a_model_that_is_half_worked_out_keeps_its_parameters_through_pickling():
    model = Model((loop(i, n, store(A[0, i], A[0, i + n])),))
    model.relation(model.accesses[0])
    assert not list(pickle.loads(pickle.dumps(model)).dependences())
