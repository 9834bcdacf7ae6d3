"""What the functions, calls and returns of all dialects have in common."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_

from tensorlab.ir import (
    ArrayAttr,
    Context,
    Dialect,
    DictAttr,
    FunctionType,
    Op,
    Type,
    VerifyError,
    find_dialect,
    listed,
    require,
    types_of,
)
from tensorlab.syntax.functions import FUNCTION_SYNTAX, VISIBILITIES

Agrees = Callable[[Type, Type], bool]

RETURN_SYNTAX = "attr-dict (operands^ `:` type(operands))?"

READ_ONLY = "tensorlab.readonly"
"""Marks a memref argument that the function never writes."""


def verify_visibility(op: Op) -> None:
    visibility = op["sym_visibility"]
    require(visibility in (None, *VISIBILITIES), f"must be public, private or nested, not {visibility!r}.")


def verify_function(op: Op) -> None:
    type = op["function_type"]
    verify_visibility(op)
    if op.regions[0].blocks:
        taken = types_of(op.body.args)
        require(taken == type.inputs, f"has the inputs {listed(type.inputs)}, but its body takes {listed(taken)}.")
    else:
        require(op["sym_visibility"] not in (None, "public"), "has no body, so it must be private.")
    for name, types in ("arg_attrs", type.inputs), ("res_attrs", type.results):
        if isinstance(attrs := op.attrs.get(name), ArrayAttr):
            require(len(attrs.items) == len(types), f"needs one entry in '{name}' for each of {listed(types)}.")
            for each in attrs.items:
                if not isinstance(each, DictAttr) or not all("." in key for key in each):
                    raise VerifyError(f"needs dictionaries in '{name}' whose names start with a dialect, not {each!r}.")
                for key, attribute in each.entries if name == "arg_attrs" else ():
                    if (owner := find_dialect(key.partition(".")[0])) and owner.verify_argument_attribute:
                        owner.verify_argument_attribute(key, attribute)


def _agree(a: tuple[Type, ...], b: tuple[Type, ...], agrees: Agrees) -> bool:
    return len(a) == len(b) and all(map(agrees, a, b))


def verify_return(op: Op, context: Context, agrees: Agrees = is_) -> None:
    function = context.parent
    given, wanted = types_of(op.operands), function["function_type"].results
    if not _agree(given, wanted, agrees):
        raise VerifyError(f"returns {listed(given)}, but @{function.symbol} is declared to return {listed(wanted)}.")


def verify_call(op: Op, context: Context, agrees: Agrees = is_, callee: str = "callee") -> None:
    function = context.symbol(op[callee])
    type = function.attrs.get("function_type")
    if "function" not in function.decl.traits or not isinstance(type, FunctionType):
        raise VerifyError(f"calls @{function.symbol}, which is not a function.")
    if not _agree(given := types_of(op.operands), type.inputs, agrees):
        raise VerifyError(f"passes {listed(given)} to @{function.symbol}, which takes {listed(type.inputs)}.")
    if not _agree(given := types_of(op.results), type.results, agrees):
        raise VerifyError(f"expects {listed(given)} from @{function.symbol}, which returns {listed(type.results)}.")


def declare_function(dialect: Dialect, doc: str, traits: str = "", **more_attrs: str) -> None:
    """Declares the dialect's `func` op."""
    dialect.op(
        "func",
        doc,
        attrs={
            "sym_name": "symbol-name",
            "function_type": "function-type",
            "sym_visibility?": "string",
            "arg_attrs?": "array",
            "res_attrs?": "array",
            **more_attrs,
        },
        regions={"body?": None},
        traits=f"function {traits}",
        syntax=FUNCTION_SYNTAX,
        verify=verify_function,
    )


def declare_return(
    dialect: Dialect,
    name: str,
    doc: str,
    *parents: str,
    operands: str = "operands*",
    verify_in: Callable[[Op, Context], object] | None = None,
) -> None:
    """Declares a terminator that hands any values to the op around it, which is one of the dialect's `parents`."""
    dialect.op(
        name,
        doc,
        operands={operands: "any"},
        traits="returns pure",
        parents=[f"{dialect.name}.{parent}" for parent in parents],
        syntax=RETURN_SYNTAX,
        verify_in=verify_in,
    )
