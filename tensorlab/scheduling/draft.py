"""A nest in the middle of a schedule, whose loops, statements and arrays are found by name."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain, filterfalse
from typing import SupportsIndex, TypeVar

from tensorlab.dialects.loop.dialect import LABEL, PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import ScheduleError, Value, index, suggestion
from tensorlab.ir.names import unused_names
from tensorlab.loops import Body, Buffer, Declare, Effect, Facts, Loop, Nest, Statement, listing, walk
from tensorlab.loops.polyhedral import Model
from tensorlab.loops.rewriting import Copier, expand, with_bodies
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import loops_in, reads_of, writes_of

Found = TypeVar("Found")

_MARKS = {PARALLEL: "parallel", VECTORIZE: "vectorized", UNROLL: "unrolled"}


class _ByLabel(Mapping[str, Found]):
    """Something for some of a draft's labels, in program order. Looking one up does not go through the nest."""

    def __init__(self, draft: Draft, find: Callable[[Statement], Found | None]) -> None:
        self._body, self._statements, self._find = draft.nest.body, draft.statements, find

    def __getitem__(self, label: str) -> Found:
        if (found := self._find(self._statements[label])) is None:
            raise KeyError(label)
        return found

    def __iter__(self) -> Iterator[str]:
        return (each.label for each in walk(self._body) if each.label and self._find(each))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __reversed__(self) -> Iterator[str]:
        return reversed([*iter(self)])


@dataclass(frozen=True, eq=False)
class Draft:
    """Every statement but a declaration has a label of its own."""

    nest: Nest
    statements: dict[str, Statement]
    """By label, in no order. A step passes it on with only its own changes, and so costs what it touches."""
    checks: Body = ()
    """Assertions that run before the nest. No step needs to know about them."""

    @classmethod
    def of(cls, nest: Nest) -> Draft:
        def named(statement: Statement) -> Body:
            if not isinstance(statement, Loop) or LABEL not in statement.marks:
                return (statement,)
            return (statement.replace(label=str(getattr(statement.marks[LABEL], "string", "")) or None),)

        statements: dict[str, Statement] = {}
        body = unshadowed(_labelled(expand(nest.body, named), {}), frozenset())
        return cls(replace(nest, body=_labelled(simplify(body), statements)), statements)

    @cached_property
    def model(self) -> Model:
        return Model(self.nest.body)

    @cached_property
    def paths(self) -> Mapping[str, Body]:
        """For each label: the statements around, from the outermost, and last the one that has it."""
        return _ByLabel(self, cache(partial(_path, self.nest.body)))

    @cached_property
    def loops(self) -> _ByLabel[Loop]:
        return _ByLabel(self, lambda each: each if isinstance(each, Loop) else None)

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
        return self.statements[self._known(label, self.paths, "loop or statement")]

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

    def changed_loops(self, before: Draft) -> list[Loop]:
        """Those that are not in an earlier draft as they are here."""
        return loops_in(_unsettled(self.nest.body, before.statements))

    def new_loops(self, before: Draft) -> list[str]:
        """The labels that an earlier draft does not have."""
        return [label for label in map(label_of, self.changed_loops(before)) if label not in before.loops]

    def halves(self, before: Draft) -> tuple[str, str]:
        """The labels of the outer and the inner loop that a split has just made."""
        new = self.new_loops(before)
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
        changed = _unsettled(nest.body, self.statements)
        staying = set(nest.body).union(*[inner for each in changed for inner in each.bodies])
        statements = self.statements.copy()
        for gone in _outside(self.nest.body, staying.__contains__):
            statements.pop(gone.label or "", None)
        return Draft(replace(nest, body=_labelled(nest.body, statements)), statements, self.checks)

    def outline(self) -> str:
        """The nest as Python, with the labels and the marks in the margin."""

        def note(statement: Statement) -> str:
            marks = statement.marks if isinstance(statement, Loop) else {}
            return " ".join([statement.label or "", *(f"({word})" for mark, word in _MARKS.items() if mark in marks)])

        # Two arrays of one name are shown under the names that steps take for them.
        renamed = {each: replace(each, name=name) for name, each in self.arrays.items() if name != repr(each)}
        return listing(Copier(buffers=renamed).body(self.nest.body) if renamed else self.nest.body, note)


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
    return name if name not in taken else next(unused_names(f"{name}#", taken, 2))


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


def _path(body: Body, wanted: Statement) -> Body:
    if wanted in body:
        return (wanted,)
    outer = next(each for each in body if wanted in each.inner)
    return outer, *_path(sum(outer.bodies, ()), wanted)


def _outside(body: Iterable[Statement], is_skipped: Callable[[Statement], bool]) -> list[Statement]:
    """As `walk`, without some statements and all that is in them."""
    entered = filterfalse(is_skipped, body)
    return [x for each in entered for x in (each, *_outside(chain(*each.bodies), is_skipped))]


def _unsettled(body: Iterable[Statement], settled: Mapping[str, Statement]) -> list[Statement]:
    return _outside(body, lambda each: settled.get(each.label or "") is each or isinstance(each, Declare))


def _labelled(body: Sequence[Statement], owners: dict[str, Statement]) -> Body:
    """Gives each statement a label of its own, and enters it among the owners. Those that are there keep theirs."""
    unsettled = dict.fromkeys(_unsettled(body, owners))
    for statement in unsettled:
        if statement.label:
            owners.setdefault(statement.label, statement)
    numbered = unused_names("S", owners, 1)

    def visit(statement: Statement) -> Statement:
        label = statement.label
        if label is None or owners.get(label) is not statement:
            name = label or statement.variable.name or "loop" if isinstance(statement, Loop) else next(numbered)
            owners[label := unused(name, owners)] = statement
        owners[label] = with_bodies(statement, visited).replace(label=label)
        return owners[label]

    def visited(body: Sequence[Statement]) -> Body:
        return tuple([visit(each) if each in unsettled else each for each in body])

    return visited(body)
