"""The constraints that several families of ops share, each with its explanation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

from tensorlab.dialects.stablehlo.dialect import SCALAR, bit_width, kind_of
from tensorlab.dialects.stablehlo.sizes import OpenSize
from tensorlab.ir import Op, Region, TensorType, Type, Value, VerifyError, counted, listed, require, types_of

T = TypeVar("T")


def type_of(value: Value) -> TensorType:
    """The type of a value that a declaration has constrained to be a tensor."""
    assert isinstance(value.type, TensorType)
    return value.type


def shape_of(value: Value) -> tuple[int, ...]:
    """An open size fails when it is first used, so checks that need only the rank come first."""
    type = type_of(value)
    if type.is_static:
        return type.static_shape
    return tuple(cast(int, OpenSize()) if size is None else size for size in type.shape)


def scalars_like(values: Iterable[Value]) -> tuple[TensorType, ...]:
    return tuple(TensorType((), value.type.scalar) for value in values)


def without(items: Sequence[T], positions: Sequence[int]) -> tuple[T, ...]:
    return tuple(item for position, item in enumerate(items) if position not in positions)


def require_length(name: str, items: Sequence[object], length: int, each: str = "dimension") -> None:
    if len(items) != length:
        raise VerifyError(f"needs one entry in '{name}' for each {each}: that is {length}, not {len(items)}.")


def require_at_least(name: str, numbers: Sequence[int], least: int) -> None:
    if any(number < least for number in numbers):
        raise VerifyError(f"needs each entry of '{name}' to be at least {least}, but has {list(numbers)}.")


def require_dimensions(name: str, dimensions: Sequence[int], rank: int, owner: str) -> None:
    """`dimensions` are distinct dimensions of `owner`, which has this rank."""
    for dimension in dimensions:
        if not 0 <= dimension < rank:
            raise VerifyError(
                f"has {dimension} in {name}, but {owner} has {counted(rank, 'dimension')}, counted from 0."
            )
    require(len(set(dimensions)) == len(dimensions), f"names a dimension twice in {name}: {list(dimensions)}.")


def require_same_elements(*values: Value) -> None:
    if len({value.type.scalar for value in values}) > 1:
        raise VerifyError(f"needs the same element type in each of {listed(types_of(values))}.")


def common_shape(name: str, values: Sequence[Value]) -> tuple[int, ...]:
    """The one shape of a group of operands, which may not be empty."""
    require(values, f"needs at least one operand in '{name}'.")
    if any(shape_of(value) != shape_of(values[0]) for value in values[1:]):
        raise VerifyError(f"needs its {name} to have one shape, but has {listed(types_of(values))}.")
    return shape_of(values[0])


def require_slice_fits(sizes: Sequence[int], operand: Value) -> None:
    shape = shape_of(operand)
    require_length("slice_sizes", sizes, len(shape))
    if not all(0 <= size <= whole for size, whole in zip(sizes, shape, strict=True)):
        raise VerifyError(f"cannot take a slice of sizes {list(sizes)} from {operand.type}.")


def signature_of(name: str, region: Region) -> tuple[tuple[Type, ...], tuple[Type, ...]]:
    """The types that a region takes and returns."""
    require(region.blocks and region.entry.ops, f"needs the region '{name}'.")
    return types_of(region.entry.args), types_of(region.entry.terminator.operands)


def require_signature(name: str, region: Region, takes: Sequence[Type], returns: Sequence[Type]) -> None:
    for verb, found, wanted in zip(("take", "return"), signature_of(name, region), (takes, returns), strict=True):
        if found != tuple(wanted):
            raise VerifyError(f"needs its region '{name}' to {verb} {listed(wanted)}, not {listed(found)}.")


def combined_elements(op: Op, name: str, inputs: Sequence[Value]) -> list[Type]:
    """The element types in which a region combines two elements of each input. It may work in wider ones."""
    own = scalars_like(inputs)
    taken = signature_of(name, op[name])[0][: len(inputs)]
    types = taken if len(taken) == len(own) and all(map(_promotes, own, taken)) else own
    require_signature(name, op[name], types * 2, types)
    return [type.scalar for type in types]


def _promotes(narrow: Type, wide: Type) -> bool:
    kinds = {kind_of(narrow), kind_of(wide)}
    return SCALAR.accepts(wide) and (len(kinds) == 1 or kinds == {"i", "u"}) and bit_width(narrow) <= bit_width(wide)
