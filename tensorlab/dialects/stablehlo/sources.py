"""The ops that make a tensor from nothing, or from the state of a random generator."""

from __future__ import annotations

from tensorlab.dialects._roles import ROLE
from tensorlab.dialects.stablehlo.checks import require_dimensions, require_same_elements, type_of
from tensorlab.dialects.stablehlo.dialect import SIZES, TENSOR, TYPES, kind_of, scalar, stablehlo, tensor
from tensorlab.ir import (
    Builder,
    Dialect,
    Enum,
    Op,
    Type,
    Value,
    array_of,
    number_attr,
    require,
)


def _make_constant(builder: Builder, value: object, type: Type) -> Value | None:
    if not TENSOR.accepts(type):
        return None
    return builder.create("stablehlo.constant", attrs={"value": number_attr(value, type)}, results=type).result


def _verify_iota(op: Op) -> None:
    require_dimensions("'dim'", [op["iota_dimension"]], type_of(op.result).rank, "the result")


def declare_constant(dialect: Dialect) -> None:
    dialect.op(
        "constant",
        "A tensor whose elements are written out.",
        results={"output": TENSOR},
        attrs={"value": "elements"},
        traits="constant",
        syntax="attr-dict $value",
        infer=lambda op: op.attrs["value"].type,  # type: ignore[attr-defined]
        run=lambda machine, op: array_of(op.attrs["value"]),
        scalars=["value"],
    )


stablehlo.make_constant = _make_constant
declare_constant(stablehlo)
# It has no `run`, because folding would turn one short line into a table of numbers.
stablehlo.op(
    "iota",
    "Counts from zero along one dimension.",
    results={"output": tensor("iufc")},
    attrs={"iota_dimension": "i64"},
    traits="pure",
    syntax="`dim` `=` $iota_dimension attr-dict `:` type($output)",
    verify=_verify_iota,
)
ROLE[stablehlo.ops["iota"]] = "iota"


def _verify_rng(op: Op) -> None:
    result = type_of(op.result)
    require_same_elements(op["a"], op["b"], op.result)
    require(op["shape"].type.shape == (result.rank,), f"needs one number in 'shape' for each dimension of {result}.")
    require(op["rng_distribution"] == "UNIFORM" or kind_of(result) == "f", "draws only floats from a NORMAL.")


def _verify_bit_generator(op: Op) -> None:
    before, after = op["initial_state"].type, op["output_state"].type
    require(before is after, f"needs its two states to have one type, not {before} and {after}.")


# It is not pure, since each run of it gives other numbers.
stablehlo.op(
    "rng",
    "Random numbers from a hidden state: uniform from `a` up to `b`, or normal with mean `a` and deviation `b`.",
    operands={"a": scalar("biuf"), "b": scalar("biuf"), "shape": SIZES},
    results={"result": tensor("biuf", dynamic=True)},
    attrs={"rng_distribution": stablehlo.attribute(Enum("stablehlo.rng_distribution", ["UNIFORM", "NORMAL"]))},
    traits="format_dependent",
    syntax=f"$a `,` $b `,` $shape `,` `distribution` `=` $rng_distribution {TYPES}",
    verify=_verify_rng,
)
stablehlo.op(
    "rng_bit_generator",
    "The next state of a generator, and the random bits that it gave on the way.",
    operands={"initial_state": tensor("iu")},
    results={"output_state": tensor("iu"), "output": tensor("iuf")},
    attrs={"rng_algorithm": stablehlo.attribute(Enum("stablehlo.rng_algorithm", ["DEFAULT", "THREE_FRY", "PHILOX"]))},
    traits="pure format_dependent",
    syntax=f"$initial_state `,` `algorithm` `=` $rng_algorithm {TYPES}",
    verify=_verify_bit_generator,
)
