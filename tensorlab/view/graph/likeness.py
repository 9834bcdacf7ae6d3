"""Comparing the layers of a row: which compute the same, and how an odd one differs from the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tensorlab.ir import Op, all_ops
from tensorlab.ir.attributes import SymbolRefAttr
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.groups import Group, Member, task_of

_ASPECTS = ("shapes or types", "attributes", "constants", "callees", "connections")
_DEEPEST_CALL = 12
_USUAL_SHARE, _USUAL_SHARE_OF_TYPES = 1 / 2, 7 / 10


class Form(NamedTuple):
    """What a layer computes, whatever its values and its callees are called."""

    ops: tuple[str, ...]
    facts: tuple[Hashable, ...]
    """For each op in turn, one fact for each of the aspects."""


class Row(NamedTuple):
    forms: list[Form]
    """One for each layer, without the facts that vary."""
    varying: list[str]
    """The aspects that change from nearly every layer to the next, as a counter does, and so make none of them odd."""


class Likeness:
    def __init__(self, flow: Dataflow) -> None:
        self.flow = flow
        self._functions = {op.symbol: op for op in flow.ops if op.regions and op.symbol}
        self._callees: dict[str, Hashable] = {}
        self._numbers: dict[Hashable, int] = {}

    def compare(self, layers: Sequence[Member]) -> Row:
        contents = [list(ops_in(layer)) for layer in layers]
        forms = [Form(tuple(map(task_of, ops)), ()) for ops in contents]
        kinds: dict[tuple[str, ...], list[int]] = {}
        for number, form in enumerate(forms):
            kinds.setdefault(form.ops, []).append(number)
        varying: set[str] = set()
        for tasks, numbers in kinds.items():
            if len(numbers) > 1:  # Otherwise its ops alone tell a layer from the rest.
                table = [self._facts(contents[number]) for number in numbers]
                columns = enumerate(zip(*table, strict=True))
                moot = {at for at, column in columns if len(set(column)) > max(2, len(numbers) // 2)}
                varying.update(_ASPECTS[at % len(_ASPECTS)] for at in moot)
                for number, facts in zip(numbers, table, strict=True):
                    forms[number] = Form(tasks, tuple(None if at in moot else fact for at, fact in enumerate(facts)))
        return Row(forms, [aspect for aspect in _ASPECTS if aspect in varying])

    def mark_odd(self, layers: Sequence[Member], forms: Sequence[Form]) -> None:
        """Where most layers are the same, each of the others says how it differs."""
        usual, count = Counter(forms).most_common(1)[0]
        for layer, form in zip(layers, forms, strict=True):
            if isinstance(layer, Group) and form != usual:
                difference = self._difference(form, usual)
                # That one of three dense layers is wider is no news.
                share = _USUAL_SHARE_OF_TYPES if difference == f"other {_ASPECTS[0]}" else _USUAL_SHARE
                if count > len(layers) * share:
                    layer.difference = difference

    def odd_calls(self) -> dict[Op, str]:
        """Calls that each take the result of the one before are layers too, and are compared by their functions."""
        found: dict[Op, str] = {}
        for chain in self._chains_of_calls():
            names = [op["callee"] for op in chain]
            layers = {name: Group("op", name, [*self._ops_of(name)[1:]]) for name in dict.fromkeys(names)}
            if len(chain) > 2 and len(layers) > 1:
                forms = dict(zip(layers, self.compare([*layers.values()]).forms, strict=True))
                self.mark_odd([layers[name] for name in names], [forms[name] for name in names])
                found |= {op: layers[name].difference for op, name in zip(chain, names, strict=True)}
        return found

    def _chains_of_calls(self) -> Iterable[list[Op]]:
        chains: dict[Op | None, list[Op]] = {}
        """By their last calls."""
        for op in self.flow.ops:
            if "call" in op.decl.traits and op["callee"] in self._functions:
                above = next((each for each in map(self.flow.uses.definition, op.operands) if each in chains), None)
                chains[op] = chains.pop(above, [])
                chains[op].append(op)
        return chains.values()

    def _ops_of(self, function: str) -> list[Op]:
        return [op for op in all_ops([self._functions[function]]) if op in self.flow.drawable]

    def _difference(self, odd: Form, usual: Form) -> str:
        if odd.ops == usual.ops:
            pairs = enumerate(zip(odd.facts, usual.facts, strict=True))
            return "other " + _ASPECTS[min(at % len(_ASPECTS) for at, (a, b) in pairs if a != b)]
        extra, missing = (self.flow.rarest(Counter(a.ops) - Counter(b.ops), 1) for a, b in ((odd, usual), (usual, odd)))
        if extra and missing:
            return f"{extra} instead of {missing}"
        return f"also {extra}" if extra else f"without {missing}" if missing else "another order"

    def _facts(self, ops: list[Op], depth: int = 0) -> tuple[Hashable, ...]:
        folded = self.flow.folded
        places = {value: number for number, value in enumerate(value for op in ops for value in op.results)}
        facts: list[Hashable] = []
        for op in ops:
            decl, _, *types = op.signature
            attrs = [(name, attr) for name, attr in op.attrs.entries if name != "sym_name"]
            facts += (
                tuple(types),
                (decl, *(entry for entry in attrs if not isinstance(entry[1], SymbolRefAttr))),
                tuple(map(folded.get, op.operands)),
                tuple(self._callee(attr, depth) for _, attr in attrs if isinstance(attr, SymbolRefAttr)),
                tuple(map(places.get, op.operands)),
            )
        return tuple(facts)

    def _callee(self, symbol: SymbolRefAttr, depth: int) -> Hashable:
        """Equal for two functions with the same body. One that is out of reach, or recursive, equals only itself."""
        if symbol.name not in self._functions or symbol.nested or depth > _DEEPEST_CALL:
            return symbol
        if symbol.name not in self._callees:
            self._callees[symbol.name] = symbol
            facts = self._facts(self._ops_of(symbol.name), depth + 1)
            self._callees[symbol.name] = self._numbers.setdefault(facts, len(self._numbers))
        return self._callees[symbol.name]


def ops_in(member: Member) -> Iterator[Op]:
    """Those that are drawn, in program order."""
    if isinstance(member, Op):
        yield member
        return
    if member.op:
        yield member.op
    for inner in member.members:
        yield from ops_in(inner)
