"""Toy's twelve ops. Their meanings look at the values' shapes and not at the types, so generic functions run as is."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from tensorlab import ir
from tensorlab.dialects._functions import RETURN_SYNTAX, declare_function, verify_call, verify_return
from tensorlab.dialects.toy.dialect import MEMREF, STATIC_TENSOR, STRUCT, TENSOR, is_struct, toy
from tensorlab.ir import ArrayAttr, Attribute, DenseAttr, Machine, Op, RunError, TensorType, Type, VerifyError, require
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _spelled(shape: ir.Shape) -> str:
    """As Toy's source writes a shape."""
    return f"<{', '.join('?' if size is None else str(size) for size in shape)}>"


def _more_precise(a: TensorType, b: TensorType) -> Type:
    """Of two compatible tensor types, all that either knows."""
    if a.dims is None or b.dims is None:
        return b if a.dims is None else a
    return TensorType(tuple(y if x is None else x for x, y in zip(a.dims, b.dims, strict=True)), a.element)


# Constants and structs. While a program runs, a struct is a tuple.

toy.op(
    "constant",
    "A tensor literal.",
    results={"result": TENSOR},
    attrs={"value": "dense"},
    traits="constant",
    syntax="attr-dict $value",
    infer=lambda op: cast(DenseAttr, op.attr("value")).type,
    run=lambda machine, op: op["value"],
)


def _verify_literal(literal: Attribute, type: Attribute) -> None:
    if is_struct(type):
        if not isinstance(literal, ArrayAttr) or len(literal.items) != len(type.params):
            raise VerifyError(f"needs a list of {ir.counted(len(type.params), 'value')} for {type}, not {literal!r}.")
        for item, member in zip(literal.items, type.params, strict=True):
            _verify_literal(item, member)
    elif not (isinstance(literal, DenseAttr) and isinstance(type, Type) and ir.compatible(literal.type, type)):
        raise VerifyError(f"needs a dense constant that fits {type}, not {literal!r}.")


toy.op(
    "struct_constant",
    "A struct literal: a list with a constant, or a list of its own, for each member.",
    results={"result": STRUCT},
    attrs={"value": "array"},
    traits="constant",
    syntax="$value attr-dict `:` type($result)",
    verify=lambda op: _verify_literal(op.attrs["value"], op.result.type),
    run=lambda machine, op: op["value"],
)


def _member_type(op: Op) -> Any:
    members, index = op["input"].type.params, op["index"]
    require(0 <= index < len(members), f"reads member {index} of a struct with {ir.counted(len(members), 'member')}.")
    return members[index]


toy.op(
    "struct_access",
    "The member of a struct at an index.",
    operands={"input": STRUCT},
    results={"result": TENSOR | STRUCT},
    attrs={"index": "i64"},
    traits="pure no_fold",
    syntax="$input `[` $index `]` attr-dict `:` type($input) `->` type($result)",
    infer=_member_type,
    run=lambda machine, op, struct: struct[op["index"]],
)

# Arithmetic. It is not folded: every Toy program starts from constants, and would shrink to its prints.


def _parse_binary(parser: Parser, draft: Draft) -> None:
    """`%a, %b : type` if one type serves for all three values, and otherwise `%a, %b : (type, type) -> type`."""
    draft.all_operands = operands = parser.operands()
    parser.attributes_into(draft)
    parser.expect(":")
    if parser.peek() == "(":
        draft.all_results = parser.signature_of(operands)
    else:
        position, draft.all_results = parser.position, [parser.type()]
        parser.check_types(operands, draft.all_results * len(operands), position)


def _show_binary(printer: Printer, op: Op) -> str:
    is_uniform = all(operand.type is op.result.type for operand in op.operands)
    types = op.result.type if is_uniform else printer.signature(op)
    return f"{printer.values(op.operands)}{printer.attr_dict(op)} : {types}"


def _mismatch(a: ir.Shape, b: ir.Shape) -> str:
    return f"needs two operands of one shape, but has {_spelled(a)} and {_spelled(b)}."


def _common_type(op: Op) -> Type:
    a, b = op["lhs"].type, op["rhs"].type
    if not ir.compatible(a, b):
        raise VerifyError(_mismatch(a.shape, b.shape))
    return _more_precise(a, b)


def _run_binary(compute: Callable[[Array, Array], Array], machine: Machine, op: Op, a: Array, b: Array) -> Array:
    if a.shape != b.shape:
        raise RunError(_mismatch(a.shape, b.shape))
    return machine.xp.asarray(compute(a, b))


for _name, _noun, _compute in ("add", "sum", operator.add), ("mul", "product", operator.mul):
    toy.op(
        _name,
        f"The element-wise {_noun} of two tensors of one shape.",
        operands={"lhs": TENSOR, "rhs": TENSOR},
        results={"result": TENSOR},
        traits="pure no_fold elementwise commutative",
        syntax=Custom(_parse_binary, _show_binary),
        infer=_common_type,
        run=partial(_run_binary, _compute),
    )

# Shapes.

_LAYOUT_SYNTAX = "`(` $input `:` type($input) `)` attr-dict `to` type($result)"


def _transposed_type(op: Op) -> Any:
    type = op["input"].type
    return type.with_shape(reversed(type.shape)) if type.is_ranked else type


toy.op(
    "transpose",
    "A tensor with its dimensions in reverse order.",
    operands={"input": TENSOR},
    results={"result": TENSOR},
    traits="pure no_fold layout",
    syntax=_LAYOUT_SYNTAX,
    infer=_transposed_type,
    run=lambda machine, op, tensor: machine.xp.transpose(tensor),
)


def _check_reshape(op: Op, old: tuple[int, ...], error: type[ir.Error]) -> None:
    new = op["result"].type.static_shape
    if old and math.prod(old) != math.prod(new):
        elements = ir.counted(math.prod(old), "element")
        raise error(f"cannot make {_spelled(new)} of {_spelled(old)}: that has {elements}, not {math.prod(new):,}.")


def _verify_reshape(op: Op) -> None:
    if op["input"].type.is_static:
        _check_reshape(op, op["input"].type.static_shape, VerifyError)


def _run_reshape(machine: Machine, op: Op, tensor: Array) -> Array:
    _check_reshape(op, tensor.shape, RunError)
    return (machine.xp.reshape if tensor.shape else machine.xp.broadcast_to)(tensor, op["result"].type.static_shape)


toy.op(
    "reshape",
    "The same elements, in row-major order, in another shape. A scalar fills any shape.",
    operands={"input": TENSOR},
    results={"result": STATIC_TENSOR},
    traits="pure no_fold layout",
    syntax=_LAYOUT_SYNTAX,
    verify=_verify_reshape,
    run=_run_reshape,
)


def _verify_cast(op: Op) -> None:
    old, new = op["input"].type, op.result.type
    require(ir.compatible(old, new), f"can only forget or state a shape, not change {old} to {new}.")


toy.op(
    "cast",
    "The same tensor, with a type that says more or less about its shape.",
    operands={"input": TENSOR},
    results={"result": TENSOR},
    traits="pure no_fold cast",
    syntax="$input attr-dict `:` type($input) `to` type($result)",
    infer=lambda op: op["input"].type,
    verify=_verify_cast,
    run=lambda machine, op, tensor: tensor,
)

# Functions. A generic one takes unranked tensors, so calls and returns need only be compatible with its type.

declare_function(toy, "A function. With unranked parameters it is generic: each call may pass other shapes.")
toy.op(
    "return",
    "Leaves a function, with a result or without.",
    operands={"input?": TENSOR | STRUCT},
    traits="returns pure",
    parents=["toy.func"],
    syntax=RETURN_SYNTAX,
    verify_in=partial(verify_return, agrees=ir.compatible),
)
toy.op(
    "generic_call",
    "Calls a function of the same module.",
    operands={"inputs*": TENSOR | STRUCT},
    results={"result?": TENSOR | STRUCT},
    attrs={"callee": "symbol", "arg_attrs?": "array", "res_attrs?": "array"},
    traits="call",
    syntax="$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, results)",
    verify_in=partial(verify_call, agrees=ir.compatible),
    run=lambda machine, op, *args: machine.call(op["callee"], *args),
)

# Output.


_MAX_PRINTED = 1 << 22


def _rows(tensor: Array) -> str:
    """Six decimals, unless they would say next to nothing of a small number."""
    rows = np.reshape(tensor, (math.prod(tensor.shape[:-1]), math.prod(tensor.shape[-1:]))).tolist()
    return "".join(" ".join(format(x, "e" if 0 < abs(x) < 1e-3 else "f") for x in row) + "\n" for row in rows)


def _run_print(machine: Machine, op: Op, value: Array) -> None:
    tensor = machine.load(value) if isinstance(op["input"].type, ir.MemRefType) else value
    count = max(math.prod(tensor.shape), math.prod(tensor.shape[:-1]))  # An empty row takes a line too.
    if count > _MAX_PRINTED:
        raise RunError(f"would write {count:,} elements, and the limit is {_MAX_PRINTED:,}.")
    machine.print(_rows, tensor)


toy.op(
    "print",
    "Writes a tensor, or the contents of a memref, to standard output: one row on each line.",
    operands={"input": TENSOR | MEMREF},
    syntax="$input attr-dict `:` type($input)",
    run=_run_print,
)
