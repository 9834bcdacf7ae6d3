"""Seeded random StableHLO programs of convolutions and the ops around them, on small tensors."""

import random

import numpy as np

from tensorlab.ir import Builder, TensorType, Value, f32, i1, i32, weight

BETWEEN = [
    "bias",
    "residual",
    "relu",
    "pool",
    "pad",
    "slice",
    "reverse",
    "concatenate",
    "norm",
    "group_norm",
    "upsample",
    "take",
    "update",
    "mix",
    "turn",
]


def image_program(seed, steps=6, kinds=BETWEEN, element=i32, named=False, **choices):
    """A module, and arguments for it. `choices` replace those that the first convolution draws from."""
    maker = _Maker(seed, element, named)
    rank = maker.rng.choice(choices.pop("rank", [1, 2, 2, 2, 3]))
    x = maker.argument([maker.rng.choice([1, 2]), maker.rng.choice([2, 4]), *maker.rng.choices([3, 4, 5, 7], k=rank)])
    x = maker.convolve(x, **choices)
    for _ in range(steps):
        kind = maker.rng.choice([*kinds, *["convolve"] * (len(kinds) // 4)])
        x = getattr(maker, kind if x.type.size < 1000 else "slice")(x)

    def body(*args):
        builder.ops += maker.builder.ops
        return [x]

    builder = Builder()
    builder.function("main", maker.arguments, body)
    return builder.module(), tuple(maker.numbers(value.type) for value in maker.arguments)


class _Maker:
    """Between its steps, a value has its channels first."""

    def __init__(self, seed, element, named):
        self.rng, self.element, self.named, self.builder = random.Random(seed), element, named, Builder()
        self.hlo, self.arguments = self.builder.stablehlo, []

    def type(self, shape):
        return TensorType(tuple(shape), self.element)

    def numbers(self, type):
        return np.random.default_rng(self.rng.randrange(1000)).integers(-2, 3, type.shape).astype(type.dtype)

    def argument(self, shape):
        self.arguments.append(Value(self.type(shape)))
        return self.arguments[-1]

    def weight(self, shape):
        if not self.named:
            return self.argument(shape)
        return self.hlo.constant(value=weight(f"w{len(self.builder.ops)}", self.numbers(self.type(shape))))

    def number(self, number, shape=()):
        return self.builder.constant(number, self.type(shape), "stablehlo")

    def spread(self, x, dims, shape):
        return self.hlo.broadcast_in_dim(x, broadcast_dimensions=list(dims), results=self.type(shape))

    def region(self, name):
        return self.builder.region([self.type([])] * 2, getattr(self.hlo, name), "stablehlo.return")

    def convolve(self, x, **given):
        rng, (_, channels, *space), rank = self.rng, x.type.shape, x.type.rank
        usual = {"size": [1, 2, 3, 3], "stride": [1, 1, 2], "dilation": [1, 1, 2], "holes": [1, 1, 1, 2]}
        choices = {**usual, "edge": [-1, 0, 0, 1, 1, 2], "reverse": [False, False, False, True], **given}
        sizes, strides, dilations, holes, lows, highs, reversal = (
            rng.choices(choices[name], k=rank - 2)
            for name in ["size", "stride", "dilation", "holes", "edge", "edge", "reverse"]
        )
        spans = zip(lows, highs, space, sizes, dilations, strict=True)
        padding = [(low, max(high, (size - 1) * step + 1 - whole - low)) for low, high, whole, size, step in spans]
        groups = rng.choice(given.get("groups", [1, 1, channels, 2 - channels % 2]))
        kernel = [groups * rng.choice([1, 1, 2, 3]), channels // groups, *sizes]
        x_at, w_at, y_at = (rng.choice([list(range(rank))] * 2 + [rng.sample(range(rank), rank)]) for _ in range(3))
        numbers = {}
        for tensor, at, names in (
            ("input", x_at, ["batch", "feature"]),
            ("kernel", w_at, ["output_feature", "input_feature"]),
            ("output", y_at, ["batch", "feature"]),
        ):
            numbers |= {f"{tensor}_{name}_dimension": dim for name, dim in zip(names, at, strict=False)}
            numbers[f"{tensor}_spatial_dimensions"] = at[2:]
        y = self.hlo.convolution(
            self.transposed(x, np.argsort(x_at).tolist()),
            self.weight(kernel[dim] for dim in np.argsort(w_at)),
            dimension_numbers=numbers,
            window_strides=strides,
            padding=padding,
            lhs_dilation=holes,
            rhs_dilation=dilations,
            window_reversal=reversal,
            feature_group_count=groups,
            batch_group_count=1,
        )
        return self.transposed(y, y_at)

    def transposed(self, x, order):
        return x if order == sorted(order) else self.hlo.transpose(x, permutation=order)

    def along(self, x, dim):
        return self.spread(self.weight([x.type.shape[dim]]), [dim], x.type.shape)

    def bias(self, x):
        return self.rng.choice([self.hlo.add, self.hlo.subtract])(*self.rng.sample([x, self.along(x, 1)], 2))

    def scale(self, x):
        return self.hlo.multiply(x, self.along(x, self.rng.choice([1, 1, 1, 0, x.type.rank - 1])))

    def residual(self, x):
        return self.hlo.add(self.argument(x.type.shape), self.hlo.multiply(x, x) if self.element is i32 else x)

    def relu(self, x):
        zeros = self.number(0, x.type.shape)
        is_less = self.hlo.compare(x, zeros, comparison_direction="LT", results=x.type.with_scalar(i1))
        return self.hlo.select(is_less, zeros, x)

    def pool(self, x):
        def drawn(*choices):
            return [1, 1, *self.rng.choices(choices, k=x.type.rank - 2)]

        name, start = self.rng.choice([("add", 0), ("maximum", -np.inf if self.element is f32 else -(2**31))])
        (y,) = self.hlo.reduce_window(
            [x],
            [self.number(start)],
            window_dimensions=drawn(1, 2, 2, 3),
            window_strides=drawn(1, 2),
            window_dilations=drawn(1, 1, 1, 2) if min(x.type.shape[2:]) > 2 and name == "add" else drawn(1),
            padding=[(0, 0)] * 2 + [(1, 1) if size < 5 else (0, 1) for size in x.type.shape[2:]],
            body=self.region(name),
        )
        return self.hlo.maximum(y, self.number(-9, y.type.shape)) if name == "maximum" else y

    def pad(self, x):
        low, high, interior = (self.rng.choices([0, 0, 1], k=x.type.rank) for _ in range(3))
        return self.hlo.pad(x, self.number(1), edge_padding_low=low, edge_padding_high=high, interior_padding=interior)

    def slice(self, x):
        starts = [self.rng.choice([0, self.rng.randrange(size)]) for size in x.type.shape]
        strides = self.rng.choices([1, 1, 2], k=x.type.rank)
        return self.hlo.slice(x, start_indices=starts, limit_indices=x.type.shape, strides=strides)

    def reverse(self, x):
        return self.hlo.reverse(x, dimensions=[self.rng.randrange(x.type.rank)])

    def concatenate(self, x):
        return self.hlo.concatenate([self.argument(x.type.shape), x], dimension=self.rng.randrange(x.type.rank))

    def norm(self, x, dims=None):
        dims = dims or self.rng.sample(range(x.type.rank), self.rng.randint(1, 2))
        (total,) = self.hlo.reduce([x], [self.number(0)], dimensions=dims, body=self.region("add"))
        return self.hlo.subtract(x, self.spread(total, sorted({*range(x.type.rank)} - {*dims}), x.type.shape))

    def group_norm(self, x):
        batch, groups = x.type.shape[0], 2 - x.type.shape[1] % 2
        grouped = self.hlo.reshape(x, results=self.type([batch, groups, x.type.size // batch // groups]))
        return self.hlo.reshape(self.norm(grouped, [2]), results=x.type)

    def upsample(self, x):
        *outer, last = x.type.shape
        twice = self.spread(x, range(x.type.rank), [*outer, last, 2])
        return self.hlo.reshape(twice, results=self.type([*outer, 2 * last]))

    def take(self, x):
        dim = self.rng.randrange(x.type.rank)
        rows = np.array([[self.rng.randrange(x.type.shape[dim])] for _ in range(3)], np.int32)
        others = [each for each in range(x.type.rank) if each != dim]
        return self.hlo.gather(
            x,
            self.builder.constant(rows, TensorType(rows.shape, i32), "stablehlo"),
            dimension_numbers={
                "offset_dims": others,
                "collapsed_slice_dims": [dim],
                "start_index_map": [dim],
                "index_vector_dim": 1,
            },
            slice_sizes=[size if each != dim else 1 for each, size in enumerate(x.type.shape)],
        )

    def update(self, x):
        starts = [self.builder.constant(self.rng.randrange(3), TensorType((), i32), "stablehlo") for _ in x.type.shape]
        part = self.hlo.dynamic_slice(x, starts[::-1], slice_sizes=[(size + 1) // 2 for size in x.type.shape])
        return self.hlo.dynamic_update_slice(x, self.hlo.negate(part), starts)

    def mix(self, x):
        numbers = {"lhs_contracting_dimensions": [x.type.rank - 1], "rhs_contracting_dimensions": [0]}
        return self.hlo.dot_general(x, self.weight([x.type.shape[-1], 3]), dot_dimension_numbers=numbers)

    def turn(self, x):
        y = self.transposed(x, self.rng.sample(range(x.type.rank), x.type.rank))
        return self.hlo.reshape(y, results=self.type(self.rng.sample(x.type.shape, x.type.rank)))
