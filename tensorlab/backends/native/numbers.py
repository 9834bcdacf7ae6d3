"""How each type of number is held in a register and in memory.

A 16-bit float is computed as a `float` and rounded after each op, since few CPUs have arithmetic for it.
"""

from __future__ import annotations

from typing import Any

from tensorlab.backends.native.writer import Function, Operand, Register, constant
from tensorlab.dialects._rounding import KEPT_BITS
from tensorlab.ir import FloatType, IndexType, IntegerType, Type, UnsupportedError, bf16, f16, f32, f64, i1
from tensorlab.ir.types import lowering_hint


def in_register(type: Type) -> str:
    if isinstance(type, IntegerType | IndexType) and 0 < type.width <= 64:
        return f"i{type.width}"
    if type not in (f16, bf16, f32, f64):
        raise UnsupportedError(f"the native backend cannot compute with values of type {type}.{lowering_hint(type)}")
    return "double" if type is f64 else "float"


def in_memory(type: Type) -> str:
    element = in_register(type)
    return element if type in (f32, f64) else f"i{8 * type.dtype.itemsize}"


def literal(number: Any, type: Type) -> Register:
    return constant(float(number) if isinstance(type, FloatType) else int(number), in_register(type))


def _is_signed(type: Type) -> bool:
    return type is not i1 and type.dtype.kind != "u"


def unpack(f: Function, x: Register, type: Type) -> Register:
    """From its form in memory."""
    if type is f16:
        return f.cast("fpext", f.cast("bitcast", x, "half"), "float")
    if type is bf16:
        return f.cast("bitcast", f.binary("shl", f.cast("zext", x, "i32"), 16), "float")
    return x if isinstance(type, FloatType) else f.resize(x, in_register(type))


def pack(f: Function, x: Register, type: Type) -> Register:
    """To its form in memory, rounding a float to the nearest."""
    if type is f16:
        return f.cast("bitcast", f.cast("fptrunc", x, "half"), "i16")
    if type is bf16:
        bits = f.cast("bitcast", x, "i32")
        half = f.binary("add", f.binary("and", f.binary("lshr", bits, 16), 1), 0x7FFF)
        nearest = f.cast("trunc", f.binary("lshr", f.binary("add", bits, half), 16), "i16")
        return f.select(f.compare("uno", x, x), 0x7FC0, nearest)
    return x if isinstance(type, FloatType) else f.resize(x, in_memory(type), _is_signed(type))


def rounded(f: Function, x: Register, type: Type) -> Register:
    return unpack(f, pack(f, x, type), type) if type in (f16, bf16) else x


def _to_odd(f: Function, bits: Register, low: Operand) -> Register:
    """Drops the bits of the mask `low`, and sets the next one if any of them was set."""
    sticky = f.binary("add", f.binary("and", bits, low), low)
    return f.binary("and", f.binary("or", bits, sticky), f.binary("xor", f.alike(bits, low)[1], -1))


def converted(f: Function, opcode: str, x: Register, type: Type) -> Register:
    """To the register of a float. A 16-bit one is rounded again, so its operand is first rounded to odd."""
    if type in (f16, bf16) and x.element == "double":
        x = f.cast("bitcast", _to_odd(f, f.cast("bitcast", x, "i64"), (1 << 53 - KEPT_BITS) - 1), "double")
    elif type in (f16, bf16) and opcode != "fptrunc" and x.bits > 24:
        size = f.intrinsic("smax", x, f.binary("xor", x, -1)) if opcode == "sitofp" else x
        zeros = f.call(f"llvm.ctlz.{x.suffix}", x.element, f.binary("or", size, 1), constant(0, "i1"), lanes=x.lanes)
        x = _to_odd(f, x, f.binary("lshr", f.binary("lshr", -1, zeros), KEPT_BITS))
    return f.cast(opcode, x, in_register(type))
