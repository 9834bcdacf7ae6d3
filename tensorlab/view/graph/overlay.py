"""Labels laid over a program: where in its tree each belongs, and what each shape of a picture then says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

from tensorlab.ir import Error, Op, Value, counted, suggestion
from tensorlab.ir.scopes import Path, dotted, is_named, scope_of, shared_path, words_of
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.groups import Group, Member
from tensorlab.view.graph.labels import Key, Labels, Reading
from tensorlab.view.graph.picture import Cluster, Node, Picture
from tensorlab.view.text.listing import shortened

_MOST_REMARKS = 3


class Overlay:
    """Each label counts once, at one place in the tree. A group's own label stands for all that is inside it."""

    def __init__(self, labels: Labels, flow: Dataflow, tree: Group) -> None:
        self.labels, self.flow, self.tree = labels, flow, tree
        self.strangers: list[Key] = []
        """The keys that are no part of this program."""
        self._own: dict[Member | Value, list[Key]] = {}
        self._guests: dict[Op, list[Op | Value]] = {}
        """What has no node counts with an op that has: a constant or a parameter with its first user."""
        self._shared: set[Key] = set()
        self._frames = {group.op: group for group in tree.groups() if group.op}
        for key in labels.given:
            if isinstance(key, str):
                self._place_name(key)
            elif key in flow.positions or key in flow.uses.definitions or key in flow.arguments:
                self._place(key)
            else:
                self.strangers.append(key)

    def require_no_strangers(self) -> None:
        match self.strangers:
            case [str(name), *_]:
                known = [*self._paths_ending_in, *(f"@{symbol}" for symbol in self._symbols)]
                hint = suggestion(name if name[:1] == "@" else dotted(words_of([name])[-1:]), known[:5000])
                raise Error(f"there is no scope or function named {name!r} to label.{hint}")
            case [first, *_]:
                example = f"a '{first.name}'" if isinstance(first, Op) else "a value"
                raise Error(
                    f"labels has {counted(len(self.strangers), 'key')} from another program, such as {example}."
                    " A pass makes new ops and values, so take the keys from the program that is drawn."
                )

    # Where a label belongs.

    def _place(self, key: Op | Value) -> None:
        flow = self.flow
        op = key if isinstance(key, Op) else flow.uses.definition(key)
        if op is None or op in flow.drawable:
            self._own.setdefault(op or key, []).append(key)
        if op is None and key in flow.parameters and (users := flow.uses.users(key)):
            op = users[0]
        elif op is None or op in flow.drawable:
            return
        while op and op not in flow.drawable:
            op = flow.folded_into(op) or flow.listing.parents.get(op)
        if op:
            self._guests.setdefault(op, []).append(key)

    def _place_name(self, name: str) -> None:
        """The outermost scopes whose paths end in this name, or else a function."""
        paths = self._paths_ending_in.get(dotted(words_of([name])[-1:]), {})
        found = [path for path in paths if is_named(path, name)]
        depth = min(map(len, found), default=0)
        members = [member for path in found if len(path) == depth for member in paths[path]]
        members = members or self._symbols.get(name.removeprefix("@"), [])
        if members:
            self._shared.update([name] * (len(members) > 1))
            for member in members:
                self._own.setdefault(member, []).append(name)
        else:
            self.strangers.append(name)

    @cached_property
    def _symbols(self) -> dict[str, list[Member]]:
        found: dict[str, list[Member]] = {}
        for op in self.flow.ops:
            if op.symbol:
                found.setdefault(op.symbol, []).append(self._frames.get(op, op))
        return found

    @cached_property
    def _paths_ending_in(self) -> dict[str, dict[Path, list[Member]]]:
        """For each scope, by each word of its own name, the largest members that lie wholly within it."""
        paths: dict[Member, Path] = {}
        for group in reversed(list(self.tree.groups())):
            paths.update({op: scope_of(op) for op in group.members if isinstance(op, Op)})
            inside = [paths[member] for member in group.members if paths[member]]
            paths[group] = (scope_of(group.op) if group.op else ()) or (shared_path(inside) if inside else ())
        paths[self.tree] = ()
        found: dict[str, dict[Path, list[Member]]] = {}
        for group in self.tree.groups():
            for member in group.members:
                path = paths[member]
                for end in range(len(shared_path([path, paths[group]])), len(path)):
                    for word in set(words_of([path[end]])):
                        found.setdefault(dotted((word,)), {}).setdefault(path[: end + 1], []).append(member)
        return found

    # What a member says.

    def keys_in(self, member: Member) -> Iterator[Key]:
        """Those that add up to its total."""
        if isinstance(member, Op):
            yield from self._own.get(member, ())
            yield from self._guests.get(member, ())
        elif member in self._own:
            yield min(self._own[member], key=lambda name: str(name).count("/"))
        else:
            yield from self.keys_in(member.op) if member.op else ()
            for value in member.block.args if member.block else ():
                if value in self._own and not (value in self.flow.parameters and self.flow.uses.users(value)):
                    yield value
            for inner in member.members:
                yield from self.keys_in(inner)

    def reading(self, subject: Member | Value) -> Reading:
        """The total of a group, or the label of an op or a value."""
        if isinstance(subject, Group):
            keys = list(dict.fromkeys(self.keys_in(subject)))
            reading = self.labels.listed(keys) if subject in self._own else self.labels.total(keys)
        else:
            keys = self._own.get(subject) or [key for key in _with_results(subject) if key in self.labels.given]
            reading = self.labels.listed(keys)
        return reading._replace(text=f"{reading.text} (shared)") if self._shared.intersection(keys) else reading

    def write_on(self, picture: Picture, groups: Mapping[str, Group]) -> None:
        """The scale spans the numbers of this picture, so it changes as groups are opened."""
        nodes, numbers = picture.root.nodes(), dict[Node, float]()
        drawn = {node.value for node in nodes}
        for node in nodes:
            subject: Member | Value | None = groups.get(node.group) or node.op or node.value
            if node.mix and isinstance(subject, Op):  # A function in a call graph.
                subject = self._frames.get(subject, subject)
            readings = [self.reading(subject)] if subject else []
            readings += self._remarks(subject, drawn) if isinstance(subject, Op) else []
            node.labels = [reading.text for reading in readings if reading.text]
            if (number := next((each.number for each in readings if each.number is not None), None)) is not None:
                numbers[node] = number
        for frame in picture.shapes().values():
            if isinstance(frame, Cluster) and (frame.title or groups[frame.group] in self._own):
                frame.label = self._caption(groups[frame.group])
        is_total = any(node.mix and groups.get(node.group) not in self._own for node in numbers)
        caption = [self.labels.title, f"{self.labels.combination} over each box" * is_total]
        picture.shade(numbers, self.labels.spell, ", ".join(filter(None, caption)))

    def _caption(self, group: Group) -> str:
        """An open frame shows the texts inside it, so it adds up only the numbers."""
        text, number = self.reading(group)
        if group in self._own:
            return text
        own = self.reading(group.op).text if group.op else ""
        total = "" if number is None else f"{self.labels.combination} {self.labels.spell(number)}"
        return ", ".join(filter(None, [own, total]))

    def _remarks(self, op: Op, drawn: set[Value | None]) -> list[Reading]:
        """The labels of what an op's text mentions, and no node stands for: constants, and a loop's counter."""
        flow = self.flow
        mentioned = [value for value in op.operands if value in flow.folded]
        mentioned += [value for block in op.blocks for value in block.args if value not in drawn]
        remarks = []
        for value in dict.fromkeys(mentioned):
            source = flow.uses.definition(value)
            while source and source.operands and not self.reading(source).text:
                source = flow.uses.definition(source.operands[0])  # The constant that a broadcast repeats.
            text, number = self.reading(source or value)
            if text:
                name = flow.folded.get(value) or flow.listing.names[value]
                remarks.append(Reading(f"{shortened(name, 20)}: {text}", number))
        return remarks if len(remarks) <= _MOST_REMARKS else [*remarks[:_MOST_REMARKS], Reading("…")]


def _with_results(subject: Op | Value) -> list[Key]:
    return [subject, *subject.results] if isinstance(subject, Op) else [subject]
