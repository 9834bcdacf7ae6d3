"""How each type of number is held in a register and in memory.

A 16-bit float is computed as a `float` and rounded after each op, since few CPUs have arithmetic for it.
"""

from __future__ import annotations

from typing import Any

from tensorlab.backends.native.writer import Function, Register, constant
from tensorlab.ir import FloatType, IndexType, IntegerType, Type, UnsupportedError, bf16, f16, f32, f64, i1


def in_register(type: Type) -> str:
    if isinstance(type, IntegerType | IndexType) and 0 < type.width <= 64:
        return f"i{type.width}"
    if type not in (f16, bf16, f32, f64):
        raise UnsupportedError(f"the native backend cannot compute with values of type {type}.")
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
