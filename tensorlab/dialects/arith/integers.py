"""Integer arithmetic. An integer has no sign of its own: each op says how it reads its operands."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from tensorlab.dialects._elementwise import (
    BINARY,
    EXACT,
    OVERFLOW,
    PLAIN,
    declare_test,
    declare_uniform,
    infer_booleans,
)
from tensorlab.dialects._integers import Integers, choose, integers
from tensorlab.dialects.arith.dialect import arith
from tensorlab.ir import NO_ATTRS, Choice, Machine, Op, VerifyError, i1, listed, types_of
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser

Binary = Callable[[Array, Array], Array]
Reading = Callable[[Integers, Array], Array]
SIGNED: Reading = Integers.signed
UNSIGNED: Reading = Integers.unsigned

_declare = partial(declare_uniform, arith, type="integer-like")


# Arithmetic that wraps around, unless a flag promises that it will not.

Overflows = Callable[[Integers, Array, Array, Array], Array]
"""`overflows(ints, a, b, result)`, for the three in one reading."""


def _wrapping(compute: Binary, signed_overflow: Overflows, unsigned_overflow: Overflows) -> Meaning:
    checks = ("nsw", SIGNED, signed_overflow), ("nuw", UNSIGNED, unsigned_overflow)

    def run(machine: Machine, op: Op, a: Array, b: Array) -> Array:
        ints = integers(op.results[0].type)
        result = ints.wrap(compute(ints.signed(a), ints.signed(b))) if ints.spare else compute(a, b)
        if op.attrs is not NO_ATTRS:
            for flag, read, overflows in checks:
                if flag in op["overflowFlags"]:
                    wrapped = overflows(ints, read(ints, a), read(ints, b), read(ints, result))
                    machine.poison_if(wrapped, f"overflows on {{}} and {{}}, although it is marked {flag}.", a, b)
        return result

    return run


def _signed_product_overflows(ints: Integers, a: Array, b: Array, low: Array) -> Array:
    return ints.signed(ints.signed_high(ints.wrap(a), ints.wrap(b))) != low >> (ints.bits - 1)


def _shift_loses_bits(ints: Integers, a: Array, b: Array, result: Array) -> Array:
    return result >> b != a


def _check_shift(machine: Machine, ints: Integers, amount: Array) -> None:
    amount = ints.unsigned(amount)
    machine.poison_if(amount >= ints.width, "shifts by {}, but its type has only {} bits.", amount, ints.width)


_add = _wrapping(operator.add, lambda _, a, b, r: (a ^ r) & (b ^ r) < 0, lambda _, a, b, r: r < a)
_subtract = _wrapping(operator.sub, lambda _, a, b, r: (a ^ b) & (a ^ r) < 0, lambda _, a, b, r: a < b)
_multiply = _wrapping(operator.mul, _signed_product_overflows, lambda ints, a, b, r: ints.unsigned_high(a, b) != 0)
_wrapping_shift = _wrapping(operator.lshift, _shift_loses_bits, _shift_loses_bits)


def _shift_left(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    _check_shift(machine, integers(op.results[0].type), b)
    return _wrapping_shift(machine, op, a, b)


def _shift_right(read: Reading) -> Meaning:
    def run(machine: Machine, op: Op, a: Array, b: Array) -> Array:
        ints = integers(op.results[0].type)
        _check_shift(machine, ints, b)
        a, b = read(ints, a), read(ints, b)
        if "isExact" in op.attrs:
            machine.poison_if(a >> b << b != a, "shifts bits out of {}, although it is marked exact.", a)
        return ints.wrap(a >> b)

    return run


def _bitwise(compute: Binary) -> Meaning:
    """These ops keep a sign extension, and are logical on booleans, so they need no reading."""
    return lambda machine, op, a, b: compute(a, b)


def _extremum(read: Reading, better: Binary) -> Meaning:
    def run(machine: Machine, op: Op, a: Array, b: Array) -> Array:
        ints = integers(op.results[0].type)
        return choose(machine.xp, better(read(ints, a), read(ints, b)), a, b)

    return run


for name, doc, run, option, traits in [
    ("addi", "Adds two integers, wrapping around.", _add, OVERFLOW, "commutative"),
    ("subi", "Subtracts the second integer from the first, wrapping around.", _subtract, OVERFLOW, ""),
    ("muli", "Multiplies two integers, wrapping around.", _multiply, OVERFLOW, "commutative"),
    ("shli", "Shifts left; by the width or more, it gives poison.", _shift_left, OVERFLOW, ""),
    ("shrsi", "Shifts right, filling with the sign bit.", _shift_right(SIGNED), EXACT, ""),
    ("shrui", "Shifts right, filling with zeros.", _shift_right(UNSIGNED), EXACT, ""),
    ("andi", "The bits that are set in both integers.", _bitwise(operator.and_), PLAIN, "commutative"),
    ("ori", "The bits that are set in either integer.", _bitwise(operator.or_), PLAIN, "commutative"),
    ("xori", "The bits in which two integers differ.", _bitwise(operator.xor), PLAIN, "commutative"),
    ("maxsi", "The larger of two signed integers.", _extremum(SIGNED, operator.gt), PLAIN, "commutative"),
    ("maxui", "The larger of two unsigned integers.", _extremum(UNSIGNED, operator.gt), PLAIN, "commutative"),
    ("minsi", "The smaller of two signed integers.", _extremum(SIGNED, operator.lt), PLAIN, "commutative"),
    ("minui", "The smaller of two unsigned integers.", _extremum(UNSIGNED, operator.lt), PLAIN, "commutative"),
]:
    _declare(name, doc, run=run, option=option, traits=f"pure {traits}")


# Division.


def division(read: Reading, compute: Binary, can_overflow: bool = False) -> Meaning:
    """The one quotient that does not fit is that of the lowest signed number by -1."""

    def run(machine: Machine, op: Op, a: Array, b: Array) -> Array:
        ints = integers(op.results[0].type)
        a, b = read(ints, a), read(ints, b)
        machine.undefined_if(b == 0, "divides by zero.")
        if can_overflow:
            machine.undefined_if((a == ints.lowest) & (b == -1), "overflows, dividing {} by -1.", ints.lowest)
        result = compute(a, b)
        if op.attrs is not NO_ATTRS and "isExact" in op.attrs:
            machine.poison_if(result * b != a, "divides {} by {} with a remainder, although it is marked exact.", a, b)
        return ints.wrap(result)

    return run


def _truncated_quotient(a: Array, b: Array) -> Array:
    return a // b + ((a % b != 0) & (a ^ b < 0))


def _truncated_remainder(a: Array, b: Array) -> Array:
    return a % b - b * ((a % b != 0) & (a ^ b < 0))


def _ceiled_quotient(a: Array, b: Array) -> Array:
    return a // b + (a % b != 0)


def _safe_divisor(can_overflow: bool, op: Op, a: Array, b: Array) -> bool:
    if b is None:
        return False
    divisor = integers(op.result.type).signed(b)
    return not ((divisor == 0).any() or (can_overflow and (divisor == -1).any()))


for name, doc, read, compute, can_overflow, option in [
    ("divsi", "Divides signed integers, rounding towards zero.", SIGNED, _truncated_quotient, True, EXACT),
    ("floordivsi", "Divides signed integers, rounding down.", SIGNED, operator.floordiv, True, PLAIN),
    ("ceildivsi", "Divides signed integers, rounding up.", SIGNED, _ceiled_quotient, True, PLAIN),
    ("remsi", "The signed remainder, which has the dividend's sign.", SIGNED, _truncated_remainder, False, PLAIN),
    ("divui", "Divides unsigned integers, rounding down.", UNSIGNED, operator.floordiv, False, EXACT),
    ("ceildivui", "Divides unsigned integers, rounding up.", UNSIGNED, _ceiled_quotient, False, PLAIN),
    ("remui", "The remainder of an unsigned division.", UNSIGNED, operator.mod, False, PLAIN),
]:
    run, safe = division(read, compute, can_overflow), partial(_safe_divisor, can_overflow)
    _declare(name, doc, run=run, option=option, traits="may_trap", safe=safe)


# Arithmetic that loses nothing, by giving two results.


def _extended_product(high: Callable[[Integers, Array, Array], Array]) -> Meaning:
    def run(machine: Machine, op: Op, a: Array, b: Array) -> Array:
        ints = integers(op.results[0].type)
        return ints.wrap(ints.signed(a) * ints.signed(b)), high(ints, a, b)

    return run


for name, doc, high in [
    ("mulsi_extended", "The low and the high half of a product of signed integers.", Integers.signed_high),
    ("mului_extended", "The low and the high half of a product of unsigned integers.", Integers.unsigned_high),
]:
    _declare(name, doc, run=_extended_product(high), traits="pure commutative", results=["low", "high"])


def _extended_sum(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    ints = integers(op.results[0].type)
    total = ints.wrap(ints.signed(a) + ints.signed(b))
    return total, ints.unsigned(total) < ints.unsigned(a)


def _parse_extended_sum_types(parser: Parser, draft: Draft) -> None:
    start, type = parser.position, parser.type()
    parser.check_types(draft.operand_list(), [type, type], start)
    parser.expect(",")
    draft.all_results = [type, parser.type()]


def _verify_extended_sum(op: Op) -> None:
    type = op.operands[0].type
    wanted, found = (type, type, type, type.with_scalar(i1)), types_of(op.operands + op.results)
    if found != wanted:
        raise VerifyError(f"needs the types {listed(wanted)} for its operands and results, not {listed(found)}.")


arith.op(
    "addui_extended",
    "The sum of two unsigned integers, and whether it wrapped around.",
    operands=dict.fromkeys(BINARY, "integer-like"),
    results={"sum": "integer-like", "overflow": "bool-like"},
    traits="pure elementwise commutative",
    syntax=[
        "$lhs `,` $rhs attr-dict `:`",
        Custom(_parse_extended_sum_types, lambda printer, op: printer.types(op.results)),
    ],
    infer=lambda op: [op.operands[0].type, infer_booleans(op)],
    verify=_verify_extended_sum,
    run=_extended_sum,
)


# Comparison.

PREDICATES: dict[str, tuple[Reading, Binary]] = {
    "eq": (SIGNED, operator.eq),
    "ne": (SIGNED, operator.ne),
    "slt": (SIGNED, operator.lt),
    "sle": (SIGNED, operator.le),
    "sgt": (SIGNED, operator.gt),
    "sge": (SIGNED, operator.ge),
    "ult": (UNSIGNED, operator.lt),
    "ule": (UNSIGNED, operator.le),
    "ugt": (UNSIGNED, operator.gt),
    "uge": (UNSIGNED, operator.ge),
}
_PREDICATE = Choice(PREDICATES)
_COMPARISONS = {_PREDICATE.wrap(predicate): row for predicate, row in PREDICATES.items()}


def _compare(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    ints, (read, holds) = integers(op.operands[0].type), _COMPARISONS[op.attrs["predicate"]]
    return holds(read(ints, a), read(ints, b))


_DOC = "Compares two integers, as signed (`slt`) or as unsigned (`ult`)."
declare_test(arith, "cmpi", _DOC, "integer-like", _compare, PLAIN, _PREDICATE)
