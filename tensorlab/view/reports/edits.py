"""The removed and added ops of a diff, sorted into edits: what one rewrite might have done."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from tensorlab.analysis.diff import Diff
from tensorlab.analysis.diff.alignment import align
from tensorlab.ir import Op, Value, types_of
from tensorlab.ir.scopes import Path
from tensorlab.view.graph.groups import task_of
from tensorlab.view.reports.places import Places
from tensorlab.view.text.listing import shortened

_MOST_OPS = 40
_MOST_NAMES, _NAME_WIDTH = 4, 40
_DULL = {"constant", "broadcast"}

Run = tuple[list[Op], list[Op]]
"""The removed and the added ops of neighbouring lines."""


@dataclass(eq=False)
class Edit:
    """Its ops are in program order."""

    removed: list[Op] = field(default_factory=list)
    added: list[Op] = field(default_factory=list)

    @cached_property
    def root(self) -> Op:
        """The op whose result the rest of the program takes. A removed one, if there is any."""
        return _outermost(self.removed or self.added)[-1]

    @property
    def is_dull(self) -> bool:
        return all(op.decl.traits & _DULL for op in self.removed + self.added)

    @property
    def title(self) -> str:
        """The same for like edits: `divide → rsqrt`, `transpose removed`."""
        olds, news = (_telling(ops, self.is_dull) for ops in (self.removed, self.added))
        old, new = _names(olds, task_of), _names(news, task_of)
        if old == new and {op.name for op in olds} != {op.name for op in news}:  # Only their dialects differ.
            old, new = _names(olds, attrgetter("name")), _names(news, attrgetter("name"))
        if not (old and new):
            return f"{old or new} {'removed' if old else 'added'}"
        if old != new:
            return f"{old} → {new}"
        return f"{old} {'moved' if self.removed == self.added else 'changed'}"


def edits_of(diff: Diff, runs: Iterable[Run], before: Places, after: Places) -> list[Edit]:
    """An edit is an op that was replaced, with its replacement and the changed ops that only lead to those two."""
    counterparts = _counterparts(diff)
    old_roots = _roots(diff.removed, set(counterparts), before)
    new_roots = _roots(diff.added, set(counterparts.values()), after)
    partners = {new: old for old, new in counterparts.items()}
    for olds, news in runs:  # Where no value tells, as for a store, an op is replaced by the one that faces it.
        olds = [op for op in olds if old_roots.get(op) is op and op not in counterparts]
        news = [op for op in news if new_roots.get(op) is op and op not in partners]
        partners.update((new, old) for old, new in _facing(olds, news))
    edits = defaultdict[Hashable, Edit](Edit)
    for op in diff.removed:
        edits["old", old_roots[op]].removed.append(op)
    for op in diff.added:
        root = new_roots[op]
        edits[("old", partners[root]) if root in partners else ("new", root)].added.append(op)
    return [part for edit in edits.values() for part in _by_scope(edit, before, after)]


def alike(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    """By title. The commonest come first, but those that only concern constants come last."""
    groups = defaultdict[str, list[Edit]](list)
    for edit in edits:
        groups[edit.title].append(edit)
    return dict(sorted(groups.items(), key=lambda group: (group[1][0].is_dull, -len(group[1]))))


def _counterparts(diff: Diff) -> dict[Op, Op]:
    """For a removed op, the added op that has its place, its result or its name."""
    added = set(diff.added)
    heirs: dict[Value | str, Op] = {value: op for op in diff.added for value in op.results}
    heirs |= {op.symbol: op for op in diff.added if op.symbol is not None}
    found = {}
    for op in diff.removed:
        keys = [*(each for value in op.results for each in (value, diff.replacements.get(value))), op.symbol]
        candidates = [diff.pairs.get(op), *(heirs.get(key) for key in keys if key is not None)]
        if heir := next((each for each in candidates if each in added), None):
            found[op] = heir
    taken = set(found.values())
    return found | _retyped(
        [op for op in diff.removed if op not in found], [op for op in diff.added if op not in taken]
    )


def _retyped(removed: list[Op], added: list[Op]) -> dict[Op, Op]:
    """In a model imported with other types, an op's users have changed too, and only its scope tells which it is."""
    olds, news = ([op for op in ops if op.location.scope and not op.decl.traits & _DULL] for ops in (removed, added))
    pairs = align(*([(op.location.scope, op.name) for op in ops] for ops in (olds, news)))
    return {olds[i]: news[j] for i, j in pairs if types_of(olds[i].results) != types_of(news[j].results)}


def _facing(olds: list[Op], news: list[Op]) -> Iterator[tuple[Op, Op]]:
    """Those of one title, if there are any, or else level at the bottom. A function is no other's replacement."""
    olds, news = ([op for op in ops if "function" not in op.decl.traits] for ops in (olds, news))
    pairs = [(olds[i], news[j]) for i, j in align(list(map(task_of, olds)), list(map(task_of, news)))]
    yield from pairs or zip(reversed(olds), reversed(news), strict=False)


def _roots(changed: Sequence[Op], replaced: set[Op], places: Places) -> dict[Op, Op]:
    """An op without a counterpart belongs with the changed op around it, or else with its first changed user."""
    roots: dict[Op, Op] = {}
    users: dict[Value, Op] = {}
    leads_to: dict[Op, Op] = {}
    members = set(changed)
    # A function with another signature changes too, but the edits inside it are their own.
    wholes = {op for op in changed if members.issuperset(op.inner_ops) and not (op in replaced and op.symbol)}
    for op in reversed(changed):
        parent = places.listing.parents.get(op)
        user = next((users[value] for value in op.results if value in users), None)
        is_implied = op not in places.listing.heads  # As a loop's bare `yield` is.
        target = parent if parent in wholes or (is_implied and parent in members) else user
        if target and op not in replaced:
            leads_to[op] = target
        users.update(dict.fromkeys(op.operands, op))
    for op in changed:
        path = [op]
        while path[-1] in leads_to:
            path.append(leads_to.pop(path[-1]))
        roots.update(dict.fromkeys(path, roots.get(path[-1], path[-1])))
    return roots


def _by_scope(edit: Edit, before: Places, after: Places) -> Iterable[Edit]:
    """Where every op changes, as when the type does, one edit would span the model. It is cut at each scope."""
    if max(len(edit.removed), len(edit.added)) <= _MOST_OPS:
        return [edit]
    parts = defaultdict[Path, Edit](Edit)
    for op in edit.removed:
        parts[before.scope(op)].removed.append(op)
    for op in edit.added:
        parts[after.scope(op)].added.append(op)
    return parts.values()


def _outermost(ops: list[Op]) -> list[Op]:
    inner = {each for op in ops for each in op.inner_ops}
    return [op for op in ops if op not in inner]


def _telling(ops: list[Op], with_dull: bool) -> list[Op]:
    outer = _outermost(ops)
    return [op for op in outer if with_dull or not op.decl.traits & _DULL] or outer


def _names(ops: list[Op], name: Callable[[Op], str]) -> str:
    """Of many, the last few."""
    names = list(dict.fromkeys(shortened(name(op), _NAME_WIDTH) for op in ops))
    return ", ".join(names if len(names) <= _MOST_NAMES else ["…", *names[1 - _MOST_NAMES :]])
