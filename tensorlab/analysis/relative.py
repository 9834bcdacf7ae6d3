"""The relative form of a graph: what is left without its names, sizes, scalars and ranges, and binding it to new ones.

A visitor takes them out and a mutator puts them back. Neither knows any op, since the hooks reach every occurrence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Number
from typing import Any

from tensorlab import ir
from tensorlab.analysis.liveness import Liveness
from tensorlab.ir import DialectType, Error, Module, Mutator, Op, ShapedType, Type, Value, Visitor, counted
from tensorlab.ir.hooks import scalars_of
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import require_module


class Relative:
    """A graph with variables for its sizes and scalars. Two are equal, and hash alike, if one plan could run both."""

    def __init__(self, module: Module) -> None:
        module = _Unpinned()(module)
        found = _Abstraction(module)
        found.visit(module)
        self._module, self._key, self._shapes = module, tuple(found.key), found.shapes
        self._lines = found.lines
        self.dims: tuple[int, ...] = tuple(found.dims)
        """The size that each id has in this graph. Id 0 is always 1."""
        self.scalars: tuple[Any, ...] = tuple(found.scalars)
        """The scalar at each position in this graph."""
        self.ranges: tuple[slice, ...] = tuple(found.ranges)
        """The range at each position in this graph, as a slice."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Relative) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return "\n".join(self._lines)

    def bind(
        self,
        dims: Sequence[int] | Mapping[int, int] = (),
        scalars: Sequence[Any] | Mapping[int, Any] = (),
        ranges: Sequence[slice] | Mapping[int, slice] = (),
    ) -> Module:
        """A verified module with these sizes, scalars and ranges.

        Each argument is a whole sequence, or a dict of the entries to change, as in
        `bind(dims={1: 16}, scalars=[0.5])`. A size that is not given is inferred where an op can infer it, and
        otherwise stays as it was.
        """
        sizes = _entries("dims", dims, self.dims, Integral, "sizes")
        if sizes.get(0, 1) != 1 or any(size < 0 for size in sizes.values()):
            raise Error(f"dims cannot be negative, and id 0 is always 1, but they are {dims!r}.")
        numbers = dict(enumerate(self.scalars)) | _entries("scalars", scalars, self.scalars, Number, "numbers")
        spans = dict(enumerate(self.ranges)) | _entries("ranges", ranges, self.ranges, slice, "slices")
        binding = _Binding(iter(self._shapes), {0: 1} | sizes, iter(numbers.values()), iter(spans.values()))
        try:
            ir.verify(bound := binding(self._module))
        except ir.VerifyError as error:
            reason = "Equal sizes share an id, and a size that no op infers must be given"
            raise ir.VerifyError(f"the graph cannot be bound so: {error.message} {reason}.", error.location) from None
        return bound


def relative(m: Module) -> Relative:
    """The graph with its sizes, scalars and ranges replaced by variables, as a key for a cache of execution plans.

    Values and distinct sizes are numbered by first appearance, with id 0 for the size 1. Each scalar and range is
    replaced by its position. Ranks, dtypes, last uses and other attributes stay. Two such forms are equal, and hash
    alike, if one plan would serve both graphs. Sizes that are equal by chance share an id, and so must stay equal.

    In the form's text, `!` marks a last use. `.bind` fills in the variables again.
    """
    require_module(m)
    return Relative(m)


def _entries(name: str, given: Any, own: tuple[Any, ...], kind: type, noun: str) -> dict[int, Any]:
    if not isinstance(given, Sequence | Mapping):
        raise Error(f"{name} is a list of {noun} or a dict of them by position, not {given!r}.")
    entries = dict(given if isinstance(given, Mapping) else enumerate(given))
    if not set(entries) <= set(range(len(own))) or (isinstance(given, Sequence) and 0 < len(given) < len(own)):
        raise Error(f"the graph has {counted(len(own), name[:-1])}, {own!r:.200}, which {given!r:.200} does not fit.")
    for entry in entries.values():
        if not isinstance(entry, kind):
            raise Error(f"{name} holds {noun}, not {entry!r}.")
    return entries


def _structural_attrs(op: Op) -> dict[str, ir.Attribute]:
    """Without those that the hooks meet, and those that only repeat types."""
    abstracted = {*dict(scalars_of(op)), *op.decl.ranges, "function_type"}
    return {name: attr for name, attr in op.attrs.entries if name not in abstracted}


def _resized(type: Type, change: Callable[[int], int | None]) -> Type:
    """With each known size changed, also where a dialect's type has tensor types as parameters."""
    if isinstance(type, DialectType):
        return DialectType(
            type.name, tuple(_resized(each, change) if isinstance(each, Type) else each for each in type.params)
        )
    if isinstance(type, ShapedType) and type.dims:
        return type.with_shape([None if size is None else change(size) for size in type.dims])
    return type


class _Unpinned(Mutator):
    def mutate_nn(self, op: Op) -> Op:
        with uninterrupted():  # Only a graph that has nn ops loads them.
            from tensorlab.dialects.nn.tensors import without_result_attrs

        return without_result_attrs(op)


class _Abstraction(Visitor):
    def __init__(self, module: Module) -> None:
        self.liveness = Liveness(module.op)
        self.ids: dict[Value, int] = {}
        self.dims = {1: 0}
        self.scalars: list[Any] = []
        self.ranges: list[slice] = []
        self.shapes: list[list[int]] = []
        """The dims of each value, as ids, in the order of their definitions."""
        self.key: list[Any] = []
        self.lines: list[str] = []
        self.open: list[tuple[Op, int]] = []
        """The ops being visited, each with its line."""

    def visit_op(self, op: Op) -> None:
        attrs = _structural_attrs(op)
        blocks = [[block.label for block in region.blocks] for region in self.open[-1][0].regions] if self.open else []
        targets = [labels.index(label) for label in op.successors for labels in blocks if label in labels]
        self.key.append((op.name, *attrs.items(), *dict(scalars_of(op)), *targets))
        words = [f"{name}={getattr(attr, 'brief', attr.__str__)()}" for name, attr in attrs.items()]
        self.lines.append("  " * len(self.open) + " ".join([op.name, *words]))
        self.open.append((op, len(self.lines) - 1))

    def leave_op(self, op: Op) -> None:
        self.key.append(None)
        self.open.pop()

    def visit_value(self, value: Value) -> None:
        op, type = self.open[-1][0], value.type
        if value in self.ids:
            self._add(f"%{self.ids[value]}{'!' * (self.liveness.status(op, value) == 'last use')}")
            return
        self.ids[value] = len(self.ids)
        self.shapes.append([])
        abstract = _resized(type, self._id_of)
        dims = ",".join("?" if id is None else f"d{id}" for id in getattr(abstract, "dims", None) or ())
        self.key.append(abstract)
        self._add(f"{'-> ' * (value in op.results)}%{self.ids[value]}:{f'{type.scalar}[{dims}]' if dims else abstract}")

    def _id_of(self, size: int) -> int:
        self.shapes[-1].append(self.dims.setdefault(size, len(self.dims)))
        return self.shapes[-1][-1]

    def visit_scalar(self, number: Any) -> None:
        self._add(f"s{len(self.scalars)}")
        self.scalars.append(number)

    def visit_range(self, span: slice) -> None:
        self._add(f"r{len(self.ranges)}")
        self.ranges.append(span)

    def _add(self, word: str) -> None:
        self.key.append(word)
        self.lines[self.open[-1][1]] += f" {word}"


@dataclass(eq=False)
class _Binding(Mutator):
    """It meets values, scalars and ranges in the order in which `_Abstraction` listed them."""

    shapes: Iterator[list[int]]
    sizes: dict[int, int]
    scalars: Iterator[Any]
    ranges: Iterator[slice]

    def mutate_value(self, value: Value) -> Value:
        """The value already has the type that its op infers, if there is one."""
        ids = iter(next(self.shapes))
        return Value(_resized(value.type, lambda size: self.sizes.setdefault(next(ids), size)), value.name)

    def mutate_scalar(self, number: Any) -> Any:
        return next(self.scalars)

    def mutate_range(self, span: slice) -> slice:
        return next(self.ranges)

    def mutate_constant(self, op: Op) -> Op:
        """A splat's attribute has a type of its own, which must follow the result's."""
        return op.replace(attrs={name: ir.number_attr(number, op.result.type) for name, number in scalars_of(op)})

    def mutate_function(self, op: Op) -> Op | None:
        ends = [block.terminator for block in op.regions[0].blocks if "returns" in block.terminator.decl.traits]
        if not ends:
            return None
        type = ir.FunctionType(ir.types_of(op.body.args), ir.types_of(ends[0].operands))
        return op.replace(attrs={"function_type": type})
