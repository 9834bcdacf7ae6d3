"""The StableHLO op for each scalar op. One that has no exact counterpart stays as it is, and is given tensors."""

from __future__ import annotations

from functools import lru_cache

from tensorlab.conversions.complex_to_standard import expand_complex
from tensorlab.conversions.vectorize_loops.tensors import filled, held_as, hlo, is_element, shape_of
from tensorlab.dialects._scalars.primitives import letter_of
from tensorlab.dialects._scalars.row import SCALAR
from tensorlab.dialects.complex.counterparts import ON_TENSORS
from tensorlab.ir import (
    NO_ATTRS,
    Builder,
    DictAttr,
    Error,
    IntegerType,
    Module,
    Op,
    OpDecl,
    TensorType,
    Type,
    Value,
    i1,
    jax_rule,
    op_decl,
    types_of,
)
from tensorlab.ir.dialect import is_user_defined
from tensorlab.ir.verifier import check_op
from tensorlab.loops import Apply, Expr
from tensorlab.loops.arithmetic import apply, known
from tensorlab.passes.meanings import expand_meanings, is_scalar_function, traced

_CONVERSIONS = ("extf", "extsi", "trunci", "sitofp", "fptosi", "unrealized_conversion_cast")
_DIRECTIONS = {"oeq": "EQ", "une": "NE", "eq": "EQ", "ne": "NE"}
_DIRECTIONS |= {kind + order: order.upper() for kind in "so" for order in ("lt", "le", "gt", "ge")}
_MARKERS = ("loop.wrap", "loop.unbound")
_KEPT_COMPLEX = {f"complex.{name}" for name in ("create", "re", "im", "add", "sub", "neg", "mul")}
"""A sum of products can become a matrix product. The other functions are spelled out in floats."""


def with_array_forms(module: Module) -> Module:
    """Spells out the meaning of each op on scalars that cannot itself be given tensors."""

    def is_wanted(op: Op) -> bool:
        if any(isinstance(operand.type, TensorType) for operand in op.operands):
            return False
        if is_user_defined(op.decl) and jax_rule(op.decl):  # It may have a derivative that its meaning lacks.
            return False
        types = types_of(op.operands + op.results)
        return len(op.results) > 1 or (is_user_defined(op.decl) and not _takes_tensors(op.decl, op.attrs, *types))

    return expand_meanings(expand_complex(module, _KEPT_COMPLEX), is_wanted)


@lru_cache(maxsize=256)
def _takes_tensors(decl: OpDecl, attrs: DictAttr, *types: Type) -> bool:
    """Its verifier must accept them, and its meaning must not fail on a lane that is masked off."""
    *operands, result = (Value(TensorType((2,), held_as(type))) for type in types)
    op, builder = Op(decl, tuple(operands), (result,), attrs), Builder()
    if not is_scalar_function(op):
        return False
    try:
        check_op(op)
        traced(op, builder)
    except Error:
        return False
    return all("pure" in each.decl.traits for each in builder.ops)


def has_array_form(expr: Expr) -> bool:
    """Whether this one step can be taken on all lanes at once."""
    if not is_element(expr.type) or not isinstance(expr, Apply):
        return is_element(expr.type)
    if expr.name == "builtin.unrealized_conversion_cast":
        types = [expr.type, *(arg.type for arg in expr.args)]
        return len(types) == 2 and all(isinstance(type, IntegerType) for type in types) and _widening(expr) == 0
    if is_user_defined(expr.decl):
        return _takes_tensors(expr.decl, expr.attrs, *(each.type for each in (*expr.args, expr)))
    if expr.name in _MARKERS or expr.name in _KEPT_COMPLEX:
        return True
    return expr.name.startswith(("arith.", "math.")) and "elementwise" in expr.decl.traits


def _widening(cast: Apply) -> int:
    """By how many bits the cast widens."""
    source, target = (getattr(each.type, "width", 0) for each in (cast.args[0], cast))
    return target - source


def on_tensors(expr: Apply, *args: Expr) -> Expr:
    """The op on tensors of one shape."""
    dialect, _, name = expr.name.partition(".")
    element, shape, decl, attrs = held_as(expr.type), shape_of(args[0]), expr.decl, expr.attrs
    if is_user_defined(decl):
        return Apply(decl, args, TensorType(shape, element), attrs, location=expr.location)
    if expr.name in _KEPT_COMPLEX:
        return apply(ON_TENSORS[expr.name], *args, type=TensorType(shape, element))
    if name.startswith("index_cast") or name == "unbound":
        if _widening(expr) == 0:
            return args[0]
        name = "trunci" if _widening(expr) < 0 else "extui" if name.endswith("ui") else "extsi"
        decl, attrs = op_decl(f"{dialect}.{name}"), NO_ATTRS
    has_booleans = args[0].type.scalar is i1 or (element is i1 and not name.startswith("cmp"))
    if counterpart := _counterpart(decl, element):
        return apply(counterpart, *args)
    if not has_booleans and name.startswith("cmp") and (direction := _DIRECTIONS.get(expr.attr("predicate"))):
        return compared(direction, *args)
    if not has_booleans and name in _CONVERSIONS:
        return hlo("convert", *args, element=element)
    if name.endswith(("divsi", "divui", "remsi", "remui")) and not known(expr.args[1]):
        args = (args[0], _unless_zero(args[1]))
    return Apply(decl, args, TensorType(shape, element), attrs)


def _counterpart(decl: OpDecl, element: Type) -> str | None:
    """On booleans only logic has one: to StableHLO, true is 1 and true + true is true."""
    row, letter = SCALAR.get(decl), letter_of(element)
    return row.hlo if row and letter in row.exact and row.op_for(letter) == decl.name else None


def compared(direction: str, a: Expr, b: Expr) -> Expr:
    return hlo("compare", a, b, element=i1, comparison_direction=direction)


def _unless_zero(divisor: Expr) -> Expr:
    """On a lane that is masked off, the divisor may be anything."""
    zero, one = (filled(number, divisor.type.scalar, shape_of(divisor)) for number in (0, 1))
    return hlo("select", compared("EQ", divisor, zero), one, divisor)
