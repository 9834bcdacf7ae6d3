"""The ops that take sizes as operands. Once those are known, each is the static op that it is named after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tensorlab.dialects.stablehlo import convolution, indexing, layout, sources  # noqa: F401  (The static ops.)
from tensorlab.dialects.stablehlo.checks import require_dimensions, require_length, require_same_elements, type_of
from tensorlab.dialects.stablehlo.dialect import INDICES, SCALAR, SIZES, TYPES, VALUE, returning, stablehlo, tensor
from tensorlab.dialects.stablehlo.indexing import IN_BOUNDS
from tensorlab.ir import Cloner, Op, Region, TensorType, TypeConstraint, Value, i32, op_decl, require, types_of
from tensorlab.ir.machine import Array

_RESULT = "result"


class StaticForm(NamedTuple):
    """The static op that a dynamic one stands for."""

    name: str
    sizes: dict[str, str]
    """For each of the last operands, the attribute that it becomes, or `result` if it is the result's shape."""


STATIC_FORMS: dict[str, StaticForm] = {}


def _declare(
    name: str,
    doc: str,
    form: StaticForm,
    operands: dict[str, TypeConstraint],
    syntax: str | None = f"operands {TYPES}",
    verify: Callable[[Op], object] | None = None,
    more_attrs: Sequence[str] = (),
) -> None:
    """The op has the static op's attributes, less those that are operands now, and by default its `verify`."""
    static, STATIC_FORMS[f"stablehlo.{name}"] = op_decl(form.name), form
    slots = [slot for slot in static.attrs.values() if slot.name not in form.sizes.values()]

    def verify_sizes(op: Op) -> None:
        rank = type_of(op.result if _RESULT in form.sizes.values() else op.operands[0]).rank
        shape = (rank - 2, 2) if "padding" in form.sizes else (rank,)
        for size in form.sizes:
            require(op[size].type.shape == shape, f"needs '{size}' to be a {op[size].type.with_shape(shape)}.")
        if "contraction" not in static.traits:
            require_same_elements(*op.operands[:1][: len(operands)], op.result)
        if check := verify or static.verify:
            check(op)

    stablehlo.op(
        name,
        doc,
        operands=operands | dict.fromkeys(form.sizes, SIZES),
        results={"result": tensor("iufc", dynamic=True) if form.name == "stablehlo.iota" else VALUE},
        attrs={
            **{slot.name + "?" * slot.optional: slot.kind for slot in slots},
            **dict.fromkeys(more_attrs, "i64s"),
        },
        defaults={slot.name: slot.default for slot in slots if slot.default is not None},
        traits="may_trap",
        syntax=syntax,
        verify=verify_sizes,
    )


def _verify_broadcast(op: Op) -> None:
    source, target, dims = type_of(op["operand"]), type_of(op.result), op["broadcast_dimensions"]
    require_length("dims", dims, source.rank, "dimension of the operand")
    require_dimensions("'dims'", dims, target.rank, "the result")
    hints = (op["known_expanding_dimensions"] or ()) + (op["known_nonexpanding_dimensions"] or ())
    require_dimensions("its known dimensions", hints, source.rank, "the operand")
    for size, dim in zip(source.shape, dims, strict=True):
        fits = size in (None, 1) or target.shape[dim] in (None, size)
        require(fits, f"cannot stretch a dimension of size {size} to dimension {dim} of {target}.")


def _verify_same_rank(op: Op) -> None:
    source = type_of(op.operands[0])
    require(
        source.rank == type_of(op.result).rank, f"keeps the rank, so it cannot turn {source} into {op.result.type}."
    )


def _verify_pad(op: Op) -> None:
    require_same_elements(op["operand"], op["padding_value"])
    _verify_same_rank(op)


_declare(
    "dynamic_broadcast_in_dim",
    "`broadcast_in_dim`, to a computed shape.",
    StaticForm("stablehlo.broadcast_in_dim", {"output_dimensions": _RESULT}),
    {"operand": VALUE},
    f"$operand `,` $output_dimensions `,` `dims` `=` $broadcast_dimensions {TYPES}",
    _verify_broadcast,
    ["known_expanding_dimensions?", "known_nonexpanding_dimensions?"],
)
_declare(
    "dynamic_reshape",
    "`reshape`, to a computed shape.",
    StaticForm("stablehlo.reshape", {"output_shape": _RESULT}),
    {"operand": VALUE},
)
_declare(
    "dynamic_iota",
    "`iota`, of a computed shape.",
    StaticForm("stablehlo.iota", {"output_shape": _RESULT}),
    {},
    f"$output_shape `,` `dim` `=` $iota_dimension {TYPES}",
)
_declare(
    "dynamic_pad",
    "`pad`, by computed amounts.",
    StaticForm("stablehlo.pad", {name: name for name in layout.PADDINGS.values()}),
    {"operand": VALUE, "padding_value": SCALAR},
    verify=_verify_pad,
)
_declare(
    "real_dynamic_slice",
    "`slice`, of computed ranges.",
    StaticForm("stablehlo.slice", {name: name for name in layout.RANGES}),
    {"operand": VALUE},
    verify=_verify_same_rank,
)
_declare(
    "dynamic_gather",
    "`gather`, of windows of a computed size.",
    StaticForm("stablehlo.gather", {"slice_sizes": "slice_sizes"}),
    {"operand": VALUE, "start_indices": INDICES},
    None,
)
_declare(
    "dynamic_conv",
    "`convolution`, with computed padding.",
    StaticForm("stablehlo.convolution", {"padding": "padding"}),
    {"lhs": VALUE, "rhs": VALUE},
    None,
    _verify_same_rank,
)

stablehlo.op(
    "get_dimension_size",
    "The size of one dimension.",
    operands={"operand": VALUE},
    results={"result": TensorType((), i32)},
    attrs={"dimension": "i64"},
    traits="pure",
    syntax=f"$operand `,` `dim` `=` $dimension {TYPES}",
    verify=lambda op: require_dimensions("'dim'", [op["dimension"]], op["operand"].type.rank, "the operand"),
    run=lambda machine, op, x: np.int32(machine.shape_of(x)[op["dimension"]]),
)


def has_result_shapes(call: Op) -> bool:
    """Whether the last operands of a `custom_call` are the shapes of its results."""
    attr, count = call.attrs.get("indices_of_shape_operands"), len(call.operands)
    return attr is not None and np.ravel(attr.value).tolist() == list(range(count - len(call.results), count))


# Where StableHLO has no dynamic op, JAX emits a `custom_call`.

_WINDOW = ("window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding")
CALLED_FORMS = {
    "stablehlo.dynamic_reduce_window": StaticForm("stablehlo.reduce_window", {name: name for name in _WINDOW}),
    "stablehlo.dynamic_rng_bit_generator": StaticForm("stablehlo.rng_bit_generator", {"output_shape": _RESULT}),
    "stablehlo.dynamic_top_k": StaticForm("chlo.top_k", {"k": "k"}),
}


def static_form_of(op: Op) -> StaticForm | None:
    return CALLED_FORMS.get(op["call_target_name"]) if op.name == "stablehlo.custom_call" else STATIC_FORMS.get(op.name)


def static_op(op: Op, form: StaticForm, sizes: Sequence[Array], symbol: Callable[[str], Op]) -> Op:
    """The static op for these values of the last operands. It is not checked, and its results' sizes may be open."""
    decl, types = op_decl(form.name), list(types_of(op.results))
    require(len(sizes) == len(form.sizes), f"needs its last operands to be: {', '.join(form.sizes)}.")
    attrs = {name: np.asarray(size).tolist() for name, size in zip(form.sizes.values(), sizes, strict=True)}
    if _RESULT in attrs:
        shape = attrs.pop(_RESULT)
        require(np.ndim(shape) == 1 and min(shape, default=0) >= 0, f"cannot give a result of the shape {shape}.")
        types[-1:] = [TensorType(shape, type.scalar) for type in types[-1:]]
    attrs.update({name: attr for name, attr in op.attrs.items() if name in decl.attrs or name == IN_BOUNDS})
    regions = tuple(_as_region(symbol(name)) for name in op["called_computations"]) if decl.regions else ()
    operands, results = op.operands[: -len(sizes)], tuple(map(Value, types))
    return Op(decl, operands, results, decl.wrap_attrs(attrs), regions, location=op.location)


def _as_region(function: Op) -> Region:
    require(len(function.regions[0].blocks) == 1, f"needs @{function.symbol} to be one block.")
    block = Cloner().region(function.regions[0]).entry
    return returning(block.terminator.operands, block.ops[:-1], block.args)
