"""`dot_general`, and what it shares with convolution."""

from __future__ import annotations

from tensorlab.dialects.stablehlo.checks import require_dimensions, shape_of, without
from tensorlab.dialects.stablehlo.dialect import TYPES, VALUE, stablehlo
from tensorlab.ir import ArrayOf, Dialect, Enum, Numbers, Op, Record, TensorType, Type, VerifyError, i64, require
from tensorlab.syntax import Custom, Draft, Parser, Printer

NARROWED = "tensorlab.narrowed"
"""Marks a product whose operands a pass, and not the program's author, has rounded to bf16."""


def precisions_in(dialect: Dialect) -> ArrayOf:
    return ArrayOf(dialect.attribute(Enum(f"{dialect.name}.precision", ["DEFAULT", "HIGH", "HIGHEST"])))


def dot_numbers_in(dialect: Dialect, name: str, *more_fields: str) -> Record:
    fields = [f"{side}_{role}_dimensions" for role in ("batching", "contracting") for side in ("lhs", "rhs")]
    empty = dict.fromkeys([*fields, *more_fields], ())
    return dialect.attribute(Record(f"{dialect.name}.{name}", dict.fromkeys(empty, "i64s"), empty))


PRECISIONS = precisions_in(stablehlo)
_DIMENSIONS = dot_numbers_in(stablehlo, "dot")
_DIMENSIONS.example = "#stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>"
_COUNTS = ("lhs_component_count", "rhs_component_count", "num_primitive_operations")
_ALGORITHM = Record(
    "stablehlo.dot_algorithm",
    {
        **dict.fromkeys(["lhs_precision_type", "rhs_precision_type", "accumulation_type"], "type"),
        **dict.fromkeys(_COUNTS, "i64"),
        "allow_imprecise_accumulation": "bool",
    },
)
_OPTIONS = {"precision": ("precision_config", PRECISIONS), "algorithm": ("algorithm", stablehlo.attribute(_ALGORITHM))}
_LIST = Numbers(i64)


def contraction_type(op: Op, shape: list[int]) -> Type:
    """A contraction may accumulate in any element type. One that is not stated is the left operand's."""
    precisions = op["precision_config"] or ()
    require(len(precisions) in (0, 2), f"needs one precision for each of its two operands, not {len(precisions)}.")
    return TensorType(tuple(shape), (op.results or op.operands)[0].type.scalar)


def paired_dimensions(op: Op, role: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The `batching` or `contracting` dimensions of the left operand, and those of the right."""
    numbers = op["dot_dimension_numbers"]
    return numbers[f"lhs_{role}_dimensions"], numbers[f"rhs_{role}_dimensions"]


def _infer(op: Op) -> Type:
    lhs, rhs = shape_of(op["lhs"]), shape_of(op["rhs"])
    batching, contracting = paired_dimensions(op, "batching"), paired_dimensions(op, "contracting")
    left, right = batching[0] + contracting[0], batching[1] + contracting[1]
    require_dimensions("its batching and contracting dimensions", left, len(lhs), "the left operand")
    require_dimensions("its batching and contracting dimensions", right, len(rhs), "the right operand")
    for role, (lefts, rights) in ("batching", batching), ("contracting", contracting):
        require(len(lefts) == len(rights), f"cannot pair the {role} dimensions {list(lefts)} with {list(rights)}.")
        for a, b in zip(lefts, rights, strict=True):
            if lhs[a] != rhs[b]:
                raise VerifyError(
                    f"needs {role} dimensions of equal size, but dimension {a} of {op['lhs'].type} is {lhs[a]} "
                    f"and dimension {b} of {op['rhs'].type} is {rhs[b]}."
                )
    if algorithm := op["algorithm"]:
        require(set(op["precision_config"] or ()) <= {"DEFAULT"}, "takes an algorithm or a precision, but not both.")
        for name in _COUNTS:
            require(algorithm[name] > 0, f"needs its algorithm's {name} to be positive.")
    return contraction_type(op, [*(lhs[dim] for dim in batching[0]), *without(lhs, left), *without(rhs, right)])


def _parse(parser: Parser, draft: Draft) -> None:
    numbers = {}

    def pair(role: str) -> None:
        parser.expect(f"{role}_dims", "=")
        numbers[f"lhs_{role}_dimensions"] = _LIST.parse(parser)
        parser.expect("x")
        numbers[f"rhs_{role}_dimensions"] = _LIST.parse(parser)

    if parser.peek() == "batching_dims":
        pair("batching")
        parser.expect(",")
    pair("contracting")
    draft.attrs["dot_dimension_numbers"] = numbers
    options = dict(_OPTIONS)
    while options and parser.accept(","):
        name, kind = options.pop(parser.choice(options))
        parser.expect("=")
        draft.attrs[name] = kind.parse(parser)


def _show(printer: Printer, op: Op) -> str:
    parts = []
    for role in "batching", "contracting":
        lefts, rights = paired_dimensions(op, role)
        if lefts or rights or role == "contracting":
            parts.append(f"{role}_dims = {list(lefts)} x {list(rights)}")
    parts += [f"{word} = {kind.show(op.attrs[name])}" for word, (name, kind) in _OPTIONS.items() if name in op.attrs]
    return ", ".join(parts)


stablehlo.sized_op(
    "dot_general",
    "A batched matrix product: the result has the batching dimensions, then the free ones of each operand.",
    operands={"lhs": VALUE, "rhs": VALUE},
    results={"result": VALUE},
    attrs={"dot_dimension_numbers": _DIMENSIONS, "precision_config?": PRECISIONS, "algorithm?": _ALGORITHM},
    traits="contraction pure",
    syntax=[
        "$lhs `,` $rhs `,`",
        Custom(_parse, _show, attrs=["dot_dimension_numbers", "precision_config", "algorithm"]),
        TYPES,
    ],
    infer=_infer,
)
