"""What MLIR's runner prints, and the functions of its library, which a program declares and then calls."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorlab.ir import (
    ComplexType,
    FloatType,
    IntegerType,
    Machine,
    MemRefType,
    Op,
    ShapedType,
    Type,
    TypeConstraint,
    UnsupportedError,
    Values,
    VectorType,
    bf16,
    exactly,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    index,
    listed,
    suggestion,
)
from tensorlab.ir.layouts import Descriptor
from tensorlab.ir.machine import Array

PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


def spell_number(number: Array, type: Type) -> str:
    """As C's `%g` and `%d` do. An index is unsigned."""
    if isinstance(type, ComplexType):
        return f"({spell_number(number.real, type.part)},{spell_number(number.imag, type.part)})"
    if isinstance(type, FloatType):
        return "-nan" if np.isnan(number) and np.signbit(number) else f"{float(number):g}"
    return str(int(number) % (1 << 64) if type is index else int(number))


def spell_vector(value: Array, type: Type) -> str:
    """Or a scalar."""

    def spell(rows: Array) -> str:
        return f"( {', '.join(map(spell, rows))} )" if rows.ndim else spell_number(rows, type.scalar)

    return spell(np.atleast_1d(value) if isinstance(type, VectorType) else np.asarray(value))


def _spell_rows(rows: Array, element: Type, depth: int = 1) -> str:
    if rows.ndim > 1:
        return "[" + f", \n{' ' * depth}".join(_spell_rows(row, element, depth + 1) for row in rows) + "]"
    words = [chr(number & 0xFF) if element is i8 else spell_number(number, element) for number in rows.tolist()]
    return "[" + f", {' ' * depth}".join(words) + "]"


def _print_memref(machine: Machine, types: Sequence[Type], array: Array, with_data: bool = True) -> None:
    """A tensor stands for the dense memref that it would become. Addresses change from run to run, so it shows none."""
    (type,) = types
    assert isinstance(type, ShapedType)
    layout = array.descriptor if isinstance(type, MemRefType) else Descriptor.dense(array.shape)
    title, sizes = "Memref" if type.is_ranked else "Unranked Memref", list(array.shape)

    def spell(offset: Array, *rest: Array) -> str:
        strides = [int(stride) for stride in rest[: len(sizes)]]
        head = f"{title} base@ = 0x0 rank = {len(sizes)} offset = {offset} sizes = {sizes} strides = {strides}"
        return f"{head} data = \n{_spell_rows(np.atleast_1d(rest[-1]), type.element)}\n" if with_data else f"{head}\n"

    data = [machine.load(array) if isinstance(type, MemRefType) else array] if with_data else []
    if all(isinstance(number, int | np.integer) for number in (layout.offset, *layout.strides)):
        machine.print(partial(spell, layout.offset, *layout.strides), *data)  # A check compares only the data.
    else:
        machine.print(spell, layout.offset, *layout.strides, *data)


def _print_number(shown_as: Type, machine: Machine, types: Sequence[Type], number: Array) -> None:
    machine.print(lambda number: spell_number(number, shown_as), number)


def _print_flops(machine: Machine, types: Sequence[Type], flops: Array) -> None:
    machine.print(lambda flops: f"{flops / 1e9:f} GFLOPS\n", flops)


def _print_text(text: str, machine: Machine, types: Sequence[Type]) -> None:
    machine.print(lambda: text)


def _read_clock(clock: Callable[[], Array], machine: Machine, types: Sequence[Type]) -> Values:
    if machine.xp is not np:
        raise UnsupportedError('reads a clock, which JAX cannot trace. Use backend="reference".')
    return (clock(),)


class Routine(NamedTuple):
    run: Callable[..., Values | None]
    """`run(machine, types, *arguments)`."""
    inputs: Sequence[TypeConstraint] = ()
    results: tuple[Type, ...] = ()


def _array_of(element: Type, rank: int | None = None) -> TypeConstraint:
    def accepts(type: Type) -> bool:
        return (
            isinstance(type, ShapedType) and type.element is element and (rank is None or len(type.dims or ()) == rank)
        )

    return TypeConstraint(f"a memref of {element}{'' if rank is None else f' of rank {rank}'}", accepts)


_WORD = TypeConstraint("an integer of 64 bits", lambda type: isinstance(type, IntegerType) and type.width == 64)
_ELEMENTS = {"F16": f16, "BF16": bf16, "F32": f32, "F64": f64, "I8": i8, "I16": i16, "I32": i32, "I64": i64}
_ELEMENTS |= {"Ind": index, "C32": ComplexType(f32), "C64": ComplexType(f64)}

LIBRARY = {
    "printF16": Routine(partial(_print_number, f16), [exactly(f16)]),
    "printBF16": Routine(partial(_print_number, bf16), [exactly(bf16)]),
    "printF32": Routine(partial(_print_number, f32), [exactly(f32)]),
    "printF64": Routine(partial(_print_number, f64), [exactly(f64)]),
    "printI64": Routine(partial(_print_number, i64), [_WORD | exactly(index)]),
    "printU64": Routine(partial(_print_number, index), [_WORD | exactly(index)]),
    "printFlops": Routine(_print_flops, [exactly(f64)]),
    "rtclock": Routine(partial(_read_clock, lambda: np.float64(time.time())), results=(f64,)),
    "nanoTime": Routine(partial(_read_clock, lambda: np.int64(time.perf_counter_ns())), results=(i64,)),
}
for _mark in "Newline", "Comma", "Open", "Close":
    LIBRARY[f"print{_mark}"] = Routine(partial(_print_text, PUNCTUATION[_mark.lower()]))
for _suffix, _element in _ELEMENTS.items():
    LIBRARY[f"printMemref{_suffix}"] = Routine(_print_memref, [_array_of(_element)])
    LIBRARY[f"printMemrefShape{_suffix}"] = Routine(partial(_print_memref, with_data=False), [_array_of(_element)])
    for _rank in range(5):
        LIBRARY[f"printMemref{_rank}d{_suffix}"] = Routine(_print_memref, [_array_of(_element, _rank)])


def call_declared(machine: Machine, function: Op, args: Values) -> Values:
    """Calls a function that has no body."""
    name, type = str(function.symbol), function["function_type"]
    if (routine := LIBRARY.get(name.removeprefix("_mlir_ciface_"))) is None:
        raise UnsupportedError(f"calls @{name}, which has no body.{suggestion(name, LIBRARY, '@')}")
    fits = [wanted.accepts(given) for wanted, given in zip(routine.inputs, type.inputs, strict=False)]
    if len(routine.inputs) != len(type.inputs) or not all(fits) or routine.results != type.results:
        takes = " and ".join(each.description for each in routine.inputs) or "nothing"
        gives = listed(routine.results) if routine.results else "nothing"
        raise UnsupportedError(f"calls @{name} as {type}, but in MLIR's runner it takes {takes} and gives {gives}.")
    return routine.run(machine, type.inputs, *args) or ()
