"""The StableHLO op for each scalar op. One that has no exact twin stays as it is, and is given tensors."""

from __future__ import annotations

from typing import Any

from tensorlab.conversions.vectorize_loops.tensors import filled, held_as, hlo, is_element, shape_of
from tensorlab.ir import NO_ATTRS, IntegerType, TensorType, i1, op_decl
from tensorlab.loops import Apply, Expr
from tensorlab.loops.arithmetic import known

_TWINS = {
    "remf": "remainder",
    "negf": "negate",
    "addi": "add",
    "subi": "subtract",
    "muli": "multiply",
    "divsi": "divide",
    "remsi": "remainder",
    "maximumf": "maximum",
    "minimumf": "minimum",
    "maxsi": "maximum",
    "minsi": "minimum",
    "shli": "shift_left",
    "shrsi": "shift_right_arithmetic",
    "shrui": "shift_right_logical",
    "absi": "abs",
    "expm1": "exponential_minus_one",
    "log1p": "log_plus_one",
    "sin": "sine",
    "cos": "cosine",
    "roundeven": "round_nearest_even",
    **{name: name for name in ("log", "tanh", "floor", "ceil")},
    **dict.fromkeys(["extf", "extsi", "trunci", "sitofp", "fptosi", "unrealized_conversion_cast"], "convert"),
}
"""Float arithmetic, `absf`, `exp` and `sqrt` have none: XLA rewrites StableHLO's as if floats were real numbers."""
_LOGIC = {"andi": "and", "ori": "or", "xori": "xor"}
"""Only these have twins on booleans: to StableHLO, true is 1 and true + true is true."""
_DIRECTIONS = {"oeq": "EQ", "une": "NE", "eq": "EQ", "ne": "NE"}
_DIRECTIONS |= {kind + order: order.upper() for kind in "so" for order in ("lt", "le", "gt", "ge")}
_MARKERS = ("loop.wrap", "loop.unbound")


def has_array_form(expr: Expr) -> bool:
    """Whether this one step can be taken on all lanes at once."""
    if not is_element(expr.type) or not isinstance(expr, Apply):
        return is_element(expr.type)
    if expr.name == "builtin.unrealized_conversion_cast":
        types = [expr.type, *(arg.type for arg in expr.args)]
        return len(types) == 2 and all(isinstance(type, IntegerType) for type in types) and _width(expr) == 0
    return expr.name in _MARKERS or (expr.name.startswith(("arith.", "math.")) and "elementwise" in expr.decl.traits)


def _width(cast: Apply) -> int:
    """By how many bits the cast widens."""
    source, target = (getattr(each.type, "width", 0) for each in (cast.args[0], cast))
    return target - source


def on_tensors(expr: Apply, *args: Expr) -> Expr:
    """The op on tensors of one shape."""
    dialect, _, name = expr.name.partition(".")
    element, shape, decl, attrs = held_as(expr.type), shape_of(args[0]), expr.decl, expr.attrs
    if name.startswith("index_cast") or name == "unbound":
        if _width(expr) == 0:
            return args[0]
        name = "trunci" if _width(expr) < 0 else "extui" if name.endswith("ui") else "extsi"
        decl, attrs = op_decl(f"{dialect}.{name}"), NO_ATTRS
    has_booleans = args[0].type.scalar is i1 or (element is i1 and not name.startswith("cmp"))
    if name in _LOGIC:
        return hlo(_LOGIC[name], *args)
    if not has_booleans and name.startswith("cmp") and (direction := _DIRECTIONS.get(expr.attr("predicate"))):
        return compared(direction, *args)
    if not has_booleans and name in _TWINS:
        return hlo(_TWINS[name], *args, element=element)
    if name.endswith(("divsi", "divui", "remsi", "remui")) and not known(expr.args[1]):
        args = (args[0], _unless_zero(args[1]))
    return Apply(decl, args, TensorType(shape, element), attrs)


def compared(direction: Any, a: Expr, b: Expr) -> Expr:
    return hlo("compare", a, b, element=i1, comparison_direction=direction)


def _unless_zero(divisor: Expr) -> Expr:
    """On a lane that is masked off, the divisor may be anything."""
    zero, one = (filled(number, divisor.type.scalar, shape_of(divisor)) for number in (0, 1))
    return hlo("select", compared("EQ", divisor, zero), one, divisor)
