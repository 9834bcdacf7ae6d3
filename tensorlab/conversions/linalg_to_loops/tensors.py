"""Where each tensor lives, and what the ops of `tensor` do to that memory."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from tensorlab.conversions.building import needs_static
from tensorlab.conversions.linalg_to_loops.constants import Constants
from tensorlab.conversions.linalg_to_loops.emitting import Emitter
from tensorlab.conversions.linalg_to_loops.in_place import heirs
from tensorlab.conversions.linalg_to_loops.views import (
    Indices,
    Tensor,
    count_of,
    everywhere,
    in_box,
    reshaped,
    tensor_in,
)
from tensorlab.dialects._mixed import static_entries
from tensorlab.dialects._shaped import with_sizes
from tensorlab.ir import Shape, TensorType, Type, UnsupportedError
from tensorlab.loops import Apply, Buffer, Choice, Expr, If, Load, Nest, Number, Store, Var, as_expr
from tensorlab.loops.arithmetic import apply, args_of, as_index
from tensorlab.loops.reductions import assignment
from tensorlab.loops.rewriting import with_parts
from tensorlab.loops.statements import op_of
from tensorlab.passes.meanings import require_traceable

VIEWS = frozenset(
    f"tensor.{name}"
    for name in ("cast", "collapse_shape", "empty", "expand_shape", "extract_slice", "reshape", "splat")
)
"""The ops whose results need no memory."""


def is_tensor(type: Type) -> bool:
    return isinstance(type, TensorType)


def stated(type: Type) -> Shape:
    assert isinstance(type, TensorType)
    if not type.is_ranked:
        raise needs_static(type)
    return type.shape


class Tensors:
    """Those of one function."""

    def __init__(self, nest: Nest, b: Emitter, constants: Constants) -> None:
        self.b, self.constants, self.heirs = b, constants, heirs(nest)
        self.buffers: dict[Buffer | Var, Buffer] = {}
        """For each tensor argument, and each variable that holds a tensor and has no heir."""
        self.returned: Collection[Buffer | Var | None] = {*map(self._holder, nest.results)}
        self.sizes: dict[Expr, Expr] = {}
        """What the variables stand for that only remember a size."""

    # Buffers.

    def _holder(self, expr: Expr) -> Buffer | Var | None:
        if isinstance(expr, Load):
            return self.heirs.get(expr.buffer, expr.buffer)
        return expr if isinstance(expr, Var) else None

    def buffer_of(self, expr: Expr) -> Buffer | None:
        """That of an argument or a variable."""
        return self.buffers.get(holder) if (holder := self._holder(expr)) else None

    def buffer_for(self, variable: Buffer, sizes: Sequence[Expr]) -> Buffer:
        """That of a variable that is being set. Its sizes cannot change, nor depend on a branch."""
        holder, bodies, shape = self.heirs.get(variable, variable), self.b.bodies, tuple(sizes)
        if holder not in self.buffers:
            depth = next(at for at, body in enumerate(bodies) if variable in body.variables)
            shape = self.b.steadied(shape)
            if any(size.reads & body.variables for size in shape for body in bodies[depth + 1 :]):
                raise needs_static(variable.element)
            name = "result" if (is_returned := holder in self.returned) else holder.name
            self.buffers[holder] = self.b.local(name, variable.element.scalar, shape, not is_returned, depth)
        elif self.buffers[holder].shape != shape and None in stated(variable.element):
            if variable not in self.b.steady:
                raise needs_static(variable.element)
            self.b.agreed(self.buffers[holder].shape, shape)
        return self.buffers[holder]

    def _stored(self, expr: Expr) -> Tensor:
        buffer = self.b.local(getattr(expr, "hint", None), expr.type.scalar, self.b.steadied(self.shape(expr)))
        self.assign(buffer, expr)
        return tensor_in(buffer)

    def _apart(self, expr: Expr, buffer: Buffer) -> Tensor:
        """A tensor that stays as it is while the buffer is written."""
        is_read = any(self.buffer_of(Load(variable)) is buffer for variable in expr.reads)
        return self._stored(expr) if is_read else self.tensor(expr)

    def _scalar_apart(self, expr: Expr, buffer: Buffer) -> Expr:
        return self.b.variable(None, x) if buffer in (x := self.scalar(expr)).reads else x

    # Writing.

    def assign(self, buffer: Buffer, expr: Expr) -> None:
        """Puts a tensor in a buffer, which may already hold the one that it is an update of."""
        if self.buffer_of(expr) is buffer:
            return
        if isinstance(expr, Choice):
            condition = self.scalar(expr.condition)
            sides = [self.b.nested(partial(self.assign, buffer, side)) for side in (expr.then, expr.otherwise)]
            self.b.add(If(condition, *sides, location=expr.location))
        elif isinstance(expr, Apply) and (write := _WRITERS.get(expr.name)):
            with self.b.about(expr.location, f"'{expr.name}'"):
                write(self, buffer, expr, *expr.args)
        else:
            self.b.put(buffer, self._apart(expr, buffer))

    def _insert(self, buffer: Buffer, expr: Apply, element: Expr, dest: Expr, *indices: Expr) -> None:
        scalar = self.scalar if self.buffer_of(dest) is buffer else partial(self._scalar_apart, buffer=buffer)
        value, *at = map(scalar, (element, *indices))
        self.assign(buffer, dest)
        self.b.add(*assignment(buffer, tuple(at), value, self.b.location))

    def _insert_slice(self, buffer: Buffer, expr: Apply, part: Expr, dest: Expr, *operands: Expr) -> None:
        op, x = op_of(expr), self._apart(part, buffer)
        shape, where = in_box(op, op.operands[0], [self._scalar_apart(each, buffer) for each in operands])
        self.assign(buffer, dest)
        self.b.put(buffer, x._replace(shape=self.b.agreed(x.shape, shape)), where)

    def _concat(self, buffer: Buffer, expr: Apply, *parts: Expr) -> None:
        axis, start = expr.attr("dim"), as_expr(0)

        def shifted(at: Indices) -> Indices:
            return (*at[:axis], at[axis] + start, *at[axis + 1 :])

        for x in [self._apart(part, buffer) for part in parts]:
            self.b.agreed(x.shape, [None if at == axis else size for at, size in enumerate(buffer.shape)])
            self.b.put(buffer, x, shifted)
            start += x.shape[axis]

    def _from_elements(self, buffer: Buffer, expr: Apply, *elements: Expr) -> None:
        values = [self._scalar_apart(element, buffer) for element in elements]
        for at, value in zip(np.ndindex(*[size or 0 for size in stated(expr.type)]), values, strict=True):
            self.b.add(Store(buffer, tuple(map(as_expr, at)), value, location=self.b.location))

    # Reading.

    def shape(self, expr: Expr) -> Indices:
        dims = stated(expr.type)
        if buffer := self.buffer_of(expr):
            return buffer.shape
        if source := args_of(expr, "tensor.cast"):
            return self.b.agreed(self.shape(source[0]), dims)
        if None not in dims:
            return tuple(as_expr(size or 0) for size in dims)
        if isinstance(expr, Choice):
            if (shape := self.shape(expr.then)) != self.shape(expr.otherwise):
                raise needs_static(expr.type)
            return shape
        if update := args_of(expr, "tensor.insert") or args_of(expr, "tensor.insert_slice"):
            return self.shape(update[1])
        if isinstance(expr, Apply) and expr.name == "tensor.concat":
            shapes, axis = [*map(self.shape, expr.args)], expr.attr("dim")
            length = sum((shape[axis] for shape in shapes), as_expr(0))
            return self.b.agreed((*shapes[0][:axis], length, *shapes[0][axis + 1 :]), dims)
        return self.tensor(expr).shape

    def tensor(self, expr: Expr) -> Tensor:
        if buffer := self.buffer_of(expr):
            return tensor_in(buffer)
        if isinstance(expr, Number):
            return self.constants.tensor(expr.attribute, self.b.location)
        if not isinstance(expr, Apply) or (expr.name in _WRITERS and expr.name not in VIEWS):
            return self._stored(expr)
        with self.b.about(expr.location, f"'{expr.name}'"):
            if "constant" in expr.decl.traits:
                return self.constants.tensor(expr.attrs["value"], expr.location)
            return self._view(expr)

    def _view(self, expr: Apply) -> Tensor:
        op, dims = op_of(expr), stated(expr.type)

        def sized(dims: Shape, sizes: Collection[Expr]) -> Indices:
            return tuple(map(as_expr, with_sizes(dims, [*map(self.scalar, sizes)])))

        match expr.name.removeprefix("tensor."), expr.args:
            case "empty", sizes:
                return everywhere(sized(dims, sizes), apply("ub.poison", type=expr.type.scalar))
            case "splat", [element, *sizes]:
                return everywhere(sized(dims, sizes), self.scalar(element))
            case "cast", [source]:
                x = self.tensor(source)
                return x._replace(shape=self.b.agreed(x.shape, dims))
            case "extract_slice", [source, *operands]:
                x, (shape, whole) = self.tensor(source), in_box(op, op.result, [*map(self.scalar, operands)])
                return Tensor(shape, lambda at: x.at(whole(at)))
            case "collapse_shape", [source]:
                x = self.tensor(source)
                shape = tuple(count_of(x.shape[axis] for axis in group) for group in op["reassociation"])
            case "expand_shape", [source, *sizes]:
                x, shape = self.tensor(source), sized(static_entries(op, "output_shape"), sizes)
            case "reshape", [source, listed]:
                x = self.tensor(source)
                entries = [*map(self.scalar, args_of(listed, "tensor.from_elements"))]
                entries = entries or [self.tensor(listed).at((as_expr(axis),)) for axis in range(len(dims))]
                shape = tuple(map(as_index, entries))
            case _:
                require_traceable(op)
                raise UnsupportedError("cannot become loops.")
        shape = self.b.agreed(shape, dims)
        self.b.agreed((count_of(x.shape),), [count_of(shape)])
        return reshaped(x, shape)

    def scalar(self, expr: Expr) -> Expr:
        """The expression with an element of memory for each element of a tensor."""
        done = {}

        def visit(part: Expr) -> Expr:
            if part not in done:
                done[part] = self.sizes.get(part) or converted(part)
            return done[part]

        def converted(part: Expr) -> Expr:
            if not (isinstance(part, Apply) and any(is_tensor(arg.type) for arg in part.args)):
                return with_parts(part, tuple(map(visit, part.parts)))
            with self.b.about(part.location, f"'{part.name}'"):
                if part.name == "tensor.extract":
                    return self.tensor(part.args[0]).at(tuple(map(visit, part.args[1:])))
                if part.name == "tensor.dim" and part.args[1].number in range(len(shape := self.shape(part.args[0]))):
                    return shape[part.args[1].number or 0]
                require_traceable(op_of(part))
                raise UnsupportedError("cannot become loops.")

        return visit(expr)


_WRITERS: dict[str, Callable[..., None]] = {
    "tensor.cast": lambda tensors, buffer, expr, source: tensors.assign(buffer, source),
    "tensor.concat": Tensors._concat,
    "tensor.empty": lambda tensors, buffer, expr, *sizes: None,
    "tensor.from_elements": Tensors._from_elements,
    "tensor.insert": Tensors._insert,
    "tensor.insert_slice": Tensors._insert_slice,
}
"""The ops that fill a buffer in some other way than element by element."""
