"""Seeded random StableHLO programs of products, layout ops and sums, on small tensors."""

import random

import numpy as np

from tensorlab.ir import Builder, TensorType, Value, f32, i32


def product_program(seed, element=None, steps=9):
    """A module, and arguments for it that are small whole numbers, on which floats are exact in any order."""
    maker = _Maker(random.Random(seed), element or (f32, i32)[seed % 2])
    values = [maker.argument(maker.sizes(maker.rng.randint(1, 3)))]
    for _ in range(steps):
        x = values[-1] if maker.rng.random() < 0.75 else maker.rng.choice(values)
        kind = maker.rng.choice(["dot", "dot", "dot", "projections", "sum", "scale", *LAYOUTS])
        values.append(getattr(maker, kind if x.type.size < 200 and x.type.rank < 5 else "total")(x))
    results = [values[-1], maker.rng.choice(values), *maker.outputs]

    def body(*args):
        builder.ops += maker.builder.ops
        return results

    builder, numbers = Builder(), np.random.default_rng(seed)
    builder.function("main", maker.arguments, body)
    args = [numbers.integers(-2, 3, value.type.shape).astype(value.type.dtype) for value in maker.arguments]
    return builder.module(), tuple(args)


LAYOUTS = ["transpose", "reshape", "slice", "broadcast", "concatenate"]


class _Maker:
    def __init__(self, rng, element):
        self.rng, self.element, self.builder = rng, element, Builder()
        self.hlo, self.arguments, self.outputs = self.builder.stablehlo, [], []

    def type(self, shape):
        return TensorType(tuple(shape), self.element)

    def sizes(self, count):
        return self.rng.choices([1, 2, 2, 3, 4, 6], k=count)

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))

    def argument(self, shape):
        self.arguments.append(Value(self.type(shape)))
        return self.arguments[-1]

    def operand(self, shape):
        """A new value of this shape, made in one of several ways."""
        dims = self.shuffled(range(len(shape)))
        match self.rng.randrange(7):
            case 0:
                source = self.argument(shape[dims.index(dim)] for dim in range(len(shape)))
                return self.hlo.transpose(source, permutation=dims)
            case 1:
                source = self.argument(self.rng.choice([1, shape[dim], shape[dim]]) for dim in dims[1:])
                return self.hlo.broadcast_in_dim(source, broadcast_dimensions=dims[1:], results=self.type(shape))
            case 2:
                cut, rank = self.rng.randint(0, len(shape)), self.sizes(1)
                numbers = {"lhs_contracting_dimensions": [cut], "rhs_contracting_dimensions": [0]}
                a, b = self.argument([*shape[:cut], *rank]), self.argument([*rank, *shape[cut:]])
                return self.hlo.dot_general(a, b, dot_dimension_numbers=numbers)
        return self.argument(shape)

    def pairing(self, x):
        dims = self.shuffled(range(x.type.rank))
        summed, batch = self.rng.choice([0, 1, 1, 1, 1, 2]), self.rng.choice([0, 0, 1, 2])
        return self.shuffled(["lhs", "rhs"]), dims[summed : summed + batch], dims[:summed]

    def dot(self, x, pairing=None):
        (own, other), batch, summed = pairing or self.pairing(x)
        sizes = [x.type.shape[dim] for dim in batch + summed] + self.sizes(self.rng.choice([0, 1, 1, 1, 2]))
        places = self.shuffled(range(len(sizes)))
        operands = {own: x, other: self.operand([sizes[places.index(dim)] for dim in range(len(sizes))])}
        numbers = {
            f"{own}_batching_dimensions": batch,
            f"{own}_contracting_dimensions": summed,
            f"{other}_batching_dimensions": places[: len(batch)],
            f"{other}_contracting_dimensions": places[len(batch) : len(batch + summed)],
        }
        return self.hlo.dot_general(operands["lhs"], operands["rhs"], dot_dimension_numbers=numbers)

    def projections(self, x):
        pairing = self.pairing(x)
        self.outputs.append(self.dot(x, pairing))
        return self.dot(x, pairing)

    def total(self, x):
        return self.dot(x, (["lhs", "rhs"], [], list(range(1, x.type.rank))))

    def sum(self, x):
        other = self.operand(x.type.shape)
        return self.rng.choice([self.hlo.add, self.hlo.subtract])(x, self.rng.choice([other, self.hlo.negate(other)]))

    def scale(self, x):
        by = self.rng.choice(
            [self.argument([]), self.builder.constant(self.rng.choice([-1, 2]), self.type([]), "stablehlo")]
        )
        return self.hlo.multiply(x, self.hlo.broadcast_in_dim(by, broadcast_dimensions=[], results=x.type))

    def transpose(self, x):
        return self.hlo.transpose(x, permutation=self.shuffled(range(x.type.rank)))

    def reshape(self, x):
        shape, at = list(x.type.shape), self.rng.randint(0, x.type.rank)
        size = int(np.prod(shape[at : at + 2]))
        shape[at : at + 2] = self.rng.choice(
            [[size], [1, *shape[at : at + 2]], [2, size // 2] if size % 2 == 0 else [size, 1]]
        )
        return self.hlo.reshape(x, results=self.type(shape))

    def slice(self, x):
        starts = [self.rng.choice([0, self.rng.randrange(size)]) for size in x.type.shape]
        stops = [self.rng.randint(start + 1, size) for start, size in zip(starts, x.type.shape, strict=True)]
        return self.hlo.slice(
            x, start_indices=starts, limit_indices=stops, strides=self.rng.choices([1, 1, 2], k=x.type.rank)
        )

    def broadcast(self, x):
        shape = self.sizes(x.type.rank + self.rng.randint(0, 1))
        dims = self.shuffled(range(len(shape)))[: x.type.rank]
        for dim, size in zip(dims, x.type.shape, strict=True):
            shape[dim] = shape[dim] if size == 1 else size
        return self.hlo.broadcast_in_dim(x, broadcast_dimensions=dims, results=self.type(shape))

    def concatenate(self, x):
        if not x.type.rank:
            return x
        return self.slice(
            self.hlo.concatenate([x, self.operand(x.type.shape)], dimension=self.rng.randrange(x.type.rank))
        )
