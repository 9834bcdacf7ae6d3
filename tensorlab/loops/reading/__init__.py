"""Reading a function as statements.

The reader knows an op by its rows in interfaces. Those of `ir.memory_access` say how it loads, stores, allocates or
views memory. `EXPRESSIONS` and `CONDITIONS` in `values`, and `STATEMENTS` in `reader`, say how to read any other, and
`control` has the rows of loops and branches, `memory` those of ops on whole memrefs, and `indices` those of shorthands
for arithmetic. An op without a row is an `Apply`, a `Scope` or an `Effect`.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

import tensorlab.loops.reading.control
import tensorlab.loops.reading.indices
import tensorlab.loops.reading.memory
from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import MemRefType, Op, UnsupportedError, Value, i8, types_of
from tensorlab.ir.effects import is_call
from tensorlab.ir.layouts import placed
from tensorlab.loops.exactness import with_exact_sums
from tensorlab.loops.expressions import Apply, Buffer, Size, Var, Whole, as_expr
from tensorlab.loops.memrefs import has_views
from tensorlab.loops.reading.reader import Reader
from tensorlab.loops.reading.values import refuse
from tensorlab.loops.rewriting import expand
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import Loop, Nest, Statement, op_of, parts_in


def read(function: Op, shared: Container[Value] | None = None, is_for_run: bool = False) -> Nest:
    """Raises `UnsupportedError` if the function branches between blocks, or chooses among memrefs.

    Args:
        shared: The values to keep in variables. By default they are those that would be computed twice.
        is_for_run: The nest is the whole program, and is to be compiled. Its views are then checked where they are
            made, and no other thread or function sees its memory.
    """
    require_structure(function)
    reader = Reader(function, shared, is_for_run)
    arguments = tuple(_argument(function, value) for value in function.body.args)
    for value, argument in zip(function.body.args, arguments, strict=True):
        reader.env[value] = Whole(argument) if isinstance(argument, Buffer) else argument
    body, results = reader.block(function.body), reader.values.of(function.body.terminator.operands)
    if reader.values.globals and any(map(is_call, function.walk())):
        raise refuse(function, "uses globals that its calls may change")
    if reader.exchanged:
        body = expand(body, lambda each: [each if reader.exchanged.isdisjoint(each.writes) else _in_order(each)])
    if not has_views(function):
        return with_exact_sums(Nest(function, arguments, body, results))
    for part in (*parts_in(body), *(each for result in results for each in result.walk())):
        if isinstance(part, Apply) and part.name == "memref.view" and part.args[0].type.scalar is not i8:
            raise refuse(op_of(part), "gives a memref that is used whole, and not only by element")
    nest = with_exact_sums(Nest(function, arguments, body, results))
    return replace(nest, body=simplify(nest.body))  # Most subscripts are seen to be within their views.


def require_structure(function: Op) -> None:
    if len(function.regions[0].blocks) != 1:
        why = "branches between blocks" if function.regions[0].blocks else "has no body"
        raise UnsupportedError(f"@{function.symbol} {why}, so it cannot be treated as loop nests.", function.location)
    for op in function.walk():
        if "terminator" in op.decl.traits and op.decl.run and not op.successors:
            raise refuse(op, "ends the run")
        if _hides_subscripts(op):
            raise refuse(op, "keeps vectors in memory")


def _in_order(statement: Statement) -> Statement:
    if not isinstance(statement, Loop):
        return statement
    return statement.replace(marks={k: v for k, v in statement.marks.items() if k not in (PARALLEL, VECTORIZE)})


def _hides_subscripts(op: Op) -> bool:
    """The lanes of a memref of vectors are not elements, and a vector's affine subscripts could not be written back."""
    types = types_of(op.operands + op.results)
    is_affine = "scoped" in op.decl.traits and bool(op.decl.effects)
    return any(type.scalar.lanes or (is_affine and type.lanes) for type in types)


def _argument(function: Op, value: Value) -> Buffer | Var:
    if not isinstance(type := value.type, MemRefType):
        return Var(value)
    if not type.is_ranked:
        raise refuse(function, f"takes {type}, which needs a rank")
    if type.layout and type.is_static:
        placed(type, type.static_shape)  # Which refuses elements that overlap.
    return memref_argument(value)


def memref_argument(value: Value) -> Buffer:
    type = value.type
    assert isinstance(type, MemRefType)
    shape = tuple(Size(value, axis) if size is None else as_expr(size) for axis, size in enumerate(type.shape))
    return Buffer(value.name, type.element, shape, "argument", type.space, type, value)
