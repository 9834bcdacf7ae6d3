"""Holding a buffer in a tensor, from the start of the function to its end, once array code touches it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tensorlab.conversions.vectorize_loops.tensors import (
    boxed,
    filled,
    held_as,
    hlo,
    is_element,
    reshaped,
    shape_of,
    unboxed,
)
from tensorlab.dialects._boxes import whole_box
from tensorlab.dialects.loop.slices import Entries, read_slice, write_slice
from tensorlab.ir import Builder, TensorType, Value, index
from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, Load, Nest, Statement, Store, Whole, walk
from tensorlab.loops.arithmetic import apply, constant
from tensorlab.loops.reductions import combined
from tensorlab.loops.rewriting import expand, transform, with_expressions
from tensorlab.loops.statements import buffers_in


def fits_a_tensor(buffer: Buffer) -> bool:
    return is_element(buffer.element) and all((size.number or 0) > 0 for size in buffer.shape)


class Memory:
    def __init__(self, written: frozenset[Buffer]) -> None:
        self.written = written
        """What the function writes. The rest may be read-only."""
        self.tensors: dict[Buffer, Buffer] = {}
        """For each buffer, the variable that holds all of its contents."""
        self.scalars: set[Buffer] = set()
        """Those without a shape that array code updates. They stay as they are."""

    def tensor(self, buffer: Buffer) -> Buffer:
        shape = tuple(size.number for size in buffer.shape)
        return self.tensors.setdefault(buffer, Buffer(buffer.name, TensorType(shape, held_as(buffer.element))))

    def finish(self, nest: Nest, body: Body) -> Nest:
        """The nest with this body, whose scalar statements now use the tensors too, unless they need a memref."""
        whole = {buffer for statement in walk(body) for buffer in buffers_in(statement.expressions)}
        whole.update(returned := buffers_in(nest.results))
        outer = [buffer for buffer in self.tensors if not buffer.is_local]
        body = (
            *(each for buffer in outer for each in (Declare(self.tensors[buffer]), *self._fetch([buffer]))),
            *expand(body, lambda statement: self._statement(statement, whole)),
        )
        stale = [buffer for buffer in outer if buffer in self.written] + [each for each in returned if each.is_local]
        return replace(nest, body=(*body, *self._flush(stale)), results=tuple(map(self._expr, nest.results)))

    def _statement(self, statement: Statement, whole: set[Buffer]) -> Body:
        match statement := with_expressions(statement, self._expr):
            case Declare(buffer) if tensor := self.tensors.get(buffer):
                zeros = Store(tensor, (), filled(0, buffer.element, shape_of(tensor[()])), location=statement.location)
                return (*[statement] * (buffer in whole), Declare(tensor), zeros)
            case Declare(buffer) if buffer in self.scalars:
                return statement, Store(buffer, (), constant(0, buffer.element))
            case Store(buffer, indices, value, kind) if tensor := self.tensors.get(buffer):
                value = combined(kind, self._element(statement.target), value) if kind else value
                element, shape = reshaped(boxed(value), [1] * len(indices)), shape_of(tensor[()])
                args = tensor[()], element, *map(boxed, indices)
                updated = hlo("dynamic_update_slice", *args, shape=shape, element=element.type.scalar)
                return (Store(tensor, (), updated, location=statement.location),)
            case Effect(_, args):
                used = [buffer for buffer in buffers_in(args) if buffer.is_local or buffer in self.written]
                return (*self._flush(used), statement, *self._fetch(statement.writes))
        return (statement,)

    def _expr(self, expr: Expr) -> Expr:
        return transform(expr, lambda part: self._element(part) if isinstance(part, Load) else part)

    def _element(self, load: Load) -> Expr:
        if not (tensor := self.tensors.get(load.buffer)):
            return load
        ones, element = [1] * len(load.indices), tensor.element.scalar
        box = hlo("dynamic_slice", tensor[()], *map(boxed, load.indices), shape=ones, element=element, slice_sizes=ones)
        return unboxed(reshaped(box, ()), load.type)

    def _fetch(self, buffers: Iterable[Buffer]) -> list[Statement]:
        statements: list[Statement] = []
        for buffer, tensor, type, box in self._boxes(buffers):
            read_slice(builder := Builder(), Value(buffer.type), box, type)
            read = tensor if type is tensor.element else Buffer(None, type)
            statements += [Declare(read)] * (read is not tensor) + [Effect(builder.ops[0], (Whole(buffer),), (read,))]
            if read is not tensor:
                statements.append(Store(tensor, (), apply("arith.index_cast", read[()], type=tensor.element)))
        return statements

    def _flush(self, buffers: Iterable[Buffer]) -> list[Statement]:
        statements: list[Statement] = []
        for buffer, tensor, type, box in self._boxes(buffers):
            write_slice(builder := Builder(), Value(type), Value(buffer.type), box)
            contents = apply("arith.index_cast", tensor[()], type=type) if buffer.element is index else tensor[()]
            statements.append(Effect(builder.ops[0], (contents, Whole(buffer))))
        return statements

    def _boxes(self, buffers: Iterable[Buffer]) -> Iterator[tuple[Buffer, Buffer, TensorType, list[Entries]]]:
        chosen = set(buffers)
        for buffer, tensor in self.tensors.items():
            if buffer in chosen:
                shape = shape_of(tensor[()])
                yield buffer, tensor, TensorType(shape, buffer.element), whole_box(shape)
