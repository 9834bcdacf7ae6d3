"""Tuples and tokens, and the ops that talk to the world outside, which are read and printed but do not run."""

from __future__ import annotations

from typing import Any, NoReturn

from tensorlab.dialects.stablehlo.dialect import ITEM, TOKEN, TYPES, VALUE, stablehlo
from tensorlab.dialects.stablehlo.elementwise import ONE_TYPE
from tensorlab.ir import Machine, Op, TupleType, Type, UnsupportedError, counted, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser


def _parse_tuple_type(parser: Parser, draft: Draft) -> None:
    start, type = parser.position, parser.type()
    if not isinstance(type, TupleType):
        parser.fail(f"expected a tuple type, not {type}.", start)
    parser.check_types(draft.operand_list(), type.items, start)
    draft.all_results = [type]


def _infer_element(op: Op) -> Type:
    items: tuple[Type, ...] = op["operand"].type.items
    require(0 <= op["index"] < len(items), f"cannot take item {op['index']} of {counted(len(items), 'item')}.")
    return items[int(op["index"])]


stablehlo.op(
    "tuple",
    "Groups values into one.",
    operands={"val*": ITEM},
    results={"result": "tuple"},
    traits="pure no_fold",
    syntax=["$val attr-dict `:`", Custom(_parse_tuple_type, lambda printer, op: str(op.result.type))],
    infer=lambda op: TupleType(types_of(op.operands)),
    run=lambda machine, op, *items: items,
)
stablehlo.op(
    "get_tuple_element",
    "Takes one item from a tuple.",
    operands={"operand": "tuple"},
    results={"result": ITEM},
    attrs={"index": "i32"},
    traits="pure",
    syntax=f"$operand `[` $index `]` {TYPES}",
    infer=_infer_element,
    run=lambda machine, op, items: items[op["index"]],
)


# A token holds nothing: its value is the empty tuple.

stablehlo.from_python = lambda value, type: ()
stablehlo.op(
    "create_token",
    "A token that comes after nothing.",
    results={"output": TOKEN},
    traits="pure",
    syntax="attr-dict `:` type($output)",
    run=lambda machine, op: (),
)
stablehlo.op(
    "after_all",
    "A token that comes after all of these.",
    operands={"inputs*": TOKEN},
    results={"result": TOKEN},
    traits="pure",
    syntax=["$inputs attr-dict `:`", ONE_TYPE],
    run=lambda machine, op, *tokens: (),
)


def _refuse_transfer(machine: Machine, op: Op, *operands: Array) -> NoReturn:
    raise UnsupportedError("exchanges data with something outside the program, which tensorlab does not support.")


_CHANNEL = {"channel_handle": "any", "is_host_transfer?": "bool", "source_target_pairs?": "dense"}
_IN = {"operands": {"token": TOKEN}, "results": {"values*": VALUE, "done": TOKEN}}
_OUT = {"operands": {"inputs*": VALUE, "token": TOKEN}, "results": {"done": TOKEN}}
_TRANSFERS: list[tuple[str, str, dict[str, Any], dict[str, str]]] = [
    ("infeed", "Reads from the host's queue.", _IN, {"infeed_config?": "string", "layout?": "array"}),
    ("outfeed", "Writes to the host's queue.", _OUT, {"outfeed_config?": "string"}),
    ("recv", "Receives from a channel.", _IN, _CHANNEL),
    ("send", "Sends to a channel.", _OUT, _CHANNEL),
]
for _name, _doc, _values, _attrs in _TRANSFERS:
    stablehlo.op(_name, f"{_doc} It does not run.", **_values, attrs=_attrs, run=_refuse_transfer)

for _name, _doc in ("uniform_quantize", "Quantises a tensor."), ("uniform_dequantize", "Undoes quantisation."):
    stablehlo.op(
        _name,
        f"{_doc} Quantised types are not supported.",
        operands={"operand": VALUE},
        results={"result": VALUE},
        traits="pure",
        syntax=f"$operand {TYPES}",
        verify=lambda op: require(False, "needs a quantised type."),
    )
