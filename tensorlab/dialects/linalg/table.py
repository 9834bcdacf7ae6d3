"""The named ops, a row each: the subscripts of its operands, and its body."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.dialects.linalg.bodies import Body, applied, converted, multiply_add, pooled, quantized, random, same
from tensorlab.dialects.linalg.dialect import OPERAND, SCALAR
from tensorlab.dialects.linalg.letters import Letters, convolution, depthwise, pooling
from tensorlab.dialects.linalg.scalars import FUNCTIONS, arity
from tensorlab.ir import TypeConstraint


class Row(NamedTuple):
    doc: str
    letters: Letters | int
    """A number is that of the inputs, each of which is a scalar or is indexed as the output is, whatever its rank."""
    body: Body = multiply_add
    traits: str = "contraction"
    attrs: str = ""
    """Which it may have of `cast`, `strides` and `dilations`."""
    unsigned: bool = False
    """How its casts read integers, if it has no `cast` to say so."""
    layouts: tuple[str, ...] = ()
    """If it takes `indexing_maps`: for each operand, the other subscripts that they may give it."""
    inputs: TypeConstraint = OPERAND


_ROWS = {
    "fill": Row("Sets every element to one value.", 1, same, "layout", inputs=SCALAR),
    "copy": Row("Copies an array, converting its elements.", 1, converted, "layout", "cast"),
    "fill_rng_2d": Row("Pseudo-random numbers, given two bounds and a seed.", Letters(",,->mn"), random, ""),
    # Like every reduction, a product is added to what the output holds.
    "dot": Row("The product of two vectors.", Letters("k,k->")),
    "matvec": Row("A matrix times a vector.", Letters("mk,k->m")),
    "vecmat": Row("A vector times a matrix.", Letters("k,kn->n")),
    "batch_matvec": Row("A batch of matrices times a batch of vectors.", Letters("bmk,bk->bm")),
    "batch_vecmat": Row("A batch of vectors times a batch of matrices.", Letters("bk,bkn->bn")),
    "matmul": Row("A matrix product.", Letters("mk,kn->mn"), attrs="cast", layouts=("km k", "nk k", "nm")),
    "batch_matmul": Row(
        "A batch of matrix products.", Letters("bmk,bkn->bmn"), attrs="cast", layouts=("bkm mk bk k", "bnk kn bk k", "")
    ),
    "batch_reduce_matmul": Row(
        "The sum of a batch of matrix products.",
        Letters("bmk,bkn->mn", "bmnk"),
        attrs="cast",
        layouts=("bkm mk bk k", "bnk kn bk k", ""),
    ),
    "quantized_matmul": Row("A matrix product, less a zero point on each side.", Letters("mk,kn,,->mn"), quantized),
    "quantized_batch_matmul": Row("A batch of quantized matrix products.", Letters("bmk,bkn,,->bmn"), quantized),
    "mmt4d": Row("A product of matrices of tiles, the second transposed.", Letters("mkMK,nkNK->mnMN", "mnkMNK")),
    "batch_mmt4d": Row("A batch of products of matrices of tiles.", Letters("bmkMK,bnkNK->bmnMN", "bmnkMNK")),
    "conv_1d": Row("A convolution of one signal.", convolution("w", "w")),
    "conv_2d": Row("A convolution of one plane.", convolution("hw", "hw")),
    "conv_3d": Row("A convolution of one volume.", convolution("dhw", "dhw")),
}

# The layouts of an image and its filter. A final _q takes a zero point for each.
_CONVOLUTIONS = """nwc_wcf ncw_fcw nhwc_hwcf nhwc_hwcf_q nhwc_fhwc nhwc_fhwc_q nchw_fchw nchw_fchw_q ngchw_fgchw
    ngchw_gfchw ngchw_gfchw_q nhwgc_gfhwc nhwgc_gfhwc_q ndhwc_dhwcf ndhwc_dhwcf_q ncdhw_fcdhw"""
_DEPTHWISE = """nwc_wc ncw_cw nwc_wcm nhwc_hwc nhwc_hwc_q nchw_chw nhwc_hwcm nhwc_hwcm_q ndhwc_dhwc ncdhw_cdhw
    ndhwc_dhwcm"""
_POOLINGS = {
    "nwc nhwc": "sum max min max_unsigned min_unsigned",
    "ndhwc": "sum max min",
    "ncw nchw": "sum max",
}
_ELEMENTWISE = {"max": "max_signed", "min": "min_signed"} | {
    name: name for name in FUNCTIONS if not name.startswith(("max", "min"))
}


def _convolutions() -> Iterator[tuple[str, Row]]:
    for family, derive, layouts in ("conv", convolution, _CONVOLUTIONS), ("depthwise_conv", depthwise, _DEPTHWISE):
        for layout in layouts.split():
            image, filter, *is_quantized = layout.split("_")
            letters, kind = derive(image, filter), "depthwise " * (derive is depthwise)
            doc = f"A {kind}convolution of an image laid out as {image.upper()} with a filter as {filter.upper()}"
            row = Row(f"{doc}.", letters, attrs="strides dilations")
            if is_quantized:
                row = Row(f"{doc}, less their zero points.", letters.with_zero_points(), quantized, attrs=row.attrs)
            yield f"{family}_{len(letters.sliding)}d_{layout}", row


def _poolings() -> Iterator[tuple[str, Row]]:
    for images, kinds in _POOLINGS.items():
        for image, kind in ((image, kind) for image in images.split() for kind in kinds.split()):
            body = pooled({"sum": "add", **_ELEMENTWISE}.get(kind, kind))
            doc = f"The {' '.join(reversed(kind.split('_')))} of each window of an image laid out as {image.upper()}."
            row = Row(doc, pooling(image), body, "reduction", "strides dilations", kind.endswith("unsigned"))
            yield f"pooling_{image}_{kind}", row


def _elementwise() -> Iterator[tuple[str, Row]]:
    for name, function in _ELEMENTWISE.items():
        each = ("each element", "each pair of elements", "each three elements")[arity(function) - 1]
        yield name, Row(f"{FUNCTIONS[function].doc} {each}.", arity(function), applied(function), "")


ROWS = {**_ROWS, **dict(_convolutions()), **dict(_poolings()), **dict(_elementwise())}
