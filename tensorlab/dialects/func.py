"""The `func` dialect: functions, calls and returns."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_function, declare_return, verify_call, verify_return
from tensorlab.ir import Dialect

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
