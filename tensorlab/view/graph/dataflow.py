"""What there is to draw of some ops: which are worth a node, which fold into their users, and what each node says."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.analysis.aliasing import Aliasing
from tensorlab.analysis.lifetimes import amount, traffic_saved
from tensorlab.analysis.liveness import Liveness, Status
from tensorlab.ir import Block, Module, Op, Region, Value, all_ops, constant_of, single_number
from tensorlab.ir.appearance import APPEARANCE
from tensorlab.ir.declaration import SEGMENTS, unknown_decl
from tensorlab.ir.scopes import scope_of
from tensorlab.ir.uses import weight_of
from tensorlab.syntax import Printer
from tensorlab.syntax.guessing import UNKNOWN_TYPE
from tensorlab.syntax.templates import stated_attrs
from tensorlab.view.graph.groups import is_composite, task_of, title_of
from tensorlab.view.palette import Change
from tensorlab.view.text.listing import Listing, shortened

MAX_INPUTS = 12
_MAX_DEPTH = 12
_DETAIL_WIDTH = 36
_ROOM_FOR_OPERANDS = 12
_LINE_WIDTH = 44
_ATTRIBUTES_WIDTH = 64
_WHOLE_BELOW = 1e16  # From here on, Python writes a float with an exponent.

_VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
_RESULTS_AND_NAME = re.compile(r'(?:%[^=]*= )?(?:"[^"]*"|[\w.$]+)')
_OPERAND_LIST = re.compile(rf"^(?:{_VALUE.pattern}, )+(?=[^%\d-])|\(%[^()=]*\)")
_DIALECT = re.compile(r'("(?:[^"\\]|\\.)*")|(?<![\w%@.])#?[a-z]+\.(?=[a-z]\w*\b(?! =))')
_DEFAULTS = re.compile(r",? \w+ = \[DEFAULT(?:, DEFAULT)*\]")
_COMPOSITE = re.compile(r'^ *"[^"]*"|composite_attributes = |(?:, )?decomposition = @(?:"[^"]*"|[\w$.]+)')
_DEVICES = re.compile(r"dense<(\[.*?\]\])>|axes = (\[.*?\])")
_WORD = re.compile(r"[\w$.]+")
_BRANCH_TYPES = re.compile(r" : [^():]*\)")
_TYPES = re.compile(r"^\((?=%\S+ : [^()]*\) to )| : (?![^{(]*[})]>? ?:).*| -> .*| *\(?\{$")


class Dataflow:
    """The ops of a listing that are worth a node. In a diff, `changed` are those that it removes or adds."""

    def __init__(self, listing: Listing, changed: Collection[Op] = (), change: Change | None = None) -> None:
        self.listing, self.changed, self.change = listing, changed, change
        ops = all_ops(listing.ops)
        self.uses = ir.Uses(Block(tuple(listing.ops)))
        self.folded: dict[Value, str] = {}
        """How each constant reads inside its users."""
        for op in ops:
            users = self.uses.users(op.result) if (text := self.literal(op)) else []
            # A change must not vanish into an op that is drawn as unchanged.
            if text and users and (op not in changed or all(user in changed for user in users)):
                self.folded[op.result] = text
        depths: dict[Op | None, int] = {None: 0}
        for op in ops:
            depths[op] = depths[listing.parents.get(op)] + 1
        self.ops = [op for op in listing.heads if depths[op] <= _MAX_DEPTH and self._is_worth_a_node(op)]
        self.drawable = set(self.ops)
        self.positions = {op: position for position, op in enumerate(ops)}
        self.too_deep = sum(depths[op] > _MAX_DEPTH for op in ops)

    def literal(self, op: Op) -> str | None:
        """A few characters for a constant or a weight, or for the broadcast of a folded one."""
        if len(op.results) != 1:
            return None
        if "broadcast" in op.decl.traits and len(op.operands) == 1:
            return self.folded.get(op.operands[0])
        if weight_of(op):
            return short_type(op.result.type)
        if (attr := constant_of(op)) is None:
            return None
        number = single_number(attr)
        if number is None:
            return f"const {short_type(op.result.type)}"
        return _shortest(number, op.result.type.scalar)

    def _is_worth_a_node(self, op: Op) -> bool:
        if op.results:
            return op.results[0] not in self.folded
        parent = self.listing.parents.get(op)
        if "returns" in op.decl.traits and not (op.operands or op.inner_ops) and parent:
            return len(parent.blocks) > len(parent.regions)  # Only among branches does it tell anything.
        return not (op.regions and "symbol_table" in op.decl.traits and op is self.listing.ops[0])

    def producers(self, op: Op) -> list[Op]:
        found = (self.uses.definition(value) for value in op.operands[:MAX_INPUTS] if value not in self.folded)
        return [each for each in found if each]

    def consumers(self, op: Op, most: int) -> list[Op]:
        return list(islice((user for result in op.results for user in self.uses.users(result)), most))

    def folded_into(self, op: Op) -> Op | None:
        return self.uses.users(op.results[0])[0] if op.results and op.results[0] in self.folded else None

    # What an SVG calls each op and value.

    def id_of(self, subject: Op | Value) -> str:
        if isinstance(subject, Op):
            return f"op{self.positions[subject]}"
        definition = self.uses.definition(subject)
        return self.id_of(definition) if definition else f"value{self.arguments[subject]}"

    def find(self, id: str) -> Op | Value | None:
        found = re.fullmatch(r"(op|value)([0-9]{1,9})", id)
        if found is None:
            return None
        subjects: Iterable[Op | Value] = self.positions if found[1] == "op" else self.arguments
        return next(islice(subjects, int(found[2]), None), None)

    @cached_property
    def arguments(self) -> dict[Value, int]:
        """The number of each. The values from outside the listing are among them."""
        values = [value for op in self.positions if op.regions for block in op.blocks for value in block.args]
        values += [value for op in self.positions for value in op.operands if value not in self.uses.definitions]
        return {value: number for number, value in enumerate(dict.fromkeys(values))}

    # Arguments and memory.

    @cached_property
    def parameters(self) -> set[Value]:
        """The arguments that are weights rather than data.

        They are named after a scope that uses them. Failing that, weights are many and come before the data.
        """
        found: set[Value] = set()
        for function in (op for op in self.ops if "function" in op.decl.traits and op.regions[0].blocks):
            arguments = function.body.args
            named = [value for value in arguments if self._is_named_after_scope(value)]
            found.update(named or (arguments[:-1] if len(arguments) > MAX_INPUTS else ()))
        return found

    def _is_named_after_scope(self, value: Value) -> bool:
        scopes = (name for user in self.uses.users(value)[:4] for name in scope_of(user))
        return any(f"_{name}_" in f"_{value.name}" for name in scopes)

    @cached_property
    def uses_memory(self) -> bool:
        return any(map(ir.own_effects, self.ops))

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(Module(self._holder))

    @property
    def _holder(self) -> Op:
        """The analyses take one op, so the listing's are put inside one."""
        return Op(unknown_decl("module"), regions=(Region((Block(tuple(self.listing.ops)),)),))

    @cached_property
    def _liveness(self) -> Liveness | None:
        """Lifetimes are drawn for the dialects in which a program can end one, and not in a diff."""
        dialects = filter(None, {op.decl.dialect for op in self.ops})
        if self.change or not any("drop" in decl.traits for dialect in dialects for decl in dialect.ops.values()):
            return None
        return Liveness(self._holder)

    def status(self, op: Op, operand: Value) -> Status | None:
        return self._liveness.status(op, operand) if self._liveness else None

    # Words.

    def detail(self, op: Op, has_edges: bool = True) -> str:
        """The op's own text, without what the node and its edges already say."""
        names, folded = self.listing.names, self.folded
        if "fused" in op.decl.traits:
            kind = "".join(f"{op[name]}, " for name in op.decl.attrs)
            return f"{kind}saves {amount(traffic_saved(op))}"
        if appearance := APPEARANCE.get(op.decl):
            return shortened(appearance.caption(op, lambda value: folded.get(value) or names[value]), _ATTRIBUTES_WIDTH)
        text = _RESULTS_AND_NAME.sub("", self.listing.heads[op][:1000], count=1)
        if "collective" in op.decl.traits and (devices := _DEVICES.search(text)):
            return shortened(devices[1] or "along " + ", ".join(re.findall('"[^"]*"', devices[2])), _DETAIL_WIDTH)
        has_inner_types = op.successors or op.regions or "unknown" in op.decl.traits
        text = _TYPES.sub("", _BRANCH_TYPES.sub(")", text) if has_inner_types else text).strip().removeprefix("() ")
        text = _DEFAULTS.sub("", _COMPOSITE.sub("", text).removesuffix("{}") if is_composite(op) else text)
        literals = {names[value]: folded[value] for value in op.operands if value in folded}
        order_is_moot = len(op.operands) <= 1 or ("commutative" in op.decl.traits and len(set(op.operands)) > 1)
        order_is_moot &= has_edges
        if order_is_moot and not literals and not _VALUE.sub("", text).strip("(), "):
            return ""
        if "constant" in op.decl.traits and single_number(constant_of(op)) is not None:
            return self.literal(op) or ""
        text = _VALUE.sub(lambda name: literals.get(name[0], name[0]), " ".join(text.split()))
        width = _DETAIL_WIDTH + (8 if op.regions else 0)
        if len(text) > width or len(op.operands) == 1:
            # Beside one arrow, a constant that starts a reduction has no order to show.
            has_one_arrow = op.regions and sum(value not in folded for value in op.operands) <= 1
            if (order_is_moot or has_one_arrow) and "parallel" not in op.decl.traits:  # There, those are its counters.
                text = _OPERAND_LIST.sub("", text, count=1).removeprefix(" <{").strip() or text
            else:
                text, width = text.replace("_dims = ", " "), width + _ROOM_FOR_OPERANDS
            text = _DIALECT.sub(r"\1", text)
        return shortened(text, width)

    def other_attributes(self, op: Op, said: str) -> str:
        """Those that follow an op's regions or its types, and so are missing from what is `said` of its first line."""
        if not (op.regions and op.attrs):
            return ""
        later = set(_WORD.findall(" ".join(line[:1000] for line in self.listing.tails[op])))
        known = {*_WORD.findall(said), *(op.decl.attrs.keys() - later), "sym_name", "sym_visibility", SEGMENTS}
        known.update(appearance.shows if (appearance := APPEARANCE.get(op.decl)) else ())
        entries = [(name, attr) for name, attr in stated_attrs(op) if name not in known]
        return shortened(Printer(brief=True).entries(entries), _ATTRIBUTES_WIDTH)

    def rarest(self, tasks: Collection[str], most: int) -> str:
        """The ops that the rest of the program has least of tell the most, as `tanh` does of a GELU."""
        return ", ".join(sorted(tasks, key=self._commonness.__getitem__)[:most]) + ", …" * (len(tasks) > most)

    @cached_property
    def _commonness(self) -> Counter[str]:
        return Counter(map(task_of, self.ops))

    def heading(self, op: Op) -> str:
        return f"{title_of(op)} {self.detail(op)}".strip()

    def summary(self, block: Block, most: int) -> list[str]:
        """A block in a few short lines, of which the last is its terminator."""
        ops = [op for op in block.ops if op in self.drawable]
        lines = []
        for op in ops if len(ops) <= most else [*ops[: most - 2], ops[-1]]:
            name = f"{self.listing.names[op.results[0]].partition('#')[0]} = " if op.results else ""
            lines.append(shortened(f"{name}{title_of(op)} {self.detail(op, has_edges=False)}".strip(), _LINE_WIDTH))
        return lines if len(ops) <= most else [*lines[:-1], f"… {len(ops) - most + 1:,} more", lines[-1]]


def _shortest(number: Any, type: ir.Type) -> str:
    """The fewest digits that read back as this number in this type. A whole number keeps all its digits."""
    if isinstance(number, complex) and isinstance(type, ir.ComplexType):
        return f"({_shortest(number.real, type.part)},{_shortest(number.imag, type.part)})"
    if not isinstance(number, float) or (number.is_integer() and abs(number) < _WHOLE_BELOW):
        return str(number).lower()
    with np.errstate(all="ignore"):
        rounded = (float(f"{number:.{digits}g}") for digits in range(1, 17))
        return str(next((each for each in rounded if float(type.dtype.type(each)) == number), number))


def names_in(text: str) -> set[str]:
    return set(_VALUE.findall(text))


def short_type(type: ir.Type) -> str:
    """A tensor's type as JAX writes it, `f32[4,8]`, since edges have little room."""
    if type is UNKNOWN_TYPE:
        return "?"
    if not isinstance(type, ir.TensorType | ir.MemRefType):
        return shortened(str(type), _DETAIL_WIDTH)
    sizes = "*" if type.dims is None else ",".join("?" if size is None else str(size) for size in type.dims)
    return shortened(f"{'&' if isinstance(type, ir.MemRefType) else ''}{type.element}[{sizes}]", _DETAIL_WIDTH)
