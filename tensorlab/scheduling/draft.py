"""A nest in the middle of a schedule, whose loops, statements and arrays are found by name."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import SupportsIndex

from tensorlab.dialects.loop.dialect import LABEL, PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import ScheduleError, Value, index, suggestion
from tensorlab.loops import Body, Buffer, Declare, Effect, Facts, Loop, Nest, Statement, listing, walk
from tensorlab.loops.polyhedral import Model
from tensorlab.loops.rewriting import Copier, expand, with_bodies
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import reads_of, writes_of

_MARKS = {PARALLEL: "parallel", VECTORIZE: "vectorized", UNROLL: "unrolled"}


class _Paths(Mapping[str, Body]):
    """For each label: the statements around, from the outermost, and last the one that has it. Found when asked for."""

    def __init__(self, body: Body, statements: Mapping[str, Statement]) -> None:
        self._body, self._statements = body, statements
        self._found: dict[str, Body] = {}

    def __getitem__(self, label: str) -> Body:
        if label not in self._found:
            wanted, path, choices = self._statements[label], [], self._body
            while wanted not in choices:
                path.append(next(each for each in choices if wanted in each.inner))
                choices = sum(path[-1].bodies, ())
            self._found[label] = (*path, wanted)
        return self._found[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._statements)

    def __len__(self) -> int:
        return len(self._statements)


@dataclass(frozen=True, eq=False)
class Draft:
    """Every statement but a declaration has a label of its own."""

    nest: Nest
    checks: Body = ()
    """Assertions that run before the nest. No step needs to know about them."""

    @classmethod
    def of(cls, nest: Nest) -> Draft:
        def named(statement: Statement) -> Body:
            if not isinstance(statement, Loop) or LABEL not in statement.marks:
                return (statement,)
            return (statement.replace(label=str(getattr(statement.marks[LABEL], "string", "")) or None),)

        body = unshadowed(_labelled(expand(nest.body, named), ()), frozenset())
        return cls(replace(nest, body=_labelled(simplify(body), ())))

    @cached_property
    def model(self) -> Model:
        return Model(self.nest.body)

    @cached_property
    def statements(self) -> dict[str, Statement]:
        """By label, in program order."""
        return {each.label: each for each in walk(self.nest.body) if each.label}

    @cached_property
    def paths(self) -> Mapping[str, Body]:
        return _Paths(self.nest.body, self.statements)

    @cached_property
    def loops(self) -> dict[str, Loop]:
        return {label: each for label, each in self.statements.items() if isinstance(each, Loop)}

    @cached_property
    def arrays(self) -> dict[str, Buffer]:
        body = self.nest.body
        declared = [each.buffer for each in walk(body) if isinstance(each, Declare)]
        accessed = self.model.touching({each for each in reads_of(body) | writes_of(body) if each.home == "global"})
        arrays: dict[str, Buffer] = {}
        counts: Counter[str] = Counter()
        for buffer in dict.fromkeys([*self.nest.arguments, *declared, *(access.buffer for access in accessed)]):
            if isinstance(buffer, Buffer):
                counts[name := repr(buffer)] += 1
                arrays[name if counts[name] == 1 else f"{name}#{counts[name]}"] = buffer
        return arrays

    # Finding.

    def statement(self, label: object) -> Statement:
        return self.statements[self._known(label, self.statements, "loop or statement")]

    def loop(self, label: object) -> Loop:
        return self.loops[self._known(label, self.loops, "loop")]

    def array(self, name: object) -> Buffer:
        return self.arrays[self._known(name, self.arrays, "array")]

    def _known(self, name: object, known: Collection[str], noun: str) -> str:
        if (plain := name.removeprefix("%") if isinstance(name, str) else "") in known:
            return plain
        names = list(known)
        kinds: dict[str, Container[str]] = {"a loop": self.loops, "a statement": self.paths, "an array": self.arrays}
        hint = next((f" That is {kind}." for kind in kinds if plain in kinds[kind]), suggestion(str(name), names))
        offer = f" There are: {', '.join(names[:30])}{', ...' * (len(names) > 30)}." if names else " There are none."
        raise ScheduleError(f"no {noun} is called {name!r}.{hint}{offer}")

    def halves(self, before: Draft) -> tuple[str, str]:
        """The labels of the outer and the inner loop that a split has just made."""
        new = [label for label in self.loops if label not in before.loops]
        if len(new) != 2:
            raise ScheduleError("the loop never runs.")
        return new[0], new[1]

    def around(self, statement: Statement) -> Body:
        return self.paths[label_of(statement)][:-1]

    def siblings(self, statement: Statement) -> Body:
        """The body that it is in."""
        around = self.around(statement)
        return next(body for body in around[-1].bodies if statement in body) if around else self.nest.body

    def facts(self, statement: Statement) -> Facts:
        """What holds just before it."""
        facts, path = Facts(), self.paths[label_of(statement)]
        for outer, inner in zip((None, *path), path, strict=False):
            body = self.siblings(inner)
            facts = facts.in_bodies(outer)[outer.bodies.index(body)] if outer else facts
            for earlier in body[: body.index(inner)]:
                facts = facts.after(earlier) if facts.reads or isinstance(earlier, Effect) else facts
        return facts

    # Changing.

    def replaced(self, old: Statement, new: Iterable[Statement], simplified: bool = False) -> Draft:
        """With some statements in place of one. If `simplified`, what their bounds and guards decide is decided."""
        body, new = self.siblings(old), simplify(tuple(new), self.facts(old)) if simplified else new
        return self.with_siblings(old, (*body[: body.index(old)], *new, *body[body.index(old) + 1 :]))

    def with_siblings(self, member: Statement, new: Sequence[Statement]) -> Draft:
        """With another body in place of the one that a statement is in."""
        old, around = self.siblings(member), self.around(member)
        if not around:
            return self.with_body(new)
        parent = around[-1]
        changed = with_bodies(parent, lambda body: new if body is old else body)
        has_lapsed = parent.has_trait("contraction") and changed.writes != parent.writes
        return self.replaced(parent, new if has_lapsed else [changed])

    def with_body(self, body: Sequence[Statement]) -> Draft:
        return self.with_nest(replace(self.nest, body=tuple(body)))

    def with_nest(self, nest: Nest) -> Draft:
        return Draft(replace(nest, body=_labelled(nest.body, set(self.statements.values()))), self.checks)

    def outline(self) -> str:
        """The nest as Python, with the labels and the marks in the margin."""

        def note(statement: Statement) -> str:
            marks = statement.marks if isinstance(statement, Loop) else {}
            return " ".join([statement.label or "", *(f"({word})" for mark, word in _MARKS.items() if mark in marks)])

        return listing(self.nest.body, note)


def label_of(statement: Statement) -> str:
    assert statement.label
    return statement.label


def unmarked(loop: Loop, *marks: str) -> Loop:
    return loop.replace(marks={name: attr for name, attr in loop.marks.items() if name not in marks})


def derived(loop: Loop, suffix: str) -> Loop:
    """A loop like this one, with a new variable, and named after it. Its body still uses the old variable."""
    name = label_of(loop) if LABEL in loop.marks else loop.variable.name or "loop"
    variable = Value(index, f"{name}_{suffix}" if suffix else name)
    return unmarked(loop, LABEL).replace(variable=variable, label=f"{loop.label}_{suffix}" if suffix else None)


def copied(body: Iterable[Statement], copier: Copier | None = None) -> Body:
    """A copy that can stand beside the original: it has its own loop variables and locals, and will get new labels."""
    return expand((copier or Copier(fresh=True)).body(body), lambda statement: [statement.replace(label=None)])


def unused(name: str, taken: Container[str]) -> str:
    return name if name not in taken else next(new for n in count(2) if (new := f"{name}#{n}") not in taken)


def whole_number(value: object, what: str, least: int = 1, most: int = 1 << 30) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or not least <= operator.index(value) <= most:
        raise ScheduleError(f"{what} must be an integer from {least} to {most:,}, not {value!r}.")
    return operator.index(value)


def unshadowed(body: Body, names: frozenset[str | None]) -> Body:
    """Renames each loop variable that is named as one around it is, so that a subscript can be read."""

    def visit(statement: Statement) -> Statement:
        if not isinstance(statement, Loop):
            return with_bodies(statement, lambda inner: unshadowed(inner, names))
        loop = statement
        if loop.variable.name in names or not loop.variable.name:
            loop = loop.replace(variable=Value(index, re.sub(r"\W", "_", label_of(loop))))
            loop = loop.replace(body=Copier({statement.var: loop.var}).body(loop.body))
        return loop.replace(body=unshadowed(loop.body, names | {loop.variable.name}))

    return tuple(map(visit, body))


def _labelled(body: Body, settled: Container[Statement]) -> Body:
    """Gives each statement a label of its own. One that is `settled` keeps the label that it has."""
    named = [(each.label, each) for each in walk(body) if each.label]
    owners = {label: each for label, each in named if each in settled}
    for label, statement in [pair for pair in named if pair[1] not in settled]:
        owners.setdefault(label, statement)
    numbered = (label for n in count(1) if (label := f"S{n}") not in owners)

    def visit(statement: Statement) -> Statement:
        if statement in settled or isinstance(statement, Declare):
            return statement
        label = statement.label
        if label is None or owners.get(label) is not statement:
            name = label or statement.variable.name or "loop" if isinstance(statement, Loop) else next(numbered)
            label = unused(name, owners)
            owners[label] = statement
        return with_bodies(statement, lambda inner: map(visit, inner)).replace(label=label)

    return tuple(map(visit, body))
