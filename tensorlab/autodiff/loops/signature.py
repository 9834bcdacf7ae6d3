"""The arguments and results of a gradient, and the statements that connect them with the sweeps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tensorlab.autodiff.loops.preparation import plain, with_own_locals
from tensorlab.autodiff.loops.tapes import copy
from tensorlab.ir import FloatType, MemRefType, Type, UnsupportedError, Value
from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, Load, Nest, Statement, Store, Var, Whole, uncast, walk
from tensorlab.loops.arithmetic import compare
from tensorlab.loops.reading import memref_argument
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import writes_of


class Signature:
    """Holds each input, output and cotangent in a buffer. The body works on copies of what it would change."""

    def __init__(self, primal: Nest, wrt: Sequence[int], updated: Sequence[int] | None) -> None:
        self.primal, self.wrt, self.location = primal, wrt, primal.function.location
        self.prologue: list[Statement] = []
        self._copier = Copier()
        body = with_own_locals(replace(primal, body=plain(simplify(primal.body)))).body
        for statement in walk(body):
            if isinstance(statement, Store | Effect):
                self._shadow(statement.writes)
        self.copies = list(self._copier.buffers.values())
        held = {at: self._held(primal.arguments[at]) for at in dict.fromkeys(wrt)}
        self.inputs = [held[at] for at in wrt]
        self.body = self._copier.body(body)
        self.cotangents: list[Buffer | Var] = []
        self.seeds: dict[Buffer, list[Buffer]] = {}
        """The cotangents of each output. One buffer may be returned twice."""
        for output in self._outputs(body, updated):
            self._seed(self._copier.expr(uncast(output)), output.type)

    def _outputs(self, body: Body, updated: Sequence[int] | None) -> list[Expr]:
        memrefs = {at: each for at, each in enumerate(self.primal.arguments) if isinstance(each, Buffer)}
        if updated is None:
            updated = [at for at, each in memrefs.items() if each in writes_of(body) and not self.primal.results]
        if not updated and not self.primal.results:
            message = f"@{self.primal.function.symbol} has no result and writes no argument, so it has no gradient."
            raise UnsupportedError(message, self.location)
        return [*self.primal.results, *(Whole(memrefs[at]) for at in updated)]

    def _shadow(self, written: frozenset[Buffer]) -> None:
        for buffer in written:
            if not buffer.is_local and buffer not in self._copier.buffers:
                local = self._copier.buffers[buffer] = Buffer(buffer.name, buffer.element, buffer.shape)
                self.prologue += [Declare(local), copy(buffer, local)]

    def _held(self, argument: Buffer | Var) -> Buffer:
        if isinstance(argument, Buffer):
            return self._copier.buffers.get(argument, argument)
        variable = Buffer(argument.value.name, argument.type)
        self.prologue += [Declare(variable), Store(variable, (), argument)]
        self._copier.replacements[argument] = variable[()]
        return variable

    def _seed(self, output: Expr, type: Type) -> None:
        name = output.buffer.name if isinstance(output, Whole | Load) else None
        value = Value(type, f"d{name or 'out'}")
        self.cotangents.append(cotangent := memref_argument(value) if isinstance(type, MemRefType) else Var(value))
        if not isinstance(type.scalar, FloatType):
            return
        if isinstance(output, Whole):
            buffer = output.buffer
        else:
            buffer = Buffer("out", type)
            self.body += plain((Declare(buffer), Store(buffer, (), output, location=self.location)))
        self.seeds.setdefault(buffer, []).append(seed := self._held(cotangent))
        for given, size in zip(seed.shape, buffer.shape, strict=True):
            if given is not size and not size.reads:
                message = f"cotangent {len(self.cotangents) - 1} must have the shape of its output"
                self.prologue.append(Effect.asserting(compare("eq", given, size), message, self.location))

    def nest(self, body: Body, gradients: Sequence[Buffer]) -> Nest:
        inputs = [self.primal.arguments[at] for at in self.wrt]
        pairs = zip(inputs, gradients, strict=True)
        results = tuple(Whole(gradient) if isinstance(each, Buffer) else gradient[()] for each, gradient in pairs)
        return Nest(self.primal.function, (*self.primal.arguments, *self.cotangents), body, results)
