"""The `func` dialect: functions, calls and returns."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_function, declare_return, verify_call, verify_return
from tensorlab.ir import Context, Dialect, FunctionType, Op, TypeConstraint, require, types_of
from tensorlab.rewrite import Rewriter, rule
from tensorlab.syntax import Custom, Draft, Parser

func = Dialect("func", "Functions, calls and returns.")
func.is_partial = True

declare_function(func, "A function. Without a body, it is only declared.", "default_dialect", no_inline="flag")
declare_return(func, "return", "Leaves a function with its results.", "func", verify_in=verify_return)
func.op(
    "call",
    "Calls a function of the same module.",
    operands={"operands*": "any"},
    results={"results*": "any"},
    attrs={"callee": "symbol", "arg_attrs?": "array", "res_attrs?": "array", "no_inline": "flag"},
    traits="call",
    syntax="$callee `(` $operands `)` attr-dict `:` functional-type($operands, results)",
    verify_in=verify_call,
    run=lambda machine, op, *args: machine.call(op["callee"], *args),
)

# Functions as values. While a program runs, such a value is the function's name.

_FUNCTION = TypeConstraint("a function", lambda type: isinstance(type, FunctionType))


def _verify_constant(op: Op, context: Context) -> None:
    function = context.symbol(op["value"])
    require("function" in function.decl.traits, f"refers to @{function.symbol}, which is not a function.")
    type = function["function_type"]
    require(op.result.type is type, f"gives @{function.symbol}, whose type is {type} and not {op.result.type}.")


func.op(
    "constant",
    "A function of the same module, as a value.",
    results={"result": _FUNCTION},
    attrs={"value": "symbol"},
    traits="pure",
    syntax="attr-dict $value `:` type($result)",
    verify_in=_verify_constant,
    run=lambda machine, op: op["value"],
)


def _parse_callee_type(parser: Parser, draft: Draft) -> None:
    start, type = parser.position, parser.function_type()
    parser.check_types(draft.operand_list(), [type, *type.inputs], start)
    draft.all_results = [*type.results]


def _verify_indirect_call(op: Op) -> None:
    type, used = op["callee"].type, FunctionType(types_of(op.operands[1:]), types_of(op.results))
    require(used is type, f"calls a function of type {type} as if it were {used}.")


func.op(
    "call_indirect",
    "Calls a function that is a value.",
    operands={"callee": _FUNCTION, "callee_operands*": "any"},
    results={"results*": "any"},
    attrs={"arg_attrs?": "array", "res_attrs?": "array"},
    traits="tracks_poison",
    syntax=[
        "$callee `(` $callee_operands `)` attr-dict `:`",
        Custom(_parse_callee_type, lambda printer, op: str(op["callee"].type)),
    ],
    infer=lambda op: op["callee"].type.results,
    verify=_verify_indirect_call,
    run=lambda machine, op, name, *args: machine.call(machine.concrete(name), *args),
)


@rule("func.call_indirect")
def known_callee(op: Op, builder: Rewriter) -> Op | None:
    source = builder.definition(op["callee"])
    if source is None or source.name != "func.constant":
        return None
    attrs = {**op.attrs, "callee": source["value"]}
    return builder.create("func.call", op["callee_operands"], attrs=attrs, results=types_of(op.results))


func.rules += [known_callee]
