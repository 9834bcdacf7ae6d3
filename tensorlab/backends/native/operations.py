"""The LLVM instructions for each op of `arith` and `math`, on one number or on a vector of them.

A function of floats has its intrinsic in the table of scalar functions. An op with no rule at all is replaced by its
meaning before it gets here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tensorlab.backends.native import elementary
from tensorlab.backends.native.elementary.series import Attempt
from tensorlab.backends.native.numbers import converted, in_memory, in_register, pack, rounded, unpack
from tensorlab.backends.native.writer import Function, Register, constant
from tensorlab.dialects._scalars.table import ROWS
from tensorlab.dialects.builtin import changes_only_sign
from tensorlab.ir import FloatType, Interface, Op, UnsupportedError, op_decl
from tensorlab.passes.meanings import require_traceable


class Site(NamedTuple):
    """An op being compiled. `fail_if(condition, message)` ends the run with an error about it."""

    op: Op
    fail_if: Callable[[Register, str], None]


Rule = Callable[..., Register | tuple[Register, ...]]
"""`rule(function, site, *operands)` gives a register, or a tuple of them."""


def _instruction(opcode: str) -> Rule:
    return lambda f, site, a, b: f.binary(opcode, a, b)


def _multiply(f: Function, site: Site, a: Register, b: Register) -> Register:
    """LLVM fuses a product into a sum if both allow it."""
    return f.binary("fmul contract" if "contract" in site.op["fastmath"] else "fmul", a, b)


def _shift(opcode: str) -> Rule:
    return lambda f, site, a, b: f.freeze(f.binary(opcode, a, b))


def _intrinsic(name: str) -> Rule:
    return lambda f, site, *operands: f.intrinsic(name, *operands)


def _total(name: str) -> Rule:
    """These intrinsics ask whether an edge case may give poison."""
    return lambda f, site, x: f.call(f"llvm.{name}.{x.suffix}", x.element, x, constant(0, "i1"), lanes=x.lanes)


def _library(name: str) -> Rule:
    """A function of the C library, a lane at a time."""

    def rule(f: Function, site: Site, *operands: Register) -> Register:
        result, *_ = spread = f.alike(*operands)
        for lane in range(result.lanes):
            x = f.call(name + "f" * (result.element == "float"), result.element, *(f.lane(y, lane) for y in spread))
            result = (
                f.let(f"insertelement {result}, {x}, i64 {lane}", x.element, result.lanes) if result.lanes > 1 else x
            )
        return result

    return rule


def _function(name: str) -> Rule:
    return _intrinsic(name.removeprefix("llvm.")) if name.startswith("llvm.") else _library(name)


def _cube_root(f: Function, site: Site, x: Register) -> Register:
    """The C library's may miss the root of a cube, which one of Newton's steps then finds."""
    root = _library("cbrt")(f, site, x)
    assert isinstance(root, Register)
    step = f.binary("fdiv", f.binary("fsub", f.binary("fdiv", x, f.binary("fmul", root, root)), root), 3)
    return f.select(f.compare("ord", step, 0), f.binary("fadd", root, step), root)


def _polynomial(function: Callable[..., Register]) -> Rule:
    return lambda f, site, x: function(f, x)


def _in_single(function: Callable[..., Register], library: Rule) -> Rule:
    return lambda f, site, x: function(f, x) if x.element == "float" and x.lanes > 1 else library(f, site, x)


def _with_library_fallback(attempt: Callable[..., Attempt], scalar: Rule) -> Rule:
    """A polynomial on vectors. The library takes the lanes that it gets wrong, and is as fast on a scalar."""

    def rule(f: Function, site: Site, *operands: Register) -> Register | tuple[Register, ...]:
        if all(x.lanes == 1 for x in operands):
            return scalar(f, site, *operands)
        result, is_right = attempt(f, *f.alike(*operands))
        is_wrong, slot = f.binary("xor", f.freeze(is_right), 1), f.slot(result.type)
        f.store(result, slot)
        with f.when(f.any(is_wrong)), f.counting(0, result.lanes, is_cold=True) as at, f.when(f.lane(is_wrong, at)):
            x = scalar(f, site, *(f.lane(each, at) for each in operands))
            lanes = f.load(slot, result.element, result.lanes)
            f.store(f.let(f"insertelement {lanes}, {x}, {at}", result.element, result.lanes), slot)
        return f.load(slot, result.element, result.lanes)

    return rule


# Integers.


def divide(f: Function, a: Register, b: Register, rounding: str, signed: bool = True) -> Register:
    """Rounds `down`, `up` or towards `zero`, for a divisor that cannot trap."""
    quotient = f.binary("sdiv" if signed else "udiv", a, b)
    if rounding == "zero":
        return quotient
    rest = f.binary("srem" if signed else "urem", a, b)
    is_off = f.compare("ne", rest, 0)
    if signed:
        is_off = f.binary("and", is_off, f.compare("slt" if rounding == "down" else "sge", f.binary("xor", rest, b), 0))
    return f.binary("sub" if rounding == "down" else "add", quotient, f.cast("zext", is_off, a.element))


def _division(rounding: str | None, signed: bool) -> Rule:
    """Without a rounding, the remainder. A lane that is masked off may hold anything, so it divides by one."""

    def rule(f: Function, site: Site, a: Register, b: Register) -> Register:
        if not 0 < (b.number or 0) < 1 << b.bits - 1:  # A check, even an idle one, would have the arguments saved.
            traps = f.compare("eq", b, 0)
            site.fail_if(traps, "divides by zero.")
            if signed:
                lowest = -(1 << a.bits - 1)
                overflows = f.binary("and", f.compare("eq", a, lowest), f.compare("eq", b, -1))
                if rounding:
                    site.fail_if(overflows, f"overflows, dividing {lowest} by -1.")
                traps = f.binary("or", traps, overflows)
            b = f.select(traps, 1, b)
        return divide(f, a, b, rounding, signed) if rounding else f.binary("srem" if signed else "urem", a, b)

    return rule


def _extended_product(signed: bool) -> Rule:
    def rule(f: Function, site: Site, a: Register, b: Register) -> tuple[Register, Register]:
        whole = f.binary("mul", *(f.resize(x, f"i{2 * a.bits}", signed) for x in (a, b)))
        return f.resize(whole, a.element), f.resize(f.binary("lshr", whole, a.bits), a.element)

    return rule


def _extended_sum(f: Function, site: Site, a: Register, b: Register) -> tuple[Register, Register]:
    total = f.binary("add", a, b)
    return total, f.compare("ult", total, a)


def _integer_power(f: Function, site: Site, base: Register, exponent: Register) -> Register:
    """By repeated squaring. A negative power is a fraction, unless the base is 1 or -1."""
    is_negative = f.compare("slt", exponent, 0)
    site.fail_if(
        f.binary("and", is_negative, f.compare("eq", base, 0)),
        "raises zero to a negative power, which divides by zero.",
    )

    def step(result: Register, square: Register, bits: Register) -> list[Register]:
        is_odd = f.compare("ne", f.binary("and", bits, 1), 0)
        return [f.select(is_odd, f.binary("mul", result, square), result), f.binary("mul", square, square)]

    result, square = f.alike(constant(1, base.element), base, lanes=exponent.lanes)
    if (known := exponent.number) is not None and known >= 0:
        for bit in range(known.bit_length()):
            result, square = step(result, square, constant(known >> bit, base.element))
        return result
    state = [result, square, f.freeze(exponent)]  # A step for each of 64 bits would take LLVM long to simplify.
    slots = [f.slot(x.type) for x in state]
    for x, slot in zip(state, slots, strict=True):
        f.store(x, slot)
    with f.repeating("power", is_cold=True) as end:
        result, square, bits = (f.load(slot, x.element, x.lanes) for x, slot in zip(state, slots, strict=True))
        f.leave_unless(f.any(f.compare("sgt", bits, 0)), end)
        for x, slot in zip([*step(result, square, bits), f.binary("ashr", bits, 1)], slots, strict=True):
            f.store(x, slot)
    is_unit = f.binary("or", f.compare("eq", base, 1), f.compare("eq", base, -1))
    return f.select(is_negative, f.select(is_unit, step(constant(1, base.element), base, exponent)[0], 0), result)


# Casts.


def _target(site: Site) -> str:
    return in_register(site.op.results[0].type.scalar)


def _resize(signed: bool) -> Rule:
    return lambda f, site, x: f.resize(x, _target(site), signed)


def _to_float(opcode: str) -> Rule:
    return lambda f, site, x: converted(f, opcode, x, site.op.results[0].type.scalar)


def _to_integer(opcode: str) -> Rule:
    return lambda f, site, x: f.freeze(f.cast(opcode, x, _target(site)))


def _narrow_float(f: Function, site: Site, x: Register) -> Register:
    if site.op["roundingmode"] not in (None, "to_nearest_even"):
        raise UnsupportedError(f"the native backend rounds only to the nearest float, not {site.op['roundingmode']}.")
    return converted(f, "fptrunc", x, site.op.results[0].type.scalar)


def _bitcast(f: Function, site: Site, x: Register) -> Register:
    source, target = site.op.operands[0].type.scalar, site.op.results[0].type.scalar
    return unpack(f, f.cast("bitcast", pack(f, x, source), in_memory(target)), target)


def _change_sign(f: Function, site: Site, *operands: Register) -> Register:
    """A register has no sign."""
    if not changes_only_sign(site.op):
        raise UnsupportedError("the native backend compiles a cast only if it changes the sign of an integer type.")
    return operands[0]


def _compare(f: Function, site: Site, a: Register, b: Register) -> Register:
    return f.compare(site.op["predicate"], a, b)


_INSTRUCTIONS = {
    **{f"{name}i": name for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{f"{name}f": f"f{name} contract" for name in ("add", "sub")},
    "divf": "fdiv",
    "remf": "frem",
}
_FUNCTIONS = {row.floats: _function(row.llvm) for row in ROWS if row.floats and row.llvm}
_INTRINSICS = {"arith.maxsi": "smax", "arith.minsi": "smin", "arith.maxui": "umax", "arith.minui": "umin"}

_RULES: dict[str, Rule] = {
    **_FUNCTIONS,
    **{f"arith.{name}": _instruction(opcode) for name, opcode in _INSTRUCTIONS.items()},
    **{name: _intrinsic(intrinsic) for name, intrinsic in _INTRINSICS.items()},
    "arith.mulf": _multiply,
    "arith.shli": _shift("shl"),
    "arith.shrsi": _shift("ashr"),
    "arith.shrui": _shift("lshr"),
    "arith.divsi": _division("zero", signed=True),
    "arith.floordivsi": _division("down", signed=True),
    "arith.ceildivsi": _division("up", signed=True),
    "arith.remsi": _division(None, signed=True),
    "arith.divui": _division("zero", signed=False),
    "arith.ceildivui": _division("up", signed=False),
    "arith.remui": _division(None, signed=False),
    "arith.mulsi_extended": _extended_product(signed=True),
    "arith.mului_extended": _extended_product(signed=False),
    "arith.addui_extended": _extended_sum,
    "arith.cmpi": _compare,
    "arith.cmpf": _compare,
    "arith.select": lambda f, site, condition, a, b: f.select(condition, a, b),
    "arith.negf": lambda f, site, x: f.negated(x),
    "arith.extsi": _resize(signed=True),
    "arith.extui": _resize(signed=False),
    "arith.trunci": _resize(signed=True),
    "arith.index_cast": _resize(signed=True),
    "arith.index_castui": _resize(signed=False),
    "arith.extf": lambda f, site, x: f.cast("fpext", x, _target(site)),
    "arith.truncf": _narrow_float,
    "arith.sitofp": _to_float("sitofp"),
    "arith.uitofp": _to_float("uitofp"),
    "arith.fptosi": _to_integer("fptosi"),
    "arith.fptoui": _to_integer("fptoui"),
    "arith.bitcast": _bitcast,
    "math.absi": _total("abs"),
    "math.ctpop": _intrinsic("ctpop"),
    "math.ctlz": _total("ctlz"),
    "math.cttz": _total("cttz"),
    "math.ipowi": _integer_power,
    **{name: _polynomial(function) for name, function in elementary.TOTAL.items()},
    **{name: _in_single(function, _FUNCTIONS[name]) for name, function in elementary.SINGLE.items()},
    **{name: _with_library_fallback(function, _FUNCTIONS[name]) for name, function in elementary.PARTIAL.items()},
    "math.cbrt": _cube_root,
    "math.rsqrt": lambda f, site, x: f.binary("fdiv", 1, f.intrinsic("sqrt", x)),
    "math.clampf": lambda f, site, x, low, high: f.intrinsic("maximum", f.intrinsic("minimum", x, high), low),
    "builtin.unrealized_conversion_cast": _change_sign,
    "loop.wrap": lambda f, site, x, size: f.select(f.compare("slt", x, 0), f.binary("add", x, size), x),
    "loop.unbound": lambda f, site, condition: condition,
    **dict.fromkeys(["ub.poison", "llvm.mlir.undef"], lambda f, site: constant(0, _target(site))),
}


LLVM: Interface[Rule] = Interface("LLVM")
for _name, _rule in _RULES.items():
    LLVM[op_decl(_name)] = _rule


def compute(f: Function, site: Site, operands: list[Register], result: int = 0) -> Register:
    if site.op.decl not in LLVM:
        require_traceable(site.op)
        raise UnsupportedError(f"'{site.op.name}' is an op that the native backend cannot compile.")
    results = LLVM[site.op.decl](f, site, *operands)
    x, type = results if isinstance(results, Register) else results[result], site.op.results[result].type.scalar
    return rounded(f, x, type) if isinstance(type, FloatType) else x
