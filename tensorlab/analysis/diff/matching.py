"""Finding, for each op, block and value of one program, the one that stands in its place in another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from tensorlab.analysis.diff.alignment import Pair, align, gaps
from tensorlab.ir import Block, Label, Op, Region, Value, types_of

Part = Value | Block | Label


class Matching:
    """Pairs that keep the order of both programs. Paired ops are alike, but need not have the same operands."""

    def __init__(self, before: Op, after: Op) -> None:
        self.ops: dict[Op, Op] = {}
        self.parts: dict[Part, Part] = {}
        self._pair(before, after)

    def _pair(self, old: Op, new: Op) -> None:
        self.ops[old] = new
        self.parts.update(zip(old.results, new.results, strict=False))
        for old_region, new_region in zip(old.regions, new.regions, strict=False):
            self._pair_blocks(old_region, new_region)
        if "isolated" in old.decl.traits:
            olds, news = _Scope(old), _Scope(new)
            for i, j in _align_ops(olds, news):
                self._pair(olds.ops[i], news.ops[j])

    def _pair_blocks(self, old: Region, new: Region) -> None:
        def keys(region: Region) -> list[Hashable]:
            return [(types_of(block.args), block.ops and block.terminator.name) for block in region.blocks[1:]]

        if len(old.blocks) == len(new.blocks):
            pairs = list(zip(old.blocks, new.blocks, strict=True))
        else:
            pairs = list(zip(old.blocks[:1], new.blocks[:1], strict=False))
            pairs += [(old.blocks[i + 1], new.blocks[j + 1]) for i, j in align(keys(old), keys(new))]
        for first, second in pairs:
            self.parts[first] = second
            if len(first.args) == len(second.args):
                self.parts.update(zip(first.args, second.args, strict=True))
            else:
                arguments = align(types_of(first.args), types_of(second.args))
                self.parts.update((first.args[i], second.args[j]) for i, j in arguments)
            if first.label and second.label and types_of(first.args) == types_of(second.args):
                self.parts[first.label] = second.label


def shape_of(op: Op) -> Hashable:
    """All that an op is, apart from what it refers to and the ops inside it."""
    entries = tuple([types_of(region.entry.args) if region.blocks else None for region in op.regions])
    return op.decl.name, op.attrs, types_of(op.results), len(op.operands), len(op.successors), entries


def _add_depths(owner: Op, depth: int, found: dict[Op, int]) -> dict[Op, int]:
    """The ops inside, in program order. Those in a function of their own are matched when the function is."""
    for op in owner.inner_ops:
        found[op] = depth
        if op.regions and "isolated" not in op.decl.traits:
            _add_depths(op, depth + 1, found)
    return found


class _Scope:
    """The ops of a function or a module, with fingerprints by which to recognise each in the other program.

    Those are hashes, and only propose pairs: a collision makes a diff longer, never wrong.
    """

    def __init__(self, owner: Op) -> None:
        self.depths = _add_depths(owner, 0, {})
        self.ops = ops = list(self.depths)
        self.shapes = [hash(shape_of(op)) for op in ops]
        self._history: dict[Value, int] = {}
        self._source: dict[Value, int] = {}
        self._define_arguments(owner, 0)
        self.histories: list[int] = []
        """Of the whole computation that leads to the op."""
        self.neighbourhoods: list[int] = []
        """Of the op and the ops that feed it."""
        for op, shape in zip(ops, self.shapes, strict=True):
            history = hash((shape, *map(self._history.get, op.operands)))
            self.histories.append(history)
            self.neighbourhoods.append(hash((shape, *map(self._source.get, op.operands))))
            for number, result in enumerate(op.results):
                self._history[result], self._source[result] = history + number, shape + number
            self._define_arguments(op, history)
        self.identities = [hash((op.results[:1] or op, shape)) for op, shape in zip(ops, self.shapes, strict=True)]
        self.origins = [hash((op.location, shape)) for op, shape in zip(ops, self.neighbourhoods, strict=True)]

    def _define_arguments(self, op: Op, history: int) -> None:
        for position, block in enumerate(op.blocks):
            for number, argument in enumerate(block.args):
                self._source[argument] = source = hash((op.name, position, number, argument.type))
                self._history[argument] = hash((source, history))

    def wiring(self) -> list[Hashable]:
        """How deep each op is and which values it takes, whatever it does with them."""
        numbers = {value: number for number, value in enumerate(self._source)}
        return [(depth, *map(numbers.get, op.operands)) for op, depth in self.depths.items()]

    @property
    def clues(self) -> tuple[list[int], ...]:
        """From the surest to the vaguest."""
        return self.identities, self.histories, self.origins, self.neighbourhoods


def _align_ops(old: _Scope, new: _Scope) -> list[Pair]:
    if old.histories == new.histories:  # Whatever identity suggests, these compute the same.
        return [(i, i) for i in range(len(old.ops))]
    olds, news = _best_clues(old, new)
    # Depth comes first, so that ops which left a loop have moved, and not the loop.
    pairs = align(list(zip(olds, old.depths.values(), strict=True)), list(zip(news, new.depths.values(), strict=True)))
    pairs = _fill(pairs, olds, news)
    pairs = _fill(pairs, old.shapes, new.shapes)
    # A loop with other bounds, or a function with another signature, is still the place to look for its old ops.
    holders: Iterable[Callable[[Op], Hashable]] = (lambda op: (op.name, op.symbol), lambda op: op.name)
    for key in holders:
        pairs = _fill(pairs, *([key(op) if op.regions else object() for op in ops] for ops in (old.ops, new.ops)))
    if len(old.ops) == len(new.ops) and any(i != j for i, j in pairs):
        # An op that changed in its place alters its users' fingerprints, which may then suit other ops better.
        in_place = [
            (i, i)
            for i, (first, second) in enumerate(zip(old.ops, new.ops, strict=True))
            if old.shapes[i] == new.shapes[i]
            or (first.regions and (first.name, first.symbol) == (second.name, second.symbol))
        ]
        if len(in_place) >= len(pairs) and old.wiring() == new.wiring():
            return in_place
    return pairs


def _best_clues(old: _Scope, new: _Scope) -> tuple[list[int], list[int]]:
    """For each op, the surest fingerprint that the other side has too."""
    olds, news = list(old.shapes), list(new.shapes)
    old_left, new_left = list(range(len(olds))), list(range(len(news)))
    for old_clues, new_clues in zip(old.clues, new.clues, strict=True):
        both = {old_clues[i] for i in old_left} & {new_clues[j] for j in new_left}
        for chosen, clues, left in (olds, old_clues, old_left), (news, new_clues, new_left):
            for position in left:
                if clues[position] in both:
                    chosen[position] = clues[position]
            left[:] = [position for position in left if clues[position] not in both]
    return olds, news


def _fill(pairs: list[Pair], a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Pair]:
    """Adds pairs with equal keys, between those that there are."""
    more = [
        (left[i], right[j])
        for left, right in gaps(pairs, len(a), len(b))
        for i, j in align(a[left.start : left.stop], b[right.start : right.stop])
    ]
    return sorted(pairs + more)
