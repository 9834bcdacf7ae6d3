"""How the ops that allocate, copy, free and take apart whole memrefs become statements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tensorlab.dialects._boxes import box_parts
from tensorlab.dialects._reductions import OF_SCALAR_OP
from tensorlab.dialects._shaped import with_sizes
from tensorlab.dialects.memref.atomics import combining_op
from tensorlab.dialects.memref.casts import is_castable
from tensorlab.dialects.memref.descriptors import metadata
from tensorlab.dialects.memref.dialect import memref_type
from tensorlab.ir import Builder, MemRefType, Op, Type, Value, i1, i8, index, op_decl
from tensorlab.ir.layouts import placed
from tensorlab.ir.memory_access import ALLOCATION
from tensorlab.loops.arithmetic import apply, as_index, compare, constant, floordiv, minimum, times
from tensorlab.loops.expressions import Buffer, Expr, Load, Whole, as_expr
from tensorlab.loops.memrefs import copying, dense_strides, descriptor, view_of
from tensorlab.loops.reading.reader import STATEMENTS, Reader
from tensorlab.loops.reading.values import refuse
from tensorlab.loops.statements import Declare, Effect, Store
from tensorlab.loops.views import Indices, View, uncast


def _require_equal(reader: Reader, first: Indices, second: Indices, message: str) -> None:
    for a, b in zip(first, second, strict=True):
        if a is not b:
            reader.statements.append(Effect.asserting(compare("eq", a, b), message, reader.op.location))


# Allocating and freeing.


def _declare(reader: Reader, op: Op, shape: Indices, type: MemRefType) -> View:
    """Gives the op's result a new buffer."""
    if type.layout and type.is_static:
        placed(type, type.static_shape)  # Which refuses elements that overlap.
    name, declared = op.result.name if op.result.is_named else None, type if type.layout or not type.is_static else None
    buffer = Buffer(name, type.element, tuple(shape), ALLOCATION.get(op.decl) or "heap", type.space, declared)
    reader.allocated[buffer] = reader.statements, len(reader.statements)
    reader.statements.append(Declare(buffer, location=op.location))
    reader.env[op.result] = Whole(buffer)
    return View(buffer, shape)


def _stated_shape(reader: Reader, op: Op, sizes: Sequence[Value]) -> Indices:
    reader.settle(sizes)
    return [*map(as_expr, with_sizes(memref_type(op.result).shape, reader.values.of(sizes)))]


def _alloc(reader: Reader, op: Op) -> None:
    """Bytes that are only ever viewed as elements of one type become a row of those."""
    if op["symbolOperands"]:
        raise refuse(op, "gives a memref whose layout depends on data")
    type, shape = memref_type(op.result), _stated_shape(reader, op, op["dynamicSizes"])
    if (element := _viewed_as(reader, op.result)) is not None:
        shape = [floordiv(shape[0], element.dtype.itemsize)]
        type = MemRefType((shape[0].number,), element, None, type.space)
    _declare(reader, op, shape, type)


def _viewed_as(reader: Reader, memref: Value) -> Type | None:
    if memref.type.scalar is not i8:
        return None
    users = [op for op in reader.uses.users(memref) if op.name != "memref.dealloc"]
    elements = {op.result.type.scalar if op.name == "memref.view" else i8 for op in users}
    return elements.pop() if len(elements) == 1 and i8 not in elements else None


def _free(reader: Reader, memref: Value) -> bool:
    """Whether it was declared in this block, at whose end it now goes."""
    buffer = reader.values.view(memref).buffer
    statements, at = reader.allocated.get(buffer, ([], 0))
    if statements is not reader.statements:
        return False
    reader.protect([buffer])
    statements[at] = statements[at].replace(freed=True)
    del reader.allocated[buffer]
    return True


def _dealloc(reader: Reader, op: Op) -> None:
    if not _free(reader, op["memref"]):
        reader.effect(op)


def _ownership(reader: Reader, op: Op) -> None:
    """A compiled run frees its own memory, so only the results matter."""
    if not reader.is_for_run:
        reader.effect(op)
        return
    for result, retained in zip(op.results, op["retained"], strict=True):
        owned, buffer = constant(False, i1), reader.values.view(retained).buffer
        for memref, condition in zip(op["memrefs"], op["conditions"], strict=True):
            if reader.values.view(memref).buffer is buffer:
                owned = apply("arith.ori", owned, reader.env[condition])
        reader.env[result] = owned


def _address(reader: Reader, op: Op) -> None:
    """It only tells allocations apart."""
    if reader.is_for_run:
        number = reader.addresses.setdefault(reader.values.view(op["source"]).buffer, len(reader.addresses) + 1)
        reader.env[op.result] = as_expr(number << 40)
    else:
        reader.env[op.result] = reader.values.expression(op)


# Copying.


def _copy(reader: Reader, op: Op) -> None:
    """A copy between views becomes loops, in which every analysis sees which elements it touches."""
    if all(isinstance(uncast(each), Whole) for each in reader.values.of(op.operands)):
        reader.effect(op)
        return
    if reader.env[op["source"]] is reader.env[op["target"]]:
        return
    source, target = map(reader.values.view, op.operands)
    if len(source.shape) != len(target.shape):
        raise refuse(op, "copies a memref to one of another rank")
    _require_equal(reader, source.shape, target.shape, "the source and the target of a copy must have one shape")
    reader.protect([target.buffer])
    if source.buffer is target.buffer:  # They may overlap.
        held = Buffer("copied", source.buffer.element, tuple(source.shape))
        source, first = view_of(Whole(held)), source
        reader.statements += Declare(held, freed=True, location=op.location), copying(first, source, op.location)
    reader.statements.append(copying(source, target, op.location))


def _clone(reader: Reader, op: Op) -> None:
    source, type = reader.values.view(op["input"]), memref_type(op.result)
    plain = MemRefType(tuple(size.number for size in source.shape), type.element, None, type.space)
    is_plain = plain is type or is_castable(plain, type)
    if not is_plain and (getattr(type.layout, "symbols", 0) > 0 or type.dims != plain.dims):
        raise refuse(op, "gives a memref whose layout depends on data")
    copy = _declare(reader, op, source.shape, plain if is_plain else type)
    reader.statements.append(copying(source, copy, op.location))
    if copy.buffer.type is not type:
        reader.env[op.result] = apply("memref.cast", Whole(copy.buffer), type=type)


def _realloc(reader: Reader, op: Op) -> None:
    source = reader.values.view(op["source"])
    target = _declare(reader, op, _stated_shape(reader, op, op.operands[1:]), memref_type(op.result))
    kept = target.reindexed([minimum(*source.shape, *target.shape)], tuple)
    reader.statements.append(copying(source, kept, op.location))
    if not _free(reader, op["source"]):
        reader.effect(Builder(op.location).create("memref.dealloc", [op["source"]]))


# Views that are spelled as a `reinterpret_cast`.


def _reinterpreted(reader: Reader, source: Value, shape: Indices, type: MemRefType) -> Expr:
    """The start of the source's allocation, row after row."""
    values = {x: Value(index) for x in (*shape, *dense_strides(shape)) if x.number is None}
    lists = [[values.get(x) or x.number or 0 for x in each] for each in (shape, dense_strides(shape))]
    groups, attrs = box_parts([0], *lists)
    builder = Builder(reader.op.location)
    builder.memref.reinterpret_cast(source, *groups, results=type, **attrs)
    reader.env.update({value: x for x, value in values.items()})
    return reader.values.expression(builder.ops[0])


def _metadata(reader: Reader, op: Op) -> None:
    base, *numbers = op.results
    reader.env[base] = _reinterpreted(reader, op["source"], (), memref_type(base))
    if any(map(reader.uses.users, numbers)):
        found = metadata(descriptor(reader.env[op["source"]]), op["source"])
        reader.env.update(zip(numbers, map(as_expr, found), strict=True))


def _reshape(reader: Reader, op: Op) -> None:
    source, sizes, type = *map(reader.values.view, op.operands), memref_type(op.result)
    if not type.is_ranked:
        raise refuse(op, "gives a memref whose rank depends on data")
    given, shape = [], []
    for axis, dim in enumerate(type.shape):
        size = Value(index)
        reader.env[size] = as_index(Load(sizes.buffer, tuple(sizes.place([as_expr(axis)])), location=op.location))
        reader.settle([size])
        given.append(reader.env[size])
        shape.append(reader.env[size] if dim is None else as_expr(dim))
    before, after = ([reduce(times, each, as_expr(1))] for each in (source.shape, shape))
    _require_equal(reader, given, shape, f"a reshape must be given the sizes of {type}")
    _require_equal(reader, before, after, "a reshape must keep the number of elements")
    reader.env[op.result] = _reinterpreted(reader, op["source"], shape, type)


def _distinct(reader: Reader, op: Op) -> None:
    reader.env.update(zip(op.results, reader.values.of(op.operands), strict=True))


# Atomic updates.


def _atomic(reader: Reader, op: Op) -> None:
    """One that is no reduction is a read and then a write, which is right only for loops that run in order."""
    name = None if op.regions else combining_op(op["kind"])
    is_reduction = name in OF_SCALAR_OP and not reader.uses.users(op.result)
    if not (is_reduction or reader.is_for_run):
        reader.effect(op)
        return
    view = reader.values.view(op["memref"])
    reader.protect([view.buffer])
    element = Load(view.buffer, tuple(view.place(reader.values.of(op["indices"]))), location=op.location)
    if name and is_reduction:
        value, kind = reader.env[op["value"]], OF_SCALAR_OP[name].name
        reader.statements.append(Store(view.buffer, element.indices, value, kind, True, location=op.location))
        return
    reader.env[op.result] = element
    reader.save(op.result)
    if op.regions:
        reader.env[op.body.args[0]], new = reader.env[op.result], reader.variable(op.result)
        reader.statements += reader.block(op.body, [new])
        value = new[()]
    else:
        value = apply(name, reader.env[op.result], reader.env[op["value"]]) if name else reader.env[op["value"]]
    reader.statements.append(Store(view.buffer, element.indices, value, location=op.location))
    reader.exchanged.add(view.buffer)


for _name, _row in {
    "memref.alloc": _alloc,
    "memref.alloca": _alloc,
    "memref.dealloc": _dealloc,
    "bufferization.dealloc": _ownership,
    "memref.extract_aligned_pointer_as_index": _address,
    "memref.copy": _copy,
    "bufferization.clone": _clone,
    "memref.realloc": _realloc,
    "memref.extract_strided_metadata": _metadata,
    "memref.reshape": _reshape,
    "memref.distinct_objects": _distinct,
    "memref.atomic_rmw": _atomic,
    "memref.generic_atomic_rmw": _atomic,
}.items():
    STATEMENTS[op_decl(_name)] = _row
