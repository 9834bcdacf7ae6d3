"""Which of an op's meanings runs on unknown operands: its `run`, or else its JAX rule, or else `run` case by case."""

from __future__ import annotations

from operator import is_not

import numpy as np

from tensorlab.backends.program import Step
from tensorlab.backends.reference.machine import Reference
from tensorlab.checking.proofs.symbolic import Symbolic, UnknownValueError, elementwise, told_by
from tensorlab.checking.proofs.work import LimitError
from tensorlab.dialects._elementwise import check_fastmath
from tensorlab.dialects._integers import integers
from tensorlab.dialects._scalars.row import SCALAR
from tensorlab.ir import FloatType, Op, Type, UnsupportedError, Values, VectorType, free_values, i1, index, types_of
from tensorlab.ir.dialect import jax_rule
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array

_PRIMITIVES = frozenset(["maximum", "minimum", "fma", "erf", "erfc"])
"""Functions of floats that are terms, since their meanings call Python's `math` or only mend NumPy's zeros."""


def run_meaning(machine: Reference, step: Step, operands: Values, is_strict: bool) -> Array:
    op, are_known = step.op, Symbolic not in map(type, operands)
    if not (are_known or is_strict) and narrows(op):
        return elementwise("narrow", *operands, dtype=op.result.type.dtype)
    if step.run is None:
        return _by_jax_rule(machine, step, operands)
    if are_known or not step.computes:
        return step.run(
            machine, op, *(_with_places(machine, op, operands) if not are_known and _has_lanes(step) else operands)
        )
    if (row := SCALAR.get(op.decl)) and row.name in _PRIMITIVES and isinstance(op.result.type.scalar, FloatType):
        result = elementwise(row.name, *operands)
        if "fastmath" in op.attrs:
            check_fastmath(machine, op, *operands, result)
        return result
    if op.name == "complex.create":
        raise UnsupportedError("makes a complex number, which a proof cannot follow.")
    if op.name == "arith.muli" and "overflowFlags" in op.attrs:
        return _promised_product(machine, op, *operands)
    try:
        with told_by(None):
            return step.run(machine, op, *operands)
    except LimitError:
        raise
    except UnsupportedError as error:
        if isinstance(error, UnknownValueError) and not jax_rule(op.decl):
            return step.run(machine, op, *operands)
        if any(map(is_not, placed := _with_places(machine, op, operands), operands)):
            return run_meaning(machine, step, placed, is_strict)
        return _by_jax_rule(machine, step, operands)


def _promised_product(machine: Reference, op: Op, a: Array, b: Array) -> Array:
    """The meaning finds an overflow by long multiplication, which no solver sees through. A term may be unbounded."""
    ints = integers(op.result.type)
    product = ints.wrap(ints.signed(a) * ints.signed(b))
    for flag in sorted(op["overflowFlags"]):
        x, y, z = ((ints.signed if flag == "nsw" else ints.unsigned)(each).astype(object) for each in (a, b, product))
        machine.poison_if(x * y != z, "overflows.")
    return product


def _by_jax_rule(machine: Reference, step: Step, operands: Values) -> Array:
    if step.computes and all(isinstance(operand, np.ndarray | np.generic) for operand in operands):
        return machine.ask_jax(step, operands)
    with loading_jax():
        from tensorlab.checking.proofs.jaxprs import run_jax_rule

    scope = {value: machine.env[value] for value in free_values(step.op) if value not in step.op.operands}
    with told_by(None):
        return run_jax_rule(machine, step.op, step.jax, operands, scope)


def _with_places(machine: Reference, op: Op, operands: Values) -> Values:
    """With a case for each value of the operands that say which elements the op takes: indices and masks."""
    pairs = zip(types_of(op.operands), operands, strict=True)
    return tuple([machine.concrete(x) if type is index or _is_mask(type) else x for type, x in pairs])


def _has_lanes(step: Step) -> bool:
    types = types_of(step.op.operands + step.op.results)
    return any(isinstance(type, VectorType) for type in types) and not step.op.regions and "call" not in step.traits


def _is_mask(type: Type) -> bool:
    return isinstance(type, VectorType) and type.scalar is i1


def narrows(op: Op) -> bool:
    """Whether it is a cast that loses digits."""
    if "cast" not in op.decl.traits or "format_dependent" in op.decl.traits or len(op.operands) != 1:
        return False
    source, target = op.operands[0].type.scalar, op.results[0].type.scalar
    return (
        isinstance(source, FloatType) and isinstance(target, FloatType) and not np.can_cast(source.dtype, target.dtype)
    )
