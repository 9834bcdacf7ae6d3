"""Writes the text of LLVM IR. Every instruction takes scalars or vectors, and spreads a scalar that meets a vector."""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from typing import NamedTuple

from tensorlab.ir import i64

FLOATS = {"half": "f16", "float": "f32", "double": "f64"}
"""LLVM's floats, and how the name of an intrinsic spells them."""

_FOLDS = {"add": (operator.add, 0), "sub": (operator.sub, 0), "mul": (operator.mul, 1), "and": (operator.and_, -1)}


class Register(NamedTuple):
    """An LLVM value: `lanes` numbers of the type `element`."""

    text: str
    element: str
    lanes: int = 1

    @property
    def type(self) -> str:
        return spell(self.element, self.lanes)

    @property
    def suffix(self) -> str:
        """The type, as the name of an intrinsic spells it."""
        element = "p0" if self.element == "ptr" else FLOATS.get(self.element, self.element)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    @property
    def bits(self) -> int:
        return int(FLOATS.get(self.element, self.element)[1:])

    @property
    def number(self) -> int | None:
        """Its value, if it is a scalar integer constant."""
        return int(self.text) if self.text.lstrip("-").isdigit() else None

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


Operand = Register | float
"""A Python number takes the type of the register beside it."""


def spell(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def constant(number: float, element: str = "i64") -> Register:
    if element not in FLOATS:
        return Register(str(int(number)), element)
    if element == "float":
        (number,) = struct.unpack("f", struct.pack("f", number))
    return Register("0x" + struct.pack(">d", number).hex(), element)


def vector(numbers: Sequence[int], element: str = "i64") -> Register:
    return Register(f"<{', '.join(f'{element} {number}' for number in numbers)}>", element, len(numbers))


class Unit:
    """An LLVM module, whose loops LLVM may unroll or not."""

    def __init__(self, unrolls: bool = True) -> None:
        self.unrolls = unrolls
        self.functions: list[Function] = []
        self.declarations: dict[str, None] = {}
        self._globals: dict[str, str] = {}
        self._nodes: dict[str, str] = {}
        self._numbers = count()

    def unique(self, prefix: str) -> str:
        return f"{prefix}.{next(self._numbers)}"

    def data(self, contents: bytes) -> Register:
        if len(contents) > 1024:
            text = "\\" + contents.hex("\\")
        else:
            text = "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02x}" for b in contents)
        definition = f'private unnamed_addr constant [{len(contents)} x i8] c"{text}", align 16'
        return Register(self._globals.setdefault(definition, f"@data.{len(self._globals)}"), "ptr")

    def metadata(self, fields: str) -> str:
        """A node, which may mention itself as `!self`."""
        return self._nodes.setdefault(fields, f"!{len(self._nodes)}")

    def __str__(self) -> str:
        data = [f"{name} = {definition}" for definition, name in self._globals.items()]
        nodes = [f"{name} = !{{{fields.replace('!self', name)}}}" for fields, name in self._nodes.items()]
        return "\n".join([*map(str, self.functions), *self.declarations, *data, *nodes, ""])


class Function:
    """A function being written. What changes lives in stack slots, which LLVM turns into SSA values."""

    def __init__(self, unit: Unit, header: str) -> None:
        self.unit, self.header = unit, header
        self.prologue: dict[str, list[str]] = {}
        """The lines of the entry block, by the register that they set up."""
        self.lines: list[str] = []
        self.types: dict[str, str] = {}
        self.slots: dict[str, str] = {}
        """By name, the type of each register that `let` defined, and of what each slot holds."""
        self._numbers = count()
        unit.functions.append(self)

    def __str__(self) -> str:
        prologue = chain.from_iterable(self.prologue.values())
        return "\n".join([f"define {self.header} {{", "entry:", *prologue, *self.lines, "}", ""])

    def fresh(self, hint: str | None = None) -> str:
        return f"%{re.sub('[^A-Za-z_]', '', hint)[:40] if hint else 'v'}.{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str, element: str, lanes: int = 1, hint: str | None = None) -> Register:
        name = self.fresh(hint)
        self.lines.append(f"  {name} = {instruction}")
        self.types[name] = spell(element, lanes)
        return Register(name, element, lanes)

    # Arithmetic.

    def spread(self, x: Register, lanes: int) -> Register:
        if x.lanes == lanes:
            return x
        if x.text[0] not in "%@":
            return Register(f"splat ({x})", x.element, lanes)
        type = spell(x.element, lanes)
        first = self.let(f"insertelement {type} poison, {x}, i64 0", x.element, lanes)
        return self.let(f"shufflevector {first}, {type} poison, <{lanes} x i32> zeroinitializer", x.element, lanes)

    def alike(self, *operands: Operand, lanes: int = 1) -> list[Register]:
        registers = [x for x in operands if isinstance(x, Register)]
        element, lanes = registers[0].element if registers else "i64", max([lanes, *(x.lanes for x in registers)])
        return [self.spread(x if isinstance(x, Register) else constant(x, element), lanes) for x in operands]

    def binary(self, opcode: str, left: Operand, right: Operand) -> Register:
        """Sums and products of constants are constants, so that the code generator can see how long a loop is."""
        a, b = self.alike(left, right)
        if opcode in _FOLDS and a.element == "i64" and b.number is not None:
            fold, neutral = _FOLDS[opcode]
            if a.number is not None or b.number == neutral:
                return a if a.number is None else constant(i64.wrap(fold(a.number, b.number)))
        return self.let(f"{opcode} {a}, {b.text}", a.element, a.lanes)

    def ceildiv(self, a: Register, b: Operand) -> Register:
        """Of positive numbers, whose sum may overflow."""
        return self.binary("add", self.binary("udiv", self.binary("sub", a, 1), b), 1)

    def negated(self, x: Register) -> Register:
        return self.let(f"fneg {x}", x.element, x.lanes)

    def compare(self, predicate: str, left: Operand, right: Operand) -> Register:
        a, b = self.alike(left, right)
        return self.let(f"{'fcmp' if a.element in FLOATS else 'icmp'} {predicate} {a}, {b.text}", "i1", a.lanes)

    def select(self, condition: Register, if_true: Operand, if_false: Operand) -> Register:
        a, b = self.alike(if_true, if_false, lanes=condition.lanes)
        return self.let(f"select {condition}, {a}, {b}", a.element, a.lanes)

    def cast(self, opcode: str, x: Register, element: str) -> Register:
        return x if x.element == element else self.let(f"{opcode} {x} to {spell(element, x.lanes)}", element, x.lanes)

    def resize(self, x: Register, element: str, signed: bool = True) -> Register:
        return self.cast("trunc" if int(element[1:]) < x.bits else "sext" if signed else "zext", x, element)

    def freeze(self, x: Register) -> Register:
        """Some number in place of poison, on which a bounds check could be optimised away."""
        return self.let(f"freeze {x}", x.element, x.lanes)

    def any(self, mask: Register) -> Register:
        return mask if mask.lanes == 1 else self.call(f"llvm.vector.reduce.or.{mask.suffix}", "i1", mask)

    def lane(self, x: Register, at: Operand) -> Register:
        return x if x.lanes == 1 else self.let(f"extractelement {x}, {self.alike(at)[0]}", x.element)

    def halves(self, x: Register) -> tuple[Register, Register]:
        if x.lanes == 2:
            return self.lane(x, 0), self.lane(x, 1)
        return self.shuffled(x, x, range(x.lanes // 2)), self.shuffled(x, x, range(x.lanes // 2, x.lanes))

    def shuffled(self, first: Register, second: Register, places: Sequence[int]) -> Register:
        """The lanes at these places, which count on from the first vector into the second."""
        return self.let(f"shufflevector {first}, {second}, {vector(places, 'i32')}", first.element, len(places))

    def call(
        self, name: str, element: str, *args: Register, lanes: int = 1, attributes: str = "", metadata: str = ""
    ) -> Register:
        type = spell(element, lanes)
        self.unit.declarations[f"declare {type} @{name}({', '.join(x.type for x in args)}) nounwind"] = None
        instruction = f"call {type} @{name}({', '.join(map(str, args))}) {attributes}{metadata}"
        if element != "void":
            return self.let(instruction, element, lanes)
        self.do(instruction)
        return Register("", element)

    def intrinsic(self, name: str, *operands: Operand) -> Register:
        first, *others = self.alike(*operands)
        return self.call(f"llvm.{name}.{first.suffix}", first.element, first, *others, lanes=first.lanes)

    # Memory.

    def slot(self, type: str, hint: str | None = None, zeroed: bool = False, align: int = 8) -> Register:
        name = self.fresh(hint)
        self.slots[name], self.prologue[name] = type, [f"  {name} = alloca {type}, align {align}"]
        if zeroed:
            size = f"ptrtoint (ptr getelementptr ({type}, ptr null, i64 1) to i64)"
            self.unit.declarations["declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)"] = None
            self.prologue[name].append(f"  call void @llvm.memset.p0.i64(ptr {name}, i8 0, i64 {size}, i1 false)")
        return Register(name, "ptr")

    def offset(self, pointer: Register, element: str, by: Operand) -> Register:
        (steps,) = self.alike(by)
        return self.let(f"getelementptr {element}, {pointer}, {steps}", "ptr", steps.lanes)

    def load(self, pointer: Register, element: str, lanes: int = 1, hint: str | None = None) -> Register:
        return self.let(f"load {spell(element, lanes)}, {pointer}, align 8", element, lanes, hint)

    def store(self, x: Register, pointer: Register) -> None:
        self.do(f"store {x}, {pointer}, align 8")

    # Control.

    def start(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")

    def jump(self, label: str, then: str | None = None, metadata: str = "") -> None:
        """Ends the block. What follows goes in the block `then`, by default the one jumped to."""
        self.do(f"br label {label}{metadata}")
        self.start(then or label)

    def leave_unless(self, condition: Register, label: str) -> None:
        onwards = self.fresh("then")
        self.do(f"br {condition}, label {onwards}, label {label}")
        self.start(onwards)

    @contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        end = self.fresh("end")
        self.leave_unless(condition, end)
        yield
        self.jump(end)

    @contextmanager
    def repeating(self, hint: str | None = None, is_cold: bool = False) -> Iterator[str]:
        """An endless loop. Gives the label after it. LLVM spends no time on one that is cold."""
        head, end = self.fresh(f"{hint or ''}_loop"), self.fresh(f"{hint or ''}_done")
        self.jump(head)
        yield end
        ban = "disable_nonforced" if is_cold else None if self.unit.unrolls else "unroll.disable"
        hints = ban and self.unit.metadata("!self, " + self.unit.metadata(f'!"llvm.loop.{ban}"'))
        self.jump(head, then=end, metadata=f", !llvm.loop {hints}" if hints else "")

    @contextmanager
    def counting(
        self, start: Operand, stop: Operand, step: int = 1, hint: str | None = None, is_cold: bool = False
    ) -> Iterator[Register]:
        """A loop over `range(start, stop, step)`, where `stop + step` does not overflow."""
        counter = self.slot("i64")
        self.store(self.alike(start)[0], counter)
        with self.repeating(hint, is_cold) as end:
            at = self.load(counter, "i64", hint=hint)
            self.leave_unless(self.compare("slt", at, stop), end)
            yield at
            self.store(self.binary("add nsw", at, step), counter)
