"""Reading a function as statements.

The reader knows an op by its rows in interfaces. Those of `ir.memory_access` say how it loads, stores, allocates or
views memory. `EXPRESSIONS` and `CONDITIONS` in `values`, and `STATEMENTS` in `reader`, say how to read any other, and
`control` has the rows of loops and branches, and `indices` those of shorthands for arithmetic. An op without a row is
an `Apply`, a `Scope` or an `Effect`.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

import tensorlab.loops.reading.control
import tensorlab.loops.reading.indices
from tensorlab.ir import MemRefType, Op, UnsupportedError, Value, types_of
from tensorlab.ir.effects import is_call
from tensorlab.loops.exactness import with_exact_sums
from tensorlab.loops.expressions import Buffer, Size, Var, Whole, as_expr
from tensorlab.loops.reading.reader import Reader
from tensorlab.loops.reading.values import refuse
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import Nest


def read(function: Op, shared: Container[Value] | None = None) -> Nest:
    """Raises `UnsupportedError` if the function branches between blocks, or chooses among memrefs.

    `shared` are the values to keep in variables. By default they are those that would be computed twice.
    """
    if len(function.regions[0].blocks) != 1:
        why = "branches between blocks" if function.regions[0].blocks else "has no body"
        raise UnsupportedError(f"@{function.symbol} {why}, so it cannot be treated as loop nests.", function.location)
    for op in function.walk():
        if "terminator" in op.decl.traits and op.decl.run and not op.successors:
            raise refuse(op, "ends the run")
        if _hides_subscripts(op):
            raise refuse(op, "keeps vectors in memory")
    reader, arguments = Reader(function, shared), tuple(_argument(function, value) for value in function.body.args)
    for value, argument in zip(function.body.args, arguments, strict=True):
        reader.env[value] = Whole(argument) if isinstance(argument, Buffer) else argument
    body = reader.block(function.body)
    if reader.values.globals and any(map(is_call, function.walk())):
        raise refuse(function, "uses globals that its calls may change")
    nest = with_exact_sums(Nest(function, arguments, body, reader.values.of(function.body.terminator.operands)))
    return replace(nest, body=simplify(nest.body)) if reader.values.has_tested_bounds else nest


def _hides_subscripts(op: Op) -> bool:
    """The lanes of a memref of vectors are not elements, and a vector's affine subscripts could not be written back."""
    types = types_of(op.operands + op.results)
    is_affine = "scoped" in op.decl.traits and bool(op.decl.effects)
    return any(type.scalar.lanes or (is_affine and type.lanes) for type in types)


def _argument(function: Op, value: Value) -> Buffer | Var:
    if not isinstance(type := value.type, MemRefType):
        return Var(value)
    if not type.is_ranked or type.layout is not None:
        raise refuse(function, f"takes {type}, which needs a rank and the default layout")
    return memref_argument(value)


def memref_argument(value: Value) -> Buffer:
    type = value.type
    assert isinstance(type, MemRefType)
    shape = tuple(Size(value, axis) if size is None else as_expr(size) for axis, size in enumerate(type.shape))
    return Buffer(value.name, type.element, shape, "argument", type.space, type, value)
