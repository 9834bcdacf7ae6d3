"""Seeded random Python nests over integers, and random steps of a schedule for them."""

import random
from dataclasses import replace

import numpy as np

import tensorlab as tl
from support.python_programs import define
from tensorlab import loops
from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.loops.rewriting import Copier, expand

SIDE = 12
_RANKS = {"a": 2, "b": 2, "v": 1, "x": 2, "t": 2}
_BOUNDS = ["4", "5", "1, 5", "1, 6, 2", "n", "{0} + 1", "{0}, 5", "{0}, {0} + 2"]


def random_source(seed):
    """Imperfect and triangular nests, with guards, scalars, a local array and a bound that is an argument."""
    rng, names = random.Random(seed), iter(f"s{n}" for n in range(100))

    def element(array, counters):
        picks = rng.sample(counters, 2) if len(counters) > 1 and rng.random() < 0.3 else [*counters, *counters][-2:]
        return f"{array}[{', '.join(at + rng.choice(['', '', '', ' + 1']) for at in picks[: _RANKS[array]])}]"

    def value(counters, scalars):
        first = rng.choice(scalars) if scalars and rng.random() < 0.7 else element(rng.choice("abtxxx"), counters)
        return f"{first} * {rng.choice('23')} - {element('x', counters)}"

    def block(counters, scalars):
        lines, scalars = [], list(scalars)
        for _ in range(rng.choice([1, 1, 2, 3]) if counters else rng.choice([1, 2])):
            kind = rng.choice(["for"] * (4 - len(counters)) * (len(counters) < 3) + ["store", "store", "let", "if"])
            if kind == "for" or not counters:
                bounds = rng.choice(["4", *(_BOUNDS if counters else _BOUNDS[:5])]).format(*counters[-1:])
                lines.append(f"for {(counter := 'ijk'[len(counters)])} in range({bounds}):")
                lines += [f"    {line}" for line in block([*counters, counter], scalars)]
            elif kind == "let":
                lines.append(f"{(name := next(names))} = {value(counters, scalars)}")
                scalars.append(name)
            elif kind == "if":
                test = rng.choice([f"{counters[0]} + {counters[-1]} < 4", f"{element('a', counters)} > 0"])
                lines += [f"if {test}:", *(f"    {line}" for line in block(counters, scalars))]
            elif scalars and rng.random() < 0.4:
                lines.append(f"{rng.choice(scalars)} += {value(counters, [])}")
            else:
                target = element(rng.choice("abvt"), counters)
                lines.append(f"{target} {rng.choice(['=', '+='])} {value(counters, scalars)}")
        return [*lines, *(f"{element('b', counters)} += {name}" for name in scalars[-1:] if rng.random() < 0.6)]

    fill = ["t = np.empty((9, 9), np.int64)", "for p in range(9):", "    for q in range(9):"]
    lines = [*fill, "        t[p, q] = x[q, p] + 1", *block([], [])]
    return "def kernel(a, b, v, x, n):\n" + "".join(f"    {line}\n" for line in lines)


def arguments(n):
    rng = np.random.default_rng(n + 1)
    return [*(rng.integers(-9, 9, (SIDE,) * _RANKS[name]) for name in "abvx"), n]


def random_step(rng, schedule):
    """The name of a step, its arguments and its options. Most fit the nest, and some of those are illegal."""
    paths = {label: path for label, path in schedule.draft.paths.items() if path[0].label[0] != "p"}
    label = rng.choice(list(paths or schedule.draft.paths))
    around = [each.label for each in schedule.draft.paths[label] if isinstance(each, loops.Loop)] or ["p"]
    loop, other = rng.choice(around), rng.choice(list(schedule.draft.paths))
    siblings = [each.label for each in schedule.draft.siblings(schedule.draft.statement(label)) if each.label]
    statement = schedule.draft.statement(label)
    array = rng.choice(sorted(map(repr, statement.reads | statement.writes)) or ["a"])
    local = rng.choice(schedule.arrays[4:] or ["t"])
    side, pair, size = rng.choice(["before", "after"]), around[-2:], rng.choice([2, 3, 4])
    maps = [lambda i, j: (i + j, j), lambda i, j: (j, -i), lambda i, j: (i, j - 2 * i + 1), lambda i, j: (2 * i + j, i)]
    neighbour = siblings[min(siblings.index(label) + 1, len(siblings) - 1)]
    steps = [
        ("split", [loop, size], {"shift": rng.choice([0, 0, 1])}),
        ("split", [loop], {"nparts": size}),
        ("tile", pair, {"size": size}),
        *[("reorder", rng.sample(around, len(around)), {})] * 3,
        ("merge", pair, {}),
        ("permute", [pair, rng.choice(maps)], {}),
        ("fission", [loop], {side: label}),
        *[("fuse", [label, neighbour], {})] * 2,
        ("swap", [label, rng.choice(siblings)], {}),
        ("move_to", [label], {side: other}),
        *[(name, [loop], {}) for name in ("blend", "vectorize", "parallelize", "separate_tail", "pad", "as_matmul")],
        ("unroll", [loop], {"immediate": rng.random() < 0.5}),
        ("peel", [around[-1], rng.choice([0, 2, around[0]])], {}),
        *[(name, [rng.choice([loop, label]), array], {}) for name in ("cache", "cache_reduction")],
        ("pack", [around[0], array], {"along": around[-1]}),
        ("set_mem_type", [local, rng.choice(["heap", "stack", "registers"])], {}),
        ("var_split", [local, rng.randrange(2), size], {}),
        ("var_reorder", [local, [1, 0]], {}),
        *[(name, [local, rng.randrange(2)], {}) for name in ("var_merge", "var_squeeze", "var_unsqueeze")],
        ("inline", [local], {}),
    ]
    return rng.choice(steps)


def with_marked_loops_backwards(schedule):
    """The `reference` backend runs marked loops in order. If the marks are right, this program computes the same."""

    def turned(loop):
        if not isinstance(loop, loops.Loop) or not {PARALLEL, VECTORIZE} & set(loop.marks) or loop.step.number != 1:
            return [loop]
        return [loop.replace(body=Copier({loop.var: loop.start + loop.stop - 1 - loop.var}).body(loop.body))]

    nest = schedule.draft.nest
    return schedule.module.with_ops([loops.write(replace(nest, body=expand(nest.body, turned)))])


def assert_runs_as(function, module, args, backend="reference"):
    ours, theirs = ([np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in args] for _ in range(2))
    got, want = tl.run(module, *ours, backend=backend), function(*theirs)
    for actual, expected in zip([*ours, got], [*theirs, want], strict=True):
        if expected is not None:
            np.testing.assert_allclose(actual, expected, rtol=1e-4 * (np.asarray(actual).dtype.kind == "f"), atol=1e-4)


def random_chain(seed, tries):
    """A random function, and a schedule of the random steps that were accepted."""
    rng, function = random.Random(seed), define(random_source(seed))
    schedule = tl.Schedule(tl.from_python(function, *arguments(5)))
    for _ in range(tries):
        if not 0 < len(schedule.draft.paths) < 60:
            break
        name, args, options = random_step(rng, schedule)
        try:
            schedule = getattr(schedule, name)(*args, **options)
        except tl.ScheduleError:
            continue
    return function, schedule
