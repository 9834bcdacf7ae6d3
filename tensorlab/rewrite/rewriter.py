"""The builder that a rule is given: it adds the replacement's ops, and answers questions about the program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tensorlab import ir
from tensorlab.ir import Attribute, Block, Builder, Op, OpDecl, ShapedType, Type, Value
from tensorlab.ir.builder import TypesLike
from tensorlab.ir.declaration import Owner
from tensorlab.ir.display import as_types
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.ir.machine import Array
from tensorlab.ir.replacement import Outcome

OLD_TYPES = "tensorlab.old_types"
"""The attribute in which an op keeps the types of its operands and results while those are being converted."""


@dataclass
class Facts:
    """What the driver knows of the program, kept up to date as it rewrites."""

    uses: Counter[Value]
    definitions: dict[Value, Op] = field(default_factory=dict)
    """For the values met so far: those above the op being rewritten, and inside it."""
    ancestors: list[Op] = field(default_factory=list)
    tables: list[Mapping[str, Op]] = field(default_factory=list)
    folded: dict[Op, list[Array]] = field(default_factory=dict)
    """The results of the ops that folding could run, but not replace, since their types have no constants."""
    folds: dict[Hashable, tuple[list[Op], list[Value]]] = field(default_factory=dict)
    """The ops that each fold built, and its results. A model repeats the same folds in every layer."""
    consulted: dict[Value, int] = field(default_factory=dict)
    """The counts of uses that rules have asked for. If one changes, those rules deserve another try."""


class Broadcast(NamedTuple):
    """A value, seen through these broadcasts, of which the outermost is first."""

    source: Value
    through: tuple[Op, ...]

    @property
    def way(self) -> list[tuple[object, ...]]:
        """Equal for two chains that broadcast alike, whatever their element types."""
        return [(op.decl, op.attrs, _dims(op.operands[0].type), _dims(op.result.type)) for op in self.through]


def _dims(type: Type) -> ir.Shape | None:
    return type.dims if isinstance(type, ShapedType) else ()


class Rewriter(Builder):
    """The `builder` of a rule: it builds the ops that replace a match, and answers questions about the program.

    If a pattern looked through a broadcast, the rule gets a *stand-in*: a value that has the broadcast's shape, but no
    op behind it yet. Element-wise ops on stand-ins are built on the small values, and the broadcast is built where it
    is first needed.
    """

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self._facts, self.folded, self.folds = facts, facts.folded, facts.folds
        self._stand_ins: dict[Value, Broadcast] = {}
        self.objection = ""
        """Why the latest match was not replaced, if it was not."""

    def start(self, op: Op, rule: str) -> None:
        """Forgets whatever an earlier rule built."""
        self.ops, self._stand_ins, self.objection = [], {}, ""
        self.location = RewrittenLocation.after(op.location, rule, op.name)

    # Questions.

    def definition(self, value: Value) -> Op | None:
        """The op whose result this is. `None` for a block's argument."""
        return self._facts.definitions.get(self._source(value) if self._stand_ins else value)

    def constant_of(self, value: Value) -> Attribute | None:
        """The attribute of a constant, whose `.value` is plain Python, or `None` if the value is not a constant."""
        return ir.constant_of(self.definition(value))

    def uses(self, value: Value) -> int:
        """How many times the value is used as an operand."""
        value = self._source(value)
        self._facts.consulted[value] = count = self._facts.uses[value]
        return count

    def _source(self, value: Value) -> Value:
        """A question about a stand-in is about the small value behind it."""
        return self._stand_ins[value].source if value in self._stand_ins else value

    @property
    def parent(self) -> Op:
        """The op around the one being rewritten, with its regions as they were when the sweep entered them."""
        return self._facts.ancestors[-1]

    def symbol(self, name: str) -> Op:
        """The op of this name in the nearest symbol table, as it was when the sweep began."""
        table = self._facts.tables[-1]
        if name not in table:
            raise ir.Error(f"there is no symbol @{name}.{ir.suggestion(name, table, '@')}")
        return table[name]

    def original(self, op: Op) -> Op:
        """Within `tl.convert`, a copy of the op whose operands and results have the types that they had before."""
        if not isinstance(old := op.attrs.get(OLD_TYPES), ir.FunctionType):
            return op
        return op.replace(operands=map(Value, old.inputs), results=map(Value, old.results), attrs={OLD_TYPES: None})

    # Building.

    def inline(self, block: Block, args: Iterable[Value] = ()) -> tuple[Value, ...]:
        """Moves a block's ops here, with these values for its arguments, and gives its terminator's operands."""
        values = dict(zip(block.args, args, strict=True))
        *ops, terminator = [ir.substitute(op, values) for op in block.ops] if values else block.ops
        for op in ops:
            self.add(op)
        return terminator.operands

    def stand_in(self, broadcast: Broadcast) -> Value:
        if not broadcast.through:
            return broadcast.source
        value = Value(broadcast.through[0].result.type.with_scalar(broadcast.source.type.scalar))
        self._stand_ins[value] = broadcast
        return value

    def constant_like(self, value: complex, other: Value, dialect: Owner | None) -> Value:
        """A constant of another value's type: a small one, if that value is a stand-in."""
        source, through = self._stand_ins.get(other, (other, ()))
        return self.stand_in(Broadcast(self.constant(value, source.type, dialect), through))

    def real(self, value: Value) -> Value:
        """The value itself, or for a stand-in, the result of new broadcasts."""
        if value not in self._stand_ins:
            return value
        value, through = self._stand_ins[value]
        for op in reversed(through):
            result = Value(op.result.type.with_scalar(value.type.scalar))
            value = self.add(op.replace(operands=[value], results=[result])).result
        return value

    def add(self, op: Op) -> Op:
        if self._stand_ins:
            op = ir.substitute(
                op, {value: self.real(value) for value in ir.free_values(op) if value in self._stand_ins}
            )
        return super().add(op)

    def create(
        self, name: str | OpDecl, operands: Iterable[Value] = (), *, results: TypesLike | None = None, **parts: Any
    ) -> Op:
        decl, operands = ir.op_decl(name) if isinstance(name, str) else name, tuple(operands)
        broadcasts = self._alike(operands) if "elementwise" in decl.traits else None
        if not broadcasts:
            return super().create(decl, operands, results=results, **parts)
        (source, through), sources = broadcasts[0], [broadcast.source for broadcast in broadcasts]
        if results is not None:
            results = [source.type.with_scalar(type.scalar) for type in as_types(results)]
        op = super().create(decl, sources, results=results, **parts)
        return op.replace(operands=operands, results=[self.stand_in(Broadcast(new, through)) for new in op.results])

    def _alike(self, values: Sequence[Value]) -> list[Broadcast] | None:
        """The broadcasts behind these values, if all are stand-ins that were broadcast the same way."""
        if not self._stand_ins or not all(isinstance(value, Value) and value in self._stand_ins for value in values):
            return None
        broadcasts = [self._stand_ins[value] for value in values]
        return broadcasts if all(other.way == broadcasts[0].way for other in broadcasts) else None

    def finish(self, outcome: Outcome) -> Outcome:
        """What a rule returned, without stand-ins."""
        if not self._stand_ins:
            return outcome
        if isinstance(outcome, Op):
            if outcome not in self.ops and self._stand_ins.keys().isdisjoint(outcome.results):
                outcome = self.add(outcome)
            outcome = outcome.results
        if isinstance(outcome, list | tuple):
            return [self.real(value) if isinstance(value, Value) else value for value in outcome]
        return self.real(outcome) if isinstance(outcome, Value) else outcome
