"""A program's text as lines that know their ops, with large constants left out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from tensorlab.ir import Block, Module, Node, Op, Region, Value, all_ops
from tensorlab.ir.declaration import unknown_decl
from tensorlab.ir.names import unused_name
from tensorlab.syntax import Printer
from tensorlab.syntax.names import Names

Program = Node | Value

_PLACEHOLDER = "\0"


class Line(NamedTuple):
    text: str
    op: Op | None
    """The op that printed it. A block's header and a closing brace belong to the op around them."""


class Listing:
    """The text of some ops. `names` says in advance what values are to be called."""

    def __init__(self, ops: Sequence[Op], names: Mapping[Value, str] | None = None) -> None:
        printer = _Outliner(_GivenNames(names) if names else Names())
        self.ops, self.names = ops, printer.names
        self.lines = [line for op in ops for line in printer.expand(printer.op(op), None)]
        self.label = printer.label

    @cached_property
    def heads(self) -> dict[Op, str]:
        """The first line of each op, in program order. An op that its parent's syntax implies has none."""
        heads: dict[Op, str] = {}
        for text, op in self.lines:
            if op is not None and op not in heads:
                heads[op] = text.lstrip()
        return heads

    @cached_property
    def tails(self) -> dict[Op, list[str]]:
        """The other lines of each op that has regions."""
        lines: dict[Op, list[str]] = {}
        for text, op in self.lines:
            if op is not None and op.regions:
                lines.setdefault(op, []).append(text.lstrip())
        return {op: texts[1:] for op, texts in lines.items()}

    @cached_property
    def parents(self) -> dict[Op, Op]:
        return {inner: op for op in all_ops(self.ops) for inner in op.inner_ops}


def outermost(program: Program) -> list[Op]:
    """Only ops are listed and drawn, so a region or a block is given one to stand in."""
    match program:
        case Module():
            return [program.op]
        case Op():
            return [program]
        case Region():
            return [Op(unknown_decl("region"), regions=(program,))]
        case Block():
            return [Op(unknown_decl("block"), regions=(Region((program,)),))]
    return []


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


class _GivenNames(Names):
    """A name for every value, in advance."""

    def __init__(self, names: Mapping[Value, str]) -> None:
        super().__init__()
        self.update(names)

    def define(self, value: Value) -> str:
        """Two values of one name can meet, when they have left the regions that kept them apart."""
        self[value] = name = unused_name(self[value].replace("#", "_"), self.taken)
        self.taken[name] = None
        return name

    def define_results(self, values: Sequence[Value]) -> str:
        """Results that were named `%r#0` and `%r#1` in advance are still defined as `%r:2`."""
        group = self.get(values[0], "").partition("#")[0]
        if all(self.get(value) == f"{group}#{number}" for number, value in enumerate(values)):
            return f"{group}:{len(values)}"
        return super().define_results(values)


class _Outliner(Printer):
    """Leaves a numbered placeholder in an op's text for each op inside it, so that every line has one owner."""

    def __init__(self, names: Names) -> None:
        super().__init__(brief=True)
        self.names = names
        self._printed: list[tuple[Op, str]] = []

    def op(self, op: Op) -> str:
        text = super().op(op)
        self._printed.append((op, text))
        return f"{_PLACEHOLDER}{len(self._printed) - 1}"

    def expand(self, text: str, owner: Op | None) -> Iterator[Line]:
        for line in text.split("\n"):
            indent, placeholder, number = line.partition(_PLACEHOLDER)
            if placeholder and number.isdecimal() and not indent.strip():
                op, inner = self._printed[int(number)]
                yield from self.expand(indent + inner, op)
            else:
                yield Line(line, owner)
