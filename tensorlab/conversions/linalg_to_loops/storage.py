"""Rewrites a function on tensors into one on memrefs, statement by statement."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from tensorlab.conversions.linalg_to_loops.constants import Constants
from tensorlab.conversions.linalg_to_loops.emitting import Emitter
from tensorlab.conversions.linalg_to_loops.tensors import VIEWS, Tensors, is_tensor, stated
from tensorlab.conversions.linalg_to_loops.views import Tensor, in_box
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.ir import NO_ATTRS, UNIT, ArrayAttr, DictAttr, MemRefType, Op, UnsupportedError, Value
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Effect,
    Expr,
    Load,
    Nest,
    Statement,
    Store,
    Var,
    While,
    Whole,
    declared_in,
    read,
    write,
)
from tensorlab.loops.arithmetic import args_of
from tensorlab.loops.cleanup import cleaned, without_temporaries
from tensorlab.loops.exactness import with_exact_sums
from tensorlab.loops.memrefs import has_views, view_of
from tensorlab.loops.reading import memref_argument
from tensorlab.loops.reading.sharing import shared_values
from tensorlab.loops.rewriting import with_bodies, with_expressions
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import inputs
from tensorlab.passes.meanings import require_traceable


def with_memory(function: Op, constants: Constants, indexed: Collection[Value]) -> Op:
    """`indexed` are the tensors whose subscripts may be out of bounds, which only a buffer of their own would show."""
    shared = shared_values(function.body, lambda op: op.name in VIEWS).union(indexed)
    for op in function, *function.walk():
        # In a variable, a size does not keep the tensor's elements alive, and an element can be a memref's size.
        if op.name == "tensor.dim" or (op.name == "tensor.extract" and op.operands[0] in function.body.args):
            shared.add(op.result)
        for block in op.blocks:  # With their operands in variables, updates of several tensors can be made in turn.
            if len(updates := [each for each in block.ops if each.name == "tensor.insert"]) > 1:
                shared.update(value for each in updates for value in (each.operands[0], *each.operands[2:]))
    conversion = _Conversion(read(function, shared), constants)
    nest = conversion.nest()
    # Only now is it seen which sizes are the same, and need no test.
    if conversion.tensors.sizes or has_views(function):
        nest = with_exact_sums(nest)
        nest = replace(nest, body=simplify(nest.body))
    if any(op.name in ("loop.read_slice", "memref.store") for op in function.walk()):
        nest = cleaned(nest, without_temporaries(declared_in(nest.body) - declared_in(conversion.original.body)))
    return write(nest)


class _Conversion:
    def __init__(self, original: Nest, constants: Constants) -> None:
        self.original, self.b = original, Emitter(original.body)
        self.tensors = Tensors(original, self.b, constants)

    def nest(self) -> Nest:
        nest, function = self.original, self.original.function
        with self.b.about(function.location, f"an argument of @{function.symbol}"):
            arguments = tuple(map(self._argument, nest.arguments))
        self._convert(nest.body)
        results: list[Expr] = []
        with self.b.about(function.body.terminator.location, f"a result of @{function.symbol}"):
            for result in nest.results:
                results.append(self._result(result, results) if is_tensor(result.type) else self._saved(result))
        old = function.attrs.get("arg_attrs")
        items = old.items if isinstance(old, ArrayAttr) else [NO_ATTRS] * len(arguments)
        marks = [dict(each.entries) for each in items if isinstance(each, DictAttr)]
        for mark, before, after in zip(marks, nest.arguments, arguments, strict=True):
            mark.update({} if before is after else {READ_ONLY: UNIT})
        if any(marks):
            function = function.replace(attrs={"arg_attrs": marks})
        return Nest(function, arguments, tuple(self.b.bodies[0].statements), tuple(results))

    def _argument(self, argument: Buffer | Var) -> Buffer | Var:
        if isinstance(argument, Buffer) or not is_tensor(argument.type):
            return argument
        type = MemRefType(stated(argument.type), argument.type.scalar)
        self.tensors.buffers[argument] = buffer = memref_argument(Value(type, argument.value.name))
        return buffer

    def _result(self, result: Expr, others: Sequence[Expr]) -> Expr:
        """Each result has memory of its own."""
        buffer = self.tensors.buffer_of(result)
        if buffer is None or not buffer.is_local or Whole(buffer) in others:
            buffer = self.b.local("result", result.type.scalar, self.b.steadied(self.tensors.shape(result)), False)
            self.tensors.assign(buffer, result)
        return Whole(buffer)

    def _saved(self, expr: Expr) -> Expr:
        """A scalar that is needed after the end of its body, where the buffers that it reads are freed."""
        x = self.tensors.scalar(expr)
        return x if all(buffer.is_variable for buffer in x.reads) else self.b.variable(None, x)

    def _convert(self, body: Body) -> None:
        for statement in body:
            with self.b.about(statement.location, "this value"):
                self._statement(statement)

    def _nested(self, body: Body) -> Body:
        return self.b.nested(partial(self._convert, body))

    def _statement(self, statement: Statement) -> None:
        b, tensors = self.b, self.tensors
        match statement:
            case Declare(variable):
                b.bodies[-1].variables.add(variable)
                if not (variable.is_variable and is_tensor(variable.element)):  # That gets a buffer when it is set.
                    b.add(statement)
            case Store(variable, _, value) if is_tensor(value.type):
                tensors.assign(tensors.buffer_for(variable, tensors.shape(value)), value)
            case Store(variable, _, value) if args_of(value, "tensor.dim") and variable in b.steady:
                (tensors.sizes[variable[()]],) = (size,) = b.steadied((tensors.scalar(value),))
                b.add(statement.replace(value=size))  # The shape of a memref may read the variable.
            case Effect(op) if any(is_tensor(value.type) for value in (*inputs(op), *op.results)):
                with b.about(op.location, f"'{op.name}'"):
                    self._effect(statement)
            case While(before, condition, body):
                tests: list[Expr] = []

                def test() -> None:
                    self._convert(before)
                    tests.append(self._saved(condition))

                b.add(statement.replace(before=b.nested(test), condition=tests[0], body=self._nested(body)))
            case _:
                b.add(with_bodies(with_expressions(statement, tensors.scalar), self._nested))

    def _effect(self, effect: Effect) -> None:
        op = effect.op
        if op.name != "loop.read_slice":
            require_traceable(op)
            raise UnsupportedError("cannot become loops.")
        memref, *operands = map(self.tensors.scalar, effect.args)
        shape, where = in_box(op, op.result, operands)
        box = view_of(memref).reindexed(shape, lambda at: where(tuple(at)))
        buffer = self.tensors.buffer_for(effect.results[0], shape)
        self.b.put(
            buffer, Tensor(buffer.shape, lambda at: Load(box.buffer, tuple(box.place(at)), location=op.location))
        )
