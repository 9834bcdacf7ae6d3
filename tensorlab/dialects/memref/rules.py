"""How `canonicalize` simplifies `memref`: it moves what is known of shapes into types, and looks through casts."""

from __future__ import annotations

from tensorlab.dialects._shaped import refined, shaped, shared_rules, size_operand, static_dim
from tensorlab.dialects.memref.casts import is_castable, only_forgets
from tensorlab.dialects.memref.dialect import memref, memref_type
from tensorlab.ir import Op, Value, compatible
from tensorlab.ir.machine import Array
from tensorlab.ir.memory_access import ALLOCATION
from tensorlab.rewrite import Rewriter, rule


@rule("memref.dim(source, const(axis))")
def known_dim(source: Value, axis: Array, builder: Rewriter) -> Value | int | None:
    if (size := static_dim(source, int(axis))) is not None:
        return size
    made = builder.definition(source)
    return size_operand(shaped(source), made["dynamicSizes"], int(axis)) if made and made.decl in ALLOCATION else None


@rule("memref.cast(memref.cast(source))")
def cast_chain(source: Value, op: Op) -> Op | None:
    """The type in the middle may go if it claims nothing that the two ends do not."""
    first, middle, last = memref_type(source), memref_type(op.operands[0]), memref_type(op.result)
    claims_nothing = only_forgets(first, middle) or only_forgets(last, middle)
    return op.replace(operands=[source]) if is_castable(first, last) and claims_nothing else None


@rule("memref.load | memref.store | memref.dim | memref.rank | memref.dealloc | memref.copy")
def through_casts(op: Op, builder: Rewriter) -> Op | None:
    """A cast that only forgets is no help to an op that takes a memref of any shape."""

    def uncast(value: Value) -> Value:
        cast = builder.definition(value)
        if cast is None or cast.name != "memref.cast" or (op.name == "memref.store" and value is op["value"]):
            return value
        source = memref_type(cast.operands[0])
        is_usable = only_forgets(source, memref_type(value)) and (op.name != "memref.dim" or source.dims != ())
        return cast.operands[0] if is_usable else value

    operands = tuple(map(uncast, op.operands))
    if op.name == "memref.copy" and not compatible(operands[0].type, operands[1].type):
        return None
    return None if operands == op.operands else op.replace(operands=operands)


@rule("memref.alloc | memref.alloca")
def constant_sizes(op: Op, builder: Rewriter) -> Value | None:
    type, sizes = refined(shaped(op.result), op["dynamicSizes"], builder)
    if type is op.result.type or memref_type(op.result).layout:
        return None
    attrs = {**dict(op.attrs.items()), "operandSegmentSizes": [len(sizes), 0]}
    made = builder.create(op.decl, sizes, attrs=attrs, results=type)
    return builder.create("memref.cast", made.results, results=op.result.type).result


def _is_only_freed(op: Op, builder: Rewriter) -> bool:
    return builder.uses(op["memref"]) == 1


memref.rules += [
    known_dim,
    *shared_rules(memref),
    cast_chain,
    through_casts,
    constant_sizes,
    rule("memref.dealloc(memref.alloc(*_)) -> ()", where=_is_only_freed, name="memory_that_is_only_freed"),
    rule("memref.copy(memory, memory) -> ()", name="copy_onto_itself"),
]
