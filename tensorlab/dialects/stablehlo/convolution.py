"""`convolution`, and its notation for layouts: `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorlab.dialects.stablehlo.checks import require_length, require_same_elements, shape_of
from tensorlab.dialects.stablehlo.contractions import PRECISIONS, contraction_type
from tensorlab.dialects.stablehlo.dialect import TYPES, VALUE, stablehlo
from tensorlab.dialects.stablehlo.windows import PADDING, Window, read_window
from tensorlab.ir import Attribute, Op, Record, Type, VerifyError, i64, require
from tensorlab.ir.tokens import Tokens
from tensorlab.syntax import Custom, Draft, Parser, Printer

_LETTERS = {
    "input": {"b": "input_batch_dimension", "f": "input_feature_dimension"},
    "kernel": {"o": "kernel_output_feature_dimension", "i": "kernel_input_feature_dimension"},
    "output": {"b": "output_batch_dimension", "f": "output_feature_dimension"},
}


def layout_of(numbers: Mapping[str, Any], tensor: str) -> tuple[int, ...]:
    """Where the input, kernel or output has its two lettered dimensions, and then each spatial one."""
    return *(numbers[field] for field in _LETTERS[tensor].values()), *numbers[f"{tensor}_spatial_dimensions"]


def _labels(tensor: str, rank: int) -> list[str]:
    return [*_LETTERS[tensor], *map(str, range(rank - 2))]


class _Layouts(Record):
    example = "#stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>"

    def __init__(self) -> None:
        lettered = {field: "i64" for letters in _LETTERS.values() for field in letters.values()}
        spatial = {f"{tensor}_spatial_dimensions": "i64s" for tensor in _LETTERS}
        super().__init__("stablehlo.conv", lettered | spatial, dict.fromkeys(spatial, ()))

    def wrap(self, value: Mapping[str, Any]) -> Attribute:
        attr = super().wrap(value)
        layouts = [sorted(layout_of(attr.value, tensor)) for tensor in _LETTERS]
        if any(layout != list(range(len(layouts[0]))) for layout in layouts):
            raise VerifyError("a convolution's three layouts must be equally long, and name each dimension once.")
        return attr

    def parse_body(self, parser: Tokens) -> Attribute:
        if parser.accept("raw"):
            return super().parse_body(parser)
        numbers: dict[str, Any] = {}
        for tensor, before in zip(_LETTERS, ([], ["x"], ["->"]), strict=True):
            parser.expect(*before)
            start, written = parser.position, parser.bracketed("[", parser.next, "]")
            labels = _labels(tensor, len(written))
            if sorted(written) != sorted(labels):
                parser.fail(f"the layout of the {tensor} needs each of {', '.join(labels)} once.", start)
            first, second, *numbers[f"{tensor}_spatial_dimensions"] = map(written.index, labels)
            numbers.update(zip(_LETTERS[tensor].values(), (first, second), strict=True))
        return self.wrap(numbers)

    def show_body(self, attr: Attribute) -> str:
        def show(tensor: str) -> str:
            layout = layout_of(attr.value, tensor)
            return ", ".join(label for _, label in sorted(zip(layout, _labels(tensor, len(layout)), strict=True)))

        return "[{}]x[{}]->[{}]".format(*map(show, _LETTERS))


_LAYOUTS = stablehlo.attribute(_Layouts())
_WINDOW = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


def _parse(parser: Parser, draft: Draft) -> None:
    def pair() -> list[int]:
        start, numbers = parser.position, parser.bracketed("[", lambda: parser.number(i64).value, "]")
        return numbers if len(numbers) == 2 else parser.fail("padding is written as [low, high].", start)

    def entry() -> None:
        name = _WINDOW[parser.choice([word for word, name in _WINDOW.items() if name not in draft.attrs])]
        parser.expect("=")
        if name == "padding":
            draft.attrs[name] = parser.bracketed("[", pair, "]")
        else:
            draft.attrs[name] = draft.decl.attrs[name].kind.parse(parser)

    parser.expect("dim_numbers", "=")
    draft.attrs["dimension_numbers"] = _LAYOUTS.parse_body(parser)
    parser.expect(",", "window", "=")
    parser.bracketed("{", entry, "}")


def _show(printer: Printer, op: Op) -> str:
    def entry(name: str) -> str:
        if name == "padding":
            return str([list(pair) for pair in op[name]])
        return op.decl.attrs[name].kind.show(op.attrs[name])

    window = ", ".join(f"{word} = {entry(name)}" for word, name in _WINDOW.items() if name in op.attrs)
    return f"dim_numbers = {_LAYOUTS.show_body(op.attrs['dimension_numbers'])}, window = {{{window}}}"


def _sizes(op: Op, operand: str, tensor: str) -> list[int]:
    """The operand's sizes, in the order of `layout_of`."""
    shape, layout = shape_of(op[operand]), layout_of(op["dimension_numbers"], tensor)
    require(
        len(shape) == len(layout), f"has a layout of {len(layout)} dimensions for its {tensor}, {op[operand].type}."
    )
    return [shape[dim] for dim in layout]


def convolution_window(op: Op) -> Window:
    return read_window(op, _sizes(op, "rhs", "kernel")[2:], "lhs_dilation", "rhs_dilation", "spatial dimension")


def _infer(op: Op) -> Type:
    require_same_elements(op["lhs"], op["rhs"])
    batch, features, *space = _sizes(op, "lhs", "input")
    outputs, inputs, *kernel = _sizes(op, "rhs", "kernel")
    feature_groups, batch_groups = op["feature_group_count"], op["batch_group_count"]
    require(min(feature_groups, batch_groups) == 1, "needs one of its group counts to be 1, and the other at least 1.")
    require(0 not in kernel, f"cannot slide the empty kernel {op['rhs'].type}.")
    if features != inputs * feature_groups:
        groups = f" in each of {feature_groups} groups" if feature_groups > 1 else ""
        raise VerifyError(f"has an input with {features} features, but a kernel that takes {inputs}{groups}.")
    for noun, size, count in (
        ("a batch of", batch, batch_groups),
        ("output features:", outputs, batch_groups * feature_groups),
    ):
        require(size % count == 0, f"cannot make {count} equal groups from {noun} {size}.")
    if op["window_reversal"] is not None:
        require_length("reverse", op["window_reversal"], len(space), "spatial dimension")
    sizes = [batch // batch_groups, outputs, *convolution_window(op).positions(space)]
    placed = sorted(zip(layout_of(op["dimension_numbers"], "output"), sizes, strict=True))
    return contraction_type(op, [size for _, size in placed])


stablehlo.sized_op(
    "convolution",
    "Slides a kernel over an input, and sums the products in each window.",
    operands={"lhs": VALUE, "rhs": VALUE},
    results={"result": VALUE},
    attrs={
        "dimension_numbers": _LAYOUTS,
        "window_strides?": "i64s",
        "padding?": PADDING,
        "lhs_dilation?": "i64s",
        "rhs_dilation?": "i64s",
        "window_reversal?": "bools",
        "feature_group_count": "i64",
        "batch_group_count": "i64",
        "precision_config?": PRECISIONS,
    },
    traits="contraction pure",
    syntax=[
        "`(` $lhs `,` $rhs `)`",
        Custom(_parse, _show, attrs=["dimension_numbers", *_WINDOW.values()]),
        TYPES,
    ],
    infer=_infer,
)
