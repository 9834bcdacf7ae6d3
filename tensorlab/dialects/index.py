"""The `index` dialect: arithmetic on sizes and subscripts. Each op means what one op of `arith` means, in 64 bits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from tensorlab import ir
from tensorlab.dialects._elementwise import BINARY
from tensorlab.dialects._integers import integers
from tensorlab.dialects.arith import arith
from tensorlab.dialects.arith.integers import PREDICATES, SIGNED, UNSIGNED, Reading
from tensorlab.ir import Builder, Dialect, Enum, IntegerType, Interface, Machine, Op, Type, Value, i1, require
from tensorlab.ir.machine import Array
from tensorlab.rewrite import rule

index = Dialect("index", "Arithmetic on sizes and subscripts, which here have 64 bits.")
index.is_partial = True

AS_ARITH: Interface[Callable[[Op], Op]] = Interface("arith op")
"""Gives the op of `arith` that does the same, with the same operands and results."""


def _as_arith(name: str, attrs: Callable[[Op], Mapping[str, object]], op: Op) -> Op:
    decl = arith.ops[name]
    return Op(decl, op.operands, op.results, decl.wrap_attrs(attrs(op)), location=op.location)


def _means(name: str, twin: str, attrs: Callable[[Op], Mapping[str, object]] = lambda op: {}) -> None:
    AS_ARITH[index.ops[name]] = partial(_as_arith, twin, attrs)


def _run(machine: Machine, op: Op, *operands: Array) -> Array:
    twin = AS_ARITH[op.decl](op)
    assert twin.decl.run
    return twin.decl.run(machine, twin, *operands)


for name, twin in {
    "add": "addi",
    "sub": "subi",
    "mul": "muli",
    "divs": "divsi",
    "divu": "divui",
    "ceildivs": "ceildivsi",
    "ceildivu": "ceildivui",
    "floordivs": "floordivsi",
    "rems": "remsi",
    "remu": "remui",
    "maxs": "maxsi",
    "maxu": "maxui",
    "mins": "minsi",
    "minu": "minui",
    "shl": "shli",
    "shrs": "shrsi",
    "shru": "shrui",
    "and": "andi",
    "or": "ori",
    "xor": "xori",
}.items():
    index.op(
        name,
        arith.ops[twin].doc,
        operands=dict.fromkeys(BINARY, "index"),
        results={"result": "index"},
        traits=" ".join(arith.ops[twin].traits),
        syntax="$lhs `,` $rhs attr-dict",
        run=_run,
        safe=arith.ops[twin].safe,
    )
    _means(name, twin)

index.op(
    "cmp",
    arith.ops["cmpi"].doc,
    operands=dict.fromkeys(BINARY, "index"),
    results={"result": "i1"},
    attrs={"pred": index.attribute(Enum("index.cmp_predicate", PREDICATES))},
    traits="pure elementwise",
    syntax="$pred `(` $lhs `,` $rhs `)` attr-dict",
    run=_run,
)
_means("cmp", "cmpi", lambda op: {"predicate": op["pred"]})

_CONSTANTS = {ir.index: "constant", i1: "bool.constant"}
for type, name in _CONSTANTS.items():
    index.op(
        name,
        f"An {type} that is known before the program runs.",
        results={"result": type},
        attrs={"value": "bool" if type is i1 else "index"},
        traits="constant",
        scalars=["value"],
        syntax="attr-dict $value",
        run=_run,
    )
    _means(name, "constant", lambda op: {"value": op.attrs["value"]})

index.op(
    "sizeof", "How many bits an index has.", results={"result": "index"}, traits="pure", syntax="attr-dict", run=_run
)
_means("sizeof", "constant", lambda op: {"value": ir.number_attr(ir.index.width, ir.index)})


def _verify_cast(op: Op) -> None:
    source, target = op.operands[0].type, op.result.type
    has_one_index = (source is ir.index) != (target is ir.index)
    require(has_one_index, f"needs index on exactly one side, so it cannot turn {source} into {target}.")


def _cast(read: Reading, machine: Machine, op: Op, x: Array) -> Array:
    """Unlike those of `arith`, it takes an integer with a sign, and ignores that sign."""
    source = integers(IntegerType(integers(op.operands[0].type).width))
    return integers(op.result.type).wrap(read(source, source.wrap(x) if x.dtype.kind == "u" else x))


for name, twin, read in ("casts", "index_cast", SIGNED), ("castu", "index_castui", UNSIGNED):
    index.op(
        name,
        arith.ops[twin].doc,
        operands={"input": "integer | index"},
        results={"output": "integer | index"},
        traits="pure elementwise cast",
        syntax="$input attr-dict `:` type($input) `to` type($output)",
        verify=_verify_cast,
        run=partial(_cast, read),
    )
    _means(name, twin)


def _make_constant(builder: Builder, value: Array, type: Type) -> Value | None:
    if type not in _CONSTANTS:
        return None
    return builder.create(index.ops[_CONSTANTS[type]], attrs={"value": ir.number_attr(value, type)}).result


index.make_constant = _make_constant
index.rules += [
    rule("index.add(x, 0) -> x"),
    rule("index.sub(x, 0) -> x"),
    rule("index.mul(x, 1) -> x"),
    rule("index.mul(x, 0) -> 0"),
]
