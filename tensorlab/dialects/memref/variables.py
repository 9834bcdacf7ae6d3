"""Global variables: `global` defines one, and `get_global` gives its memory."""

from __future__ import annotations

from tensorlab.dialects._functions import verify_visibility
from tensorlab.dialects.memref.dialect import memref, verify_alignment
from tensorlab.ir import (
    UNIT,
    Attribute,
    Context,
    DenseAttr,
    Machine,
    MemRefType,
    Op,
    ShapedType,
    TensorType,
    UnsupportedError,
    compatible,
    require,
)
from tensorlab.ir.machine import Variable
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _parse_contents(parser: Parser, draft: Draft) -> None:
    start, type = parser.position, parser.type()
    if not isinstance(type, MemRefType) or not type.is_static:
        parser.fail(f"a global is a memref of static shape, not {type}.", start)
    draft.attrs["type"] = type
    if parser.accept("="):
        draft.attrs["initial_value"] = _parse_initial_value(parser, TensorType(type.dims, type.element))


def _parse_initial_value(parser: Parser, type: TensorType) -> Attribute:
    """The constant has no type after it, since the global's stands before it."""
    if not parser.peek().startswith(("uninitialized", "dense", "sparse")):
        parser.expected("'uninitialized' or a constant such as dense<0>")
    return UNIT if parser.accept("uninitialized") else parser.elements(type)


def _show_contents(printer: Printer, op: Op) -> str:
    if (value := op.attr("initial_value")) is None:
        return str(op["type"])
    return f"{op['type']} = {'uninitialized' if value is UNIT else printer.attribute(value).rpartition(' : ')[0]}"


def _parse_visibility(parser: Parser, draft: Draft) -> None:
    if parser.peek().startswith('"'):
        draft.attrs["sym_visibility"] = parser.string()


def _verify_global(op: Op) -> None:
    type, value = op["type"], op.attr("initial_value")
    require(isinstance(type, MemRefType) and type.is_static, f"needs a memref of static shape, not {type}.")
    verify_visibility(op)
    verify_alignment(op)
    if value is not None and value is not UNIT:
        given = getattr(value, "type", None)
        fits = isinstance(given, ShapedType) and compatible(MemRefType(given.dims, given.element), type)
        require(fits, f"cannot start a {type} with the value {value!r}.")


def _global(machine: Machine, op: Op) -> Variable:
    value = op.attr("initial_value")
    if value is not UNIT and not isinstance(value, DenseAttr):
        raise UnsupportedError(f"uses @{op.symbol}, whose contents are not in this module.")
    return Variable(op["type"], value.value if isinstance(value, DenseAttr) else None, op["constant"])


memref.op(
    "global",
    """A memref that all functions share. Each run starts from its initial value; without one, it is only declared.

    A run that uses a global which is only declared raises `UnsupportedError`.
    """,
    attrs={
        "sym_name": "symbol-name",
        "sym_visibility?": "string",
        "type": "type",
        "initial_value?": "any",
        "constant": "flag",
        "alignment?": "i64",
    },
    traits="symbol",
    syntax=[
        Custom(_parse_visibility, lambda printer, op: str(op.attr("sym_visibility") or ""), attrs=["sym_visibility"]),
        "(`constant` $constant^)? $sym_name `:`",
        Custom(_parse_contents, _show_contents, attrs=["type", "initial_value"]),
        "attr-dict",
    ],
    verify=_verify_global,
    run=_global,
)


def _verify_get_global(op: Op, context: Context) -> None:
    name = op["name"]
    target = context.symbol(name)
    require(target.name == "memref.global", f"needs @{name} to be a memref.global, not a {target.name}.")
    type = target.attr("type")
    require(op.result.type is type, f"is written as giving {op.result.type}, but @{name} has the type {type}.")


memref.op(
    "get_global",
    "The memory of a global.",
    results={"result": "ranked-memref"},
    attrs={"name": "symbol"},
    traits="pure",
    syntax="$name `:` type($result) attr-dict",
    verify_in=_verify_get_global,
    run=lambda machine, op: machine.variable(op["name"]),
)
