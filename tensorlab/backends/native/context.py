"""What the code generator knows at one point of a kernel, and how the kernel gives up there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from tensorlab.analysis.processor import vector_bits
from tensorlab.backends.native.failures import message_of
from tensorlab.backends.native.outlining import Part, outline
from tensorlab.backends.native.writer import Function, Register, Unit, constant
from tensorlab.ir import Location, Type, Value, index
from tensorlab.loops import Buffer, Expr, Loop, Var
from tensorlab.loops.arithmetic import compare, unwrapped
from tensorlab.loops.facts import Facts

MAX_OPTIMISED_DEPTH = 32
"""LLVM's time grows as about the cube of how deep loops are nested, so beyond this it is told not to optimise."""

TRUE = constant(1, "i1")
RUN = Register("%run", "ptr")
"""Every routine's first argument: the state of this call, which only the runtime looks into."""


class Routine(Function):
    """The kernel, or a parallel loop's body. It leaves through `%exit`, failed or not, which frees its memory."""

    def __init__(self, unit: Unit, header: str) -> None:
        width = f'"prefer-vector-width"="{vector_bits()}" "min-legal-vector-width"="{vector_bits()}"'
        super().__init__(unit, header)
        self.attributes = f"nounwind {width}"
        self.parts: list[Part] = []
        self.holders: list[Register] = []
        self.stack_bytes = 0
        self.failures = 0
        """How many checks it has. Neither an interrupt nor a lack of memory is the program's failure."""
        self.written: frozenset[Buffer] = frozenset()
        self.at_risk: frozenset[Buffer] = frozenset()
        """What may have been written so far, and what may have been by the time that a check fails."""
        self.listens = False
        """Whether it has a loop that Ctrl-C stops."""
        self.deepest = 0

    def fail_if(self, condition: Register, message: str, location: Location, *details: Register) -> None:
        """The message has a `{}` for each detail. Of vectors, the first lane that fails is reported."""
        if condition.number != 0:
            self.failures += 1
            self.give_up_if(condition, message, location, *details)

    def give_up_if(self, condition: Register, message: str, location: Location, *details: Register) -> None:
        failure, onwards = self.fresh("fail"), self.fresh("ok")
        self.do(f"br {self.any(condition)}, label {failure}, label {onwards}")
        self.start(failure)
        if condition.lanes > 1 and details:
            bits = self.let(f"bitcast {condition} to i{condition.lanes}", f"i{condition.lanes}")
            first = self.call(f"llvm.cttz.{bits.suffix}", bits.element, bits, TRUE)
            details = tuple(self.lane(detail, first) for detail in details)
        text = self.unit.data(message_of(message, location, len(details)))
        self.service("fail", "void", text, *[*details, constant(0), constant(0)][:2], attributes="cold")
        self.jump("%exit", then=onwards)

    def stop_if_asked(self, location: Location) -> None:
        if not self.listens:
            self.unit.declarations["declare ptr @tensorlab_bell(ptr) nounwind"], self.listens = None, True
            self.prologue["%bell"] = [f"  %bell = call ptr @tensorlab_bell({RUN})"]
        is_ringing = self.compare("ne", self.let("load volatile i32, ptr %bell", "i32"), 0)
        with self.when(is_ringing):
            is_over = self.service("is_interrupted", "i1", attributes="cold memory(inaccessiblemem: readwrite)")
            self.give_up_if(is_over, "the run was interrupted.", location)

    def service(self, name: str, element: str, *args: Register, attributes: str = "") -> Register:
        return self.call(f"tensorlab_{name}", element, RUN, *args, attributes=attributes)

    def finish(self) -> None:
        if self.deepest > MAX_OPTIMISED_DEPTH:
            self.attributes += " noinline optnone"
        self.header += f" {self.attributes}"
        self.jump("%exit")
        for holder in self.holders:
            self.call("tensorlab_free", "void", holder)
        self.do("ret void")
        if self.parts:
            outline(self, self.parts, self.attributes, pinned=self.holders)


class Place(NamedTuple):
    """Where a buffer's elements are, row by row."""

    pointer: Register
    shape: tuple[Expr, ...]
    tag: str
    """Alias metadata, which differs from that of every other buffer."""
    lanes: int = 1
    """A local of a vectorised loop has a vector for each element."""
    atomic: bool = False
    """Whether other threads may be reducing into the same elements."""
    holder: Register | None = None
    """Where the block of heap memory is noted."""


@dataclass
class Context:
    f: Routine
    facts: Facts = field(default_factory=Facts)
    """Only those that hold even where an integer wraps around, since a wrong proof would end the process."""
    known: dict[Expr, Register] = field(default_factory=dict)
    """What has been computed, and still holds. A bounds check that has passed is a condition known to be true."""
    places: dict[Buffer, Place] = field(default_factory=dict)
    depth: int = 0
    """How many loops are around."""
    copies: int = 1
    """How often unrolling repeats this code."""
    is_threaded: bool = False
    is_cold: bool = False
    """Whether this is the copy of a loop that runs when a subscript may be out of bounds."""
    is_in_parts: bool = False
    """Whether this code is so long that it is compiled in parts."""

    # Inside a vectorised loop.
    lanes: int = 1
    varying: frozenset[Buffer] = frozenset()
    """The locals that hold another value in each lane."""
    uniform: frozenset[Buffer] = frozenset()
    """The loop's other locals, of which one serves all lanes."""
    ramp: tuple[Expr, Register, int] | None = None
    """The loop's variable, its value in the first lane, and its step."""
    mask: Register | None = None
    """The lanes that take part, unless all do. There is always at least one."""

    def nested(self) -> Context:
        """For code that may not run, whose registers are of no use afterwards."""
        return replace(self, known=dict(self.known), places=dict(self.places))

    def forget(self, written: frozenset[Buffer]) -> None:
        self.facts = self.facts.despite(written)
        self.known = {expr: x for expr, x in self.known.items() if expr.reads.isdisjoint(written)}

    def forget_since(self, earlier: Mapping[Expr, Register]) -> None:
        """Keeps only what was known earlier, and what cannot be computed again."""
        self.known = {expr: x for expr, x in self.known.items() if expr in earlier or isinstance(expr, Var)}

    def bind(self, x: Register, type: Type) -> Expr:
        """An expression that stands for a register."""
        self.known[expr := Var(Value(type))] = x
        return expr

    def learn(self, condition: Expr, holds: bool = True) -> None:
        if self.facts.never_wraps(condition):
            self.facts = self.facts.given(condition, holds)

    def is_natural(self, at: Expr) -> bool:
        return self.known.get(compare("sge", at, 0)) is TRUE or self.facts.proves(at)

    def subscript(self, at: Expr) -> Expr:
        """Without the counting back from the size, if it is known not to be negative."""
        written = unwrapped(at)
        return written if written is at or self.is_natural(written) else at

    def is_within(self, at: Expr, size: Expr) -> bool:
        """The subscript's own sum may wrap around on the way, since it ends between its bounds."""
        if self.known.get(compare("ult", at, size)) is TRUE:
            return True
        return self.facts.is_within(at, size) and all(map(self.facts.never_wraps, (size, *at.linear.terms)))

    def active(self, condition: Register) -> Register:
        return self.f.binary("and", condition, self.mask) if self.mask else condition

    def fail_if(self, condition: Register, message: str, location: Location, *details: Register) -> None:
        self.f.fail_if(self.active(condition) if condition.lanes > 1 else condition, message, location, *details)

    @contextmanager
    def where(self, condition: Register, fact: Expr | None = None, holds: bool = True) -> Iterator[Context]:
        """For code that runs only if the condition holds, or only in the lanes in which it does."""
        inner = self.nested()
        if fact is not None:
            inner.learn(fact, holds)
        if condition.lanes > 1:
            inner.mask = condition = self.active(condition)
        with self.f.when(self.f.any(condition)):
            yield inner


@lru_cache(maxsize=256)
def facts_inside(facts: Facts, loop: Loop) -> Facts:
    """A bound that may have wrapped around says nothing."""
    start, stop = (bound if facts.never_wraps(bound) else Var(Value(index)) for bound in (loop.start, loop.stop))
    return facts.inside(loop.replace(start=start, stop=stop))
