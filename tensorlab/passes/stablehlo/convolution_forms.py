"""The passes that write a convolution as products: one for patches, one after im2col, or one for each shift."""

from __future__ import annotations

from functools import reduce
from math import prod

from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.convolution import convolution_window
from tensorlab.ir import Module, Op, Value
from tensorlab.passes.stablehlo.convolutions import CONVOLUTION, Convolution, is_ordinary
from tensorlab.passes.stablehlo.guards import sums_precisely
from tensorlab.passes.stablehlo.layout_rules import broadcast_to, reshaped, sliced, transposed
from tensorlab.passes.stablehlo.sites import rewrite_at
from tensorlab.rewrite import Log, Rewriter, rule

MAX_TAPS = 128
"""Each position in the kernel takes ops of its own."""


def _has_few_taps(op: Op) -> bool:
    return is_ordinary(op) and prod(convolution_window(op).sizes) <= MAX_TAPS


@rule(CONVOLUTION, where=is_ordinary)
def product_of_patches(op: Op, builder: Rewriter) -> Value | None:
    """The windows do not overlap, so a reshape finds them."""
    conv = Convolution(op, builder)
    sizes, strides, _, _, dilations = conv.window
    steps = [stride if count > 1 else size for size, stride, count in zip(sizes, strides, conv.space, strict=True)]
    if any(size > step or (size > 1 and gap > 1) for size, step, gap in zip(sizes, steps, dilations, strict=True)):
        return None
    if prod(sizes) == 1:
        return conv.result(conv.times(conv.shifted(conv.padded(), [0] * len(sizes)), conv.kernel))
    x = conv.padded([count * step for count, step in zip(conv.space, steps, strict=True)])
    whole, used = ([size for pair in zip(conv.space, each, strict=True) for size in pair] for each in (steps, sizes))
    x = reshaped(x, [conv.batch, *whole, conv.channels], builder)
    x, last = sliced(x, map(range, [conv.batch, *used, conv.channels]), builder), len(whole) + 1
    patches = transposed(x, [0, *range(1, last, 2), *range(2, last, 2), last], builder)
    return conv.result(conv.times(patches, conv.kernel))


@rule(CONVOLUTION, where=_has_few_taps)
def im2col(op: Op, builder: Rewriter) -> Value:
    conv = Convolution(op, builder)
    x = conv.padded()
    first, *others = (conv.shifted(x, tap) for tap in conv.taps())
    columns = builder.stablehlo.concatenate([first, *others], dimension=len(conv.space) + 1) if others else first
    return conv.result(conv.times(columns, conv.kernel))


@rule(CONVOLUTION, where=_has_few_taps)
def shifted_products(op: Op, builder: Rewriter) -> Value | None:
    """Where each feature reads one channel, the products are element-wise."""
    conv = Convolution(op, builder)
    if not sums_precisely(op):
        return None
    x, terms = conv.padded(), []
    is_depthwise = conv.groups == conv.channels and x.type.scalar is op.result.type.scalar
    if is_depthwise and conv.features > conv.channels:
        copies = type_of(x).with_shape([*shape_of(x), conv.features // conv.channels])
        x = reshaped(
            broadcast_to(x, range(copies.rank - 1), copies, builder), [*shape_of(x)[:-1], conv.features], builder
        )
    for tap in conv.taps():
        part = conv.shifted(x, tap)
        weights = sliced(
            conv.kernel, [*(range(at, at + 1) for at in tap), *map(range, shape_of(conv.kernel)[-2:])], builder
        )
        if is_depthwise:
            terms.append(
                builder.stablehlo.multiply(part, broadcast_to(weights, range(len(tap) + 2), part.type, builder))
            )
        else:
            terms.append(conv.times(part, weights))
    return conv.result(reduce(builder.stablehlo.add, terms))


def conv_to_dot(module: Module, log: Log, *, at: str = "") -> Module:
    """Writes a convolution whose windows do not overlap, such as a 1x1 or a patch embedding, as one matrix product.

    Sums may round differently. `at` restricts the pass to some convolutions, by kind or by the shapes of their
    operands, as in `stablehlo-native-layers`.
    """
    return rewrite_at(at, product_of_patches, module, log)


def conv_to_im2col(module: Module, log: Log, *, at: str = "") -> Module:
    """Copies each window of a convolution into a row of a matrix, and multiplies that by the kernel.

    The kernel may have up to 128 positions. Sums may round differently.

    `at` restricts the pass to some convolutions, by kind or by the shapes of their operands, as in
    `stablehlo-native-layers`.
    """
    return rewrite_at(at, im2col, module, log)


def conv_to_shifts(module: Module, log: Log, *, at: str = "") -> Module:
    """Writes a convolution as a sum of products of the shifted input, one for each position in the kernel.

    The products of a depthwise convolution are element-wise, and `{at=depthwise}` chooses only those. The kernel may
    have up to 128 positions, and floats must have 32 bits or more. Sums may round differently.
    """
    return rewrite_at(at, shifted_products, module, log)
