"""For every `nn` op: seeded random operands and attributes, and what PyTorch makes of them.

An oracle takes the operands as torch tensors, with `None` for absent ones, and is differentiable wherever the op
is. Where PyTorch has no such op, or differs on purpose, the oracle spells the definition out.
"""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

import tensorlab as tl
from tensorlab.ir import TensorType, type_of_dtype


@dataclass
class Case:
    operands: list
    oracle: Callable
    attrs: dict = field(default_factory=dict)
    op: str = ""


class Draw(random.Random):
    def __init__(self, name, seed):
        super().__init__(f"{name} {seed}")
        self.np, self.number = np.random.default_rng(self.getrandbits(32)), seed

    def turn(self, *options):
        """Successive seeds go through all the options."""
        return options[self.number % len(options)]

    def flag(self):
        return self.random() < 0.5

    def maybe(self, value):
        return value if self.flag() else None

    def sizes(self, count=None, low=1, high=5):
        return [self.randint(low, high) for _ in range(self.randint(1, 3) if count is None else count)]

    def floats(self, shape, low=-2.0, high=2.0):
        return self.np.uniform(low, high, shape).astype(np.float32)

    def ints(self, shape, low=-9, high=10):
        return self.np.integers(low, high, shape, np.int32)

    def bools(self, shape):
        return self.np.random(shape) < 0.5

    def numbers(self, shape):
        return self.turn(self.floats, self.ints)(shape)

    def dim(self, shape):
        return self.randrange(-len(shape), len(shape))

    def squeezed(self, shape):
        return [1 if self.random() < 0.3 else size for size in shape]


MAKERS = {}


def maker(*names):
    def register(function):
        MAKERS.update({name: partial(function, name) for name in names})
        return function

    return register


def case(name, seed):
    made = MAKERS[name](Draw(name, seed))
    made.op = name
    return made


def type_of(array):
    return TensorType(array.shape, type_of_dtype(array.dtype))


def arrays_of(case):
    return [array for array in case.operands if array is not None]


def tensors_of(arrays):
    """PyTorch wants its indices in 64 bits."""
    return [x if x is None else torch.tensor(x, dtype=torch.int64 if x.dtype == np.int32 else None) for x in arrays]


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else () if results is None else (results,)


def expected(case):
    results = [each.detach().numpy() for each in as_tuple(case.oracle(*tensors_of(case.operands)))]
    return [each.astype(np.int32) if each.dtype == np.int64 else each for each in results]


def build(builder, case, values):
    """Adds the op, given a value for each of its arrays."""
    values = iter(values)
    operands = [None if array is None else next(values) for array in case.operands]
    if case.op == "dequantize":
        return (builder.nn.dequantize(builder.nn.quantize(*operands, **case.attrs)),)
    return as_tuple(builder.build(f"nn.{case.op}", *operands, **case.attrs))


def module_of(*cases):
    """A function of all the cases' arrays, which gives all their results."""

    def body(*values):
        values = iter(values)
        return [result for each in cases for result in build(builder, each, values)]

    builder = tl.Builder()
    builder.function("main", [type_of(array) for each in cases for array in arrays_of(each)], body)
    return builder.module()


# Sources.


@maker("init")
def _(name, d):
    data = d.numbers(d.sizes())
    return Case([], lambda: torch.tensor(data), {"data": data})


@maker("full")
def _(name, d):
    shape, (dtype, theirs) = d.sizes(), d.turn(("f32", torch.float32), ("i32", torch.int32), ("i1", torch.bool))
    value = d.uniform(-5, 5)
    return Case([], lambda: torch.full(shape, value).to(theirs), {"value": value, "shape": shape, "dtype": dtype})


@maker("custom")
def _(name, d):
    def both(a, b):
        return a * b, (a - b).sum(0)

    tl.implement("product and summed difference", both)
    a, b = d.floats([2, *d.sizes(2)])
    return Case([a, b], both, {"id": "product and summed difference", "results": [*map(type_of, both(a, b))]})


# Element-wise ops.

TORCH_NAMES = {
    **{f"bit_{name}": f"bitwise_{name}" for name in ("and", "or", "xor", "not")},
    **{name: f"logical_{name}" for name in ("and", "or", "not")},
    "recip": "reciprocal",
    "is_nan": "isnan",
    "is_inf": "isinf",
    "rem": "remainder",
    "shl": "bitwise_left_shift",
    "shr": "bitwise_right_shift",
    "max": "amax",
    "min": "amin",
}
DOMAINS = {
    **dict.fromkeys(["log", "log1p", "sqrt", "rsqrt", "recip"], (0.1, 4)),
    **dict.fromkeys(["asin", "acos", "atanh", "tan"], (-0.9, 0.9)),
    **dict.fromkeys(["exp", "erf", "sin", "cos", "sinh", "cosh", "tanh", "atan", "asinh"], (-3, 3)),
    "acosh": (1.1, 4),
}


def torch_function(name):
    return getattr(torch, TORCH_NAMES.get(name, name))


@maker(*DOMAINS)
def _(name, d):
    return Case([d.floats(d.sizes(), *DOMAINS[name])], torch_function(name))


@maker("round", "floor", "ceil", "trunc")
def _(name, d):
    return Case([(d.ints(d.sizes(2, 3)) / 4).astype(np.float32)], torch_function(name))


@maker("is_nan", "is_inf")
def _(name, d):
    return Case([d.np.choice(np.float32([np.nan, np.inf, -np.inf, 1]), d.sizes(2, 3))], torch_function(name))


@maker("abs", "not", "bit_not")
def _(name, d):
    return Case([{"abs": d.numbers, "not": d.bools, "bit_not": d.ints}[name](d.sizes())], torch_function(name))


def binary(d, function, left, right):
    shape = d.sizes()
    a = left(d.squeezed(shape))
    if d.number // 2 % 2:
        number = right([1]).item()
        return Case([a, None], lambda a, _: function(a, torch.tensor(number).to(a.dtype)), {"scalar": number})
    return Case([a, right(d.squeezed(shape))], function)


@maker("add", "sub", "mul")
def _(name, d):
    return binary(d, torch_function(name), d.numbers, d.numbers)


@maker("div", "rem")
def _(name, d):
    def nonzero(shape):
        return (x := d.numbers(shape)) + np.where(x < 0, -1, 1).astype(x.dtype)

    function = partial(torch.div, rounding_mode=d.turn(None, "trunc")) if name == "div" else torch.remainder
    return binary(d, function, lambda shape: 3 * d.numbers(shape), nonzero)


@maker("pow")
def _(name, d):
    def nonzero(shape):
        return d.floats(shape, 0.5, 2) * d.np.choice(np.float32([-1, 1]), shape)

    positive, small = partial(d.floats, low=0.2), partial(d.ints, low=-3, high=6)
    return binary(d, torch.pow, *d.turn((positive, d.floats), (small, small), (nonzero, small)))


@maker("eq", "gt", "ge", "lt", "le")
def _(name, d):
    def few(shape):
        return d.ints(shape, -1, 2).astype(d.turn(np.float32, np.int32))

    return binary(d, torch_function(name), few, few)


@maker("atan2", "and", "or", "bit_and", "bit_or", "bit_xor", "shl", "shr")
def _(name, d):
    left = {"atan2": d.floats, "and": d.bools, "or": d.bools}.get(name, d.ints)
    return binary(d, torch_function(name), left, partial(d.ints, low=0) if name.startswith("sh") else left)


@maker("clamp")
def _(name, d):
    low, high = d.turn((d.uniform(-1, 0), d.uniform(0, 1)), (d.randint(-5, 0), d.randint(0, 5)))
    return Case([d.numbers(d.sizes())], lambda x: x.clamp(low, high), {"min": low, "max": high})


@maker("where")
def _(name, d):
    shape, number = d.sizes(), d.randint(-5, 5)
    x, mask = d.numbers(d.squeezed(shape)), d.bools(d.squeezed(shape))
    if d.number // 2 % 2:
        return Case([x, mask, None], lambda x, mask, _: torch.where(mask, number, x), {"scalar": number})
    return Case([x, mask, d.numbers(d.squeezed(shape))], lambda x, mask, value: torch.where(mask, value, x))


@maker("cast")
def _(name, d):
    make, ours, theirs = d.turn(
        (d.floats, "i32", torch.int32),
        (d.ints, "f32", torch.float32),
        (d.bools, "f32", torch.float32),
        (d.floats, "f16", torch.float16),
        (d.floats, "i1", torch.bool),
    )
    return Case([make(d.sizes())], lambda x: x.to(theirs), {"dtype": ours})


# Layout and indexing.


@maker("reshape")
def _(name, d):
    x = d.numbers(d.sizes(3))
    shape = d.choice([[-1], [x.shape[2], -1], [1, *x.shape[::-1]]])
    return Case([x], lambda x: x.reshape(shape), {"shape": shape})


@maker("expand")
def _(name, d):
    shape = d.sizes(3)
    return Case([d.numbers(d.squeezed(shape[d.randint(0, 1) :]))], lambda x: x.expand(shape), {"shape": shape})


@maker("permute", "flip")
def _(name, d):
    axes = d.sample(range(3), 3 if name == "permute" else d.randint(1, 3))
    return Case([d.numbers(d.sizes(3))], lambda x: getattr(x, name)(axes), {"axes": axes})


@maker("unfold")
def _(name, d):
    shape = d.sizes(low=3, high=8)
    dim, size, step = d.dim(shape), *d.sizes(2, 1, 3)
    return Case([d.numbers(shape)], lambda x: x.unfold(dim, size, step), {"dim": dim, "size": size, "step": step})


@maker("slice", "slice_assign")
def _(name, d):
    x = d.numbers(d.sizes(low=4, high=9))
    bounds = [(d.choice([0, 1, -4]), d.choice([None, -1, 3, 20, 1]), d.choice([1, 1, 2, -1, -2, -3])) for _ in x.shape]
    places = torch.arange(x.size).reshape(x.shape)
    for dim, (start, end, step) in enumerate(bounds):
        places = places.movedim(dim, 0)[start:end]
        places = (places.flip(0) if step < 0 else places)[:: abs(step)].movedim(0, dim)
    attrs = {"ranges": [slice(*each) for each in bounds]}
    if name == "slice":
        return Case([x], lambda x: x.flatten()[places], attrs)
    value = d.numbers(tuple(places.shape))
    return Case([x, value], lambda x, value: x.flatten().index_put((places,), value).reshape(x.shape), attrs)


@maker("repeat")
def _(name, d):
    shape, times = d.sizes(), d.randint(1, 3)
    dim, counts = d.dim(shape), [1] * len(shape)
    counts[dim] = times
    return Case([d.numbers(shape)], lambda x: x.repeat(counts), {"dim": dim, "times": times})


def resized(shape, dim, size):
    return [size if axis == dim % len(shape) else each for axis, each in enumerate(shape)]


@maker("cat")
def _(name, d):
    shape = d.sizes()
    dim = d.dim(shape)
    return Case([d.numbers(resized(shape, dim, n)) for n in d.sizes()], lambda *xs: torch.cat(xs, dim), {"dim": dim})


@maker("select", "select_assign", "gather", "scatter")
def _(name, d):
    shape, count = d.sizes(), d.randint(1, 6)
    dim, make = d.dim(shape), d.turn(d.floats, d.ints, d.floats, d.bools)
    picked = resized(shape, dim, count)
    operands = [make(shape), d.ints([count] if name.startswith("select") else picked, 0, shape[dim])]
    method = {"select": "index_select", "select_assign": "index_add", "scatter": "scatter_add"}.get(name, name)
    operands += [make(picked)] * method.endswith("add")
    return Case(operands, lambda x, *rest: getattr(x, method)(dim, *rest), {"dim": dim})


@maker("gather_nd")
def _(name, d):
    shape, batch = d.sizes(3), d.sizes(d.randint(0, 2))
    indices = np.stack([d.ints(batch, 0, size) for size in shape[: d.randint(1, 3)]], -1)
    return Case([d.numbers(shape), indices], lambda x, indices: x[indices.unbind(-1)])


@maker("scatter_nd")
def _(name, d):
    shape, depth, update = d.sizes(3, 2), d.randint(1, 3), d.turn("add", "assign", "mul", "min", "max")
    flat = d.np.choice(math.prod(shape[:depth]), 6 if update == "add" else 2, replace=update == "add")
    indices = np.stack(np.unravel_index(flat, shape[:depth]), -1).astype(np.int32)

    def oracle(x, indices, values):
        places = indices.unbind(-1)
        combine = {"mul": torch.mul, "min": torch.minimum, "max": torch.maximum}.get(update)
        return x.index_put(places, combine(x[places], values) if combine else values, accumulate=update == "add")

    return Case([d.numbers(shape), indices, d.numbers([len(flat), *shape[depth:]])], oracle, {"update": update})


@maker("embedding")
def _(name, d):
    w = d.floats(d.sizes(2))
    return Case([w, d.ints(d.sizes(2), 0, len(w))], lambda w, indices: F.embedding(indices, w))


# Reductions.


@maker("sum", "mean", "prod", "max", "min", "max_abs")
def _(name, d):
    def reduce(x, dim):
        if name == "mean" and not x.is_floating_point():
            return torch.div(x.sum(dim, True), x.shape[dim], rounding_mode="trunc")
        return x.abs().amax(dim, True) if name == "max_abs" else torch_function(name)(x, dim, True)

    shape = d.sizes(high=4)
    dim = d.dim(shape) if d.number % 3 else None
    return Case([d.numbers(shape)], lambda x: reduce(x.flatten(), 0) if dim is None else reduce(x, dim), {"dim": dim})


@maker("argmax", "argmin", "max_with_indices", "min_with_indices")
def _(name, d):
    shape, function = d.sizes(high=8), getattr(torch, name.removesuffix("_with_indices"))
    dim = d.dim(shape)
    return Case([d.numbers(shape)], lambda x: function(x, dim, True), {"dim": dim})


@maker("topk", "argtopk")
def _(name, d):
    shape = d.sizes(high=8)
    k = d.randint(1, shape[dim := d.dim(shape)])

    def oracle(x):
        return x.sort(dim=dim, descending=True, stable=True)[name == "argtopk"].narrow(dim, 0, k)

    return Case([d.numbers(shape)], oracle, {"dim": dim, "k": k})


@maker("cumsum", "cumprod", "cummin", "cummax")
def _(name, d):
    shape = d.sizes()
    dim = d.dim(shape)
    return Case([d.numbers(shape)], lambda x: as_tuple(torch_function(name)(x, dim))[0], {"dim": dim})


# Products.


@maker("matmul")
def _(name, d):
    batch, (m, k, n) = d.sizes(d.randint(0, 2)), d.sizes(3)
    return Case([d.numbers([*d.squeezed(batch), m, k]), d.numbers([*d.squeezed(batch), k, n])], torch.matmul)


@maker("cross")
def _(name, d):
    shape = d.sizes()
    dim = d.dim(shape)
    operands = [d.floats(resized(d.squeezed(shape), dim, 3)) for _ in "ab"]
    return Case(operands, partial(torch.linalg.cross, dim=dim), {"dim": dim})


@maker("linear")
def _(name, d):
    x, out = d.floats(d.sizes()), d.randint(1, 5)
    return Case([x, d.floats([x.shape[-1], out]), d.maybe(d.floats([out]))], lambda x, w, b: F.linear(x, w.T, b))


def sliding(d, rank):
    return {"stride": d.sizes(rank, 1, 3), "padding": d.sizes(rank, 0, 2), "dilation": d.sizes(rank, 1, 2)}


@maker("conv", "conv_transpose")
def _(name, d):
    rank, (batch, groups, taken, made) = d.turn(2, 1, 3), d.sizes(4, 1, 3)
    attrs, kernel = {**sliding(d, rank), "groups": groups}, d.sizes(rank, 1, 3)
    theirs, channels = dict(attrs), [groups * made, taken] if name == "conv" else [groups * taken, made]
    if name == "conv_transpose":
        attrs["padding_out"] = theirs["output_padding"] = [d.randrange(each) for each in attrs["stride"]]
    x, w = d.floats([batch, groups * taken, *d.sizes(rank, 5, 7)]), d.floats([*channels, *kernel], -1, 1)
    return Case([x, w, d.maybe(d.floats([groups * made]))], partial(getattr(F, f"{name}{rank}d"), **theirs), attrs)


@maker("deform_conv")
def _(name, d):
    attrs, kernel, plane = sliding(d, 2), d.sizes(2, 1, 3), d.sizes(2, 5, 6)
    batch, groups, moved, made = d.sizes(4, 1, 2)
    axes = list(zip(plane, kernel, *attrs.values(), strict=True))
    out = [(n + 2 * p - dilation * (k - 1) - 1) // s + 1 for n, k, s, p, dilation in axes]

    def oracle(x, offset, w, mask, bias):
        """Bilinear reading is a sum over all pixels, each weighted by a tent around it."""
        y, offset = 0, offset.reshape(batch, moved, *kernel, 2, *out)
        for tap in itertools.product(*map(range, kernel)):
            tents = []
            for axis, (n, _, s, p, dilation) in enumerate(axes):
                usual = torch.arange(out[axis]).reshape([-1, 1] if axis == 0 else [-1]) * s - p + tap[axis] * dilation
                place = usual + offset[:, :, tap[0], tap[1], axis]
                tents.append((1 - (place[..., None] - torch.arange(n)).abs()).relu())
            read = torch.einsum("ngchw,ngijh,ngijw->ngcij", x.reshape(batch, moved, -1, *plane), *tents)
            if mask is not None:
                read = read * mask.reshape(batch, moved, 1, *kernel, *out)[:, :, :, tap[0], tap[1]]
            y = y + F.conv2d(read.flatten(1, 2), w[:, :, tap[0], tap[1], None, None], groups=groups)
        return y if bias is None else y + bias[:, None, None]

    taps = moved * math.prod(kernel)
    operands = [d.floats([batch, 4, *plane]), d.floats([batch, 2 * taps, *out])]
    operands += [d.floats([groups * made, 4 // groups, *kernel]), d.maybe(d.floats([batch, taps, *out], 0, 1))]
    attrs = {**attrs, "weight_groups": groups, "offset_groups": moved}
    return Case([*operands, d.maybe(d.floats([groups * made]))], oracle, attrs)


@maker("attention")
def _(name, d):
    heads, (queries, keys, depth, values) = d.sizes(2, 1, 3), d.sizes(4)
    full = [*heads, queries, keys]
    scale, softcap, causal = d.maybe(d.uniform(0.2, 2)), d.turn(None, None, d.uniform(1, 3)), d.turn(True, False)

    def oracle(q, k, v, mask, bias):
        hidden = torch.zeros(full, dtype=torch.bool) | (False if mask is None else mask)
        if causal:
            hidden = hidden | torch.ones(queries, keys, dtype=torch.bool).triu(1 + keys - queries)
        is_blind = hidden.all(-1, keepdim=True)
        added = torch.where(hidden & ~is_blind, -torch.inf, 0.0 if bias is None else bias)
        if softcap is None:
            return F.scaled_dot_product_attention(q, k, v, added, scale=scale) * ~is_blind
        scores = q @ k.mT * (scale or depth**-0.5)
        return (softcap * (scores / softcap).tanh() + added).softmax(-1) @ v * ~is_blind

    operands = [d.floats([*heads, *sizes]) for sizes in ((queries, depth), (keys, depth), (keys, values))]
    operands += [d.maybe(d.bools(d.squeezed(full))), d.maybe(d.floats(d.squeezed(full)))]
    return Case(operands, oracle, {"scale": scale, "softcap": softcap, "causal": causal})


# Pools and resampling.


@maker("avg_pool", "max_pool")
def _(name, d):
    rank, ceil_mode = d.turn(2, 1, 3), d.turn(False, True)
    kernel, sizes, attrs = d.sizes(rank, 1, 3), d.sizes(rank, 5, 8), sliding(d, rank)
    attrs["padding"] = [d.randint(0, each // 2) for each in kernel]
    attrs["dilation"] = attrs["dilation"] if name == "max_pool" and d.flag() else [1] * rank
    x, function = d.floats([*d.sizes(2, 1, 2), *sizes]), getattr(F, f"{name}{rank}d")
    attrs["ceil_mode"], choice = ceil_mode, d.flag()
    if name == "max_pool":
        oracle = partial(function, kernel_size=kernel, return_indices=choice, **attrs)
        return Case([x.round() if d.flag() else x], oracle, {"kernel": kernel, "with_indices": choice, **attrs})
    del attrs["dilation"]
    attrs["count_include_pad"] = choice
    return Case([x], partial(function, kernel_size=kernel, **attrs), {"kernel": kernel, **attrs})


@maker("adaptive_avg_pool")
def _(name, d):
    rank = d.turn(2, 1, 3)
    size = d.sizes(rank, 1, 4)
    sizes = [each * d.randint(1, 3) for each in size] if d.number % 4 == 0 else d.sizes(rank, 1, 8)
    oracle = partial(getattr(F, f"{name}{rank}d"), output_size=size)
    return Case([d.floats([*d.sizes(2, 1, 2), *sizes])], oracle, {"output_size": size})


def lanczos_matrix(n, m, align_corners):
    matrix = np.zeros((n, m), np.float32)
    for i in range(m):
        source = i * (n - 1) / max(m - 1, 1) if align_corners else (i + 0.5) * n / m - 0.5
        for j in range(max(0, math.floor(source) - 2), min(n, math.floor(source) + 4)):
            matrix[j, i] = np.sinc(source - j) * np.sinc((source - j) / 3)
    return torch.tensor(matrix / matrix.sum(0))


@maker("interpolate")
def _(name, d):
    rank, mode, align_corners = d.turn(2, 1, 3), d.turn("linear", "cubic", "nearest", "lanczos3"), d.flag()
    size = d.sizes(rank, 1, 9)

    def oracle(x):
        if mode in ("nearest", "linear") or (mode, rank) == ("cubic", 2):
            theirs = mode if mode == "nearest" else ["", "bi", "tri"][rank - 1] + mode
            return F.interpolate(x, size, mode=theirs, align_corners=None if mode == "nearest" else align_corners)
        for m in size:  # Each turn filters the first spatial axis, and moves it to the end.
            n = x.shape[2]
            cubic = F.interpolate(torch.eye(n)[None, None], (n, m), mode="bicubic", align_corners=align_corners)[0, 0]
            x = x.movedim(2, -1) @ (cubic if mode == "cubic" else lanczos_matrix(n, m, align_corners))
        return x

    attrs = {"size": size, "mode": mode, "align_corners": align_corners}
    return Case([d.floats([*d.sizes(2, 1, 2), *d.sizes(rank, 1, 6)])], oracle, attrs)


@maker("grid_sample")
def _(name, d):
    mode, padding = d.turn(*itertools.product(["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"]))
    x, attrs = d.floats(d.sizes(4)), {"mode": mode, "padding_mode": padding, "align_corners": d.flag()}
    return Case([x, d.floats([len(x), *d.sizes(2), 2], -1.8, 1.8)], partial(F.grid_sample, **attrs), attrs)


# Norms and activations.


@maker("softmax")
def _(name, d):
    shape, log = d.sizes(), d.turn(False, True)
    dim, function = d.dim(shape), F.log_softmax if log else F.softmax
    return Case([d.floats(shape)], lambda x: [function(x, dim)] * 2, {"dim": dim, "log": log})


@maker("layer_norm", "rms_norm")
def _(name, d):
    x, eps = d.floats(d.sizes(low=3)), d.choice([1e-5, 0.1])
    last = x.shape[-1:]

    def rms_norm(x, gamma):
        return F.rms_norm(x, last, gamma, eps), (x.square().mean(-1, True) + eps).rsqrt()

    if name == "rms_norm":
        return Case([x, d.floats(last)], rms_norm, {"eps": eps})
    operands = [x, d.floats(last), d.maybe(d.floats(last))]
    return Case(operands, lambda x, gamma, beta: torch.native_layer_norm(x, last, gamma, beta, eps), {"eps": eps})


@maker("group_norm")
def _(name, d):
    (batch, groups), sizes, eps = d.sizes(2, 1, 3), d.sizes(d.randint(0, 2), 2, 3), d.choice([1e-5, 0.1])
    channels = groups * d.randint(3, 4)

    def oracle(x, gamma, beta):
        gamma = torch.ones(channels) if gamma is None else gamma
        return torch.native_group_norm(x, gamma, beta, batch, channels, math.prod(sizes), groups, eps)

    affine = [d.floats([channels]) if present else None for present in d.turn((1, 1), (0, 0), (1, 0), (0, 1))]
    return Case([d.floats([batch, channels, *sizes]), *affine], oracle, {"groups": groups, "eps": eps})


@maker("gelu", "silu", "leaky_relu", "elu")
def _(name, d):
    number, variant = d.uniform(0.1, 2), d.turn(False, True)
    oracle, attrs = {
        "gelu": (partial(F.gelu, approximate="tanh" if variant else "none"), {"approximate": variant}),
        "silu": (F.silu, {}),
        "leaky_relu": (partial(F.leaky_relu, negative_slope=number * variant), {"slope": number * variant}),
        "elu": (partial(F.celu if variant else F.elu, alpha=number), {"alpha": number, "continuous": variant}),
    }[name]
    return Case([d.floats(d.sizes(2, 2), -4, 4)], oracle, attrs)


@maker("prelu")
def _(name, d):
    x = d.floats(d.sizes(d.randint(2, 4)))
    return Case([x, d.floats([d.turn(x.shape[1], 1)])], F.prelu)


# Sequences and quantisation.


@maker("ctc_loss")
def _(name, d):
    frames, batch, classes, longest = d.randint(3, 8), d.randint(2, 4), d.randint(2, 5), d.randint(1, 4)
    blank, log_probs = d.randrange(classes), torch.tensor(d.floats([frames, batch, classes])).log_softmax(2).numpy()
    targets = (d.ints([batch, longest], 1, classes) + blank) % classes
    operands = [log_probs, targets, d.ints([batch], 1, frames + 1), d.ints([batch], 0, longest + 1)]
    return Case(operands, partial(F.ctc_loss, blank=blank, reduction="none"), {"blank": blank})


@maker("rfft", "irfft")
def _(name, d):
    shape = d.sizes(low=2, high=9)
    attrs = {"dim": d.dim(shape), "n": d.turn(None, d.randint(1, 12))}
    if name == "rfft":
        return Case([d.floats(shape)], lambda x: torch.view_as_real(torch.fft.rfft(x, **attrs)).unbind(-1), attrs)
    return Case(
        [d.floats(shape), d.floats(shape)], lambda *parts: torch.fft.irfft(torch.complex(*parts), **attrs), attrs
    )


def nearest_e2m1(x):
    grid = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    return grid[(x.abs()[..., None] - grid).abs().argmin(-1)] * x.sign()


SCHEMES = {
    **{f"q{n}{kind}": (-(2 ** (n - 1)) + (kind == "s"), 2 ** (n - 1) - 1, None) for n in (8, 4, 2) for kind in "sf"},
    "e5m2": (-57344, 57344, lambda x: x.to(torch.float8_e5m2).float()),
    "e4m3": (-448, 448, lambda x: x.to(torch.float8_e4m3fn).float()),
    "e2m1": (-6, 6, nearest_e2m1),
}


@maker("dequantize")
def _(name, d):
    """Quantises and dequantises, so the operands and attributes are those of `quantize`."""
    scheme, counts, block = d.turn(*SCHEMES), d.sizes(2, 1, 3), d.maybe(d.sizes(2, 1, 4))
    low, high, rounded = SCHEMES[scheme]
    x = d.floats(np.multiply(counts, block or 3), -1.5, 2)
    # With a full range, the largest magnitude is a tie, unless the scale is a given one or rounded.
    is_given = d.flag() or scheme.endswith("f")
    scales = d.floats(counts if block else [1], 1 / high, 3 / high) if is_given else None

    def one_block(x, scale):
        scale = (2 * x.abs().max() / (high - low) if scale is None else scale).item()
        if rounded:
            return rounded((x / scale).clamp(low, high)) * scale
        return torch.fake_quantize_per_tensor_affine(x, scale, 0, low, high)

    def oracle(x, scales):
        if block is None:
            return one_block(x, scales)
        rows = [enumerate(row.split(block[1], 1)) for row in x.split(block[0])]
        blocks = [
            [one_block(b, None if scales is None else scales[i, j]) for j, b in row] for i, row in enumerate(rows)
        ]
        return torch.cat([torch.cat(row, 1) for row in blocks])

    return Case([x, scales], oracle, {"scheme": scheme, "block": block})


FORWARD = list(MAKERS)

# Backward ops. Each oracle is `torch.autograd.grad` of the forward one.

# The forward op's operands are numbered, g is the upstream gradient, and a letter is a result: a is the first.
BACKWARD = {
    "linear_backward_x": ("1g", [0]),
    "linear_backward_weight": ("0g", [1]),
    "linear_backward_bias": ("g", [2]),
    "conv_backward_x": ("01g", [0]),
    "conv_backward_weight": ("01g", [1]),
    "conv_backward_bias": ("02g", [2]),
    "deform_conv_backward": ("01234g", [0, 1, 2, 3, 4]),
    "embedding_backward": ("0g1", [0]),
    "max_pool_backward": ("0gb", [0]),
    "softmax_backward": ("bg", [0]),
    "layer_norm_backward": ("01gbc", [0, 1, 2]),
    "rms_norm_backward": ("01gb", [0, 1]),
    "group_norm_backward": ("01gbc", [0, 1, 2]),
    "prelu_backward": ("0g1", [0, 1]),
    "ctc_loss_backward": ("0123g", [0]),
    **{f"{name}_backward": ("0g", [0]) for name in ("avg_pool", "adaptive_avg_pool", "interpolate")},
    **{f"{name}_backward": ("0g", [0]) for name in ("gelu", "silu", "leaky_relu", "elu")},
}


@maker(*BACKWARD)
def _(name, d):
    (layout, wrt), forward = BACKWARD[name], case(name.partition("_backward")[0], d.number)
    attrs = {key: value for key, value in forward.attrs.items() if key != "eps"}
    changed = {"max_pool": {"return_indices": True}, "ctc_loss": {"zero_infinity": True}}.get(forward.op, {})
    forward.oracle = partial(forward.oracle, **changed)
    if 2 in wrt and forward.operands[2] is None:  # The bias, or beta.
        y = expected(forward)[0]
        forward.operands[2] = d.floats([y.shape[1 if forward.op in ("conv", "group_norm") else -1]])
    wrt = [at for at in wrt if forward.operands[at] is not None]
    if "norm" in name or forward.op == "prelu":
        wrt = sorted(d.sample(wrt, d.turn(len(wrt), 1, 2)))
        attrs["wanted"] = [at in wrt for at in BACKWARD[name][1]]
    saved = expected(forward)
    g = d.floats(saved[0].shape)

    def oracle(*_):
        tensors = tensors_of(forward.operands)
        leaves = [tensors[at].requires_grad_() for at in wrt]
        return torch.autograd.grad(as_tuple(forward.oracle(*tensors))[0], leaves, torch.tensor(g))

    parts = {"g": g, **dict(zip("01234", forward.operands, strict=False)), **dict(zip("abc", saved, strict=False))}
    return Case([parts[key] for key in layout], oracle, attrs)


OPS = list(MAKERS)
