"""Seeded random programs for the tile passes: tiles that loops carry and swap, and chains of ops on tensors."""

import itertools
import math
import random

import numpy as np

import tensorlab as tl

PLANNING = "tile-assign-storage,tile-reuse-memory,tile-allocate-addresses"
TILE, WIDE, SMALL = "!tile.tile<4x4xi32, vec>", "!tile.tile<4x4xi64, vec>", "!tile.tile<4xi32, vec>"


class _Carries:
    """All tiles have one type and the valid shape 3 x 3, so that any can stand in for any other."""

    def __init__(self, seed, exits):
        self.rng, self.numbers, self.lines, self.exits = random.Random(seed), itertools.count(), [], exits

    def fresh(self, count=1):
        return [f"%v{next(self.numbers)}" for _ in range(count)]

    def emit(self, text, type=TILE):
        (name,) = self.fresh()
        self.lines.append(f"{name} = {text} : {type}")
        return name

    def pick(self, tiles, count=1):
        return [self.rng.choice(tiles[-5:] if self.rng.random() < 0.7 else tiles) for _ in range(count)]

    def compute(self, tiles):
        a, b = self.pick(tiles, 2)
        match self.rng.randrange(8):
            case 0:
                return self.emit(f"tile.transpose {a} dims [1, 0]")
            case 1:
                wide = self.emit(f"tile.map arith.extsi({a})", WIDE)
                return self.emit(f"tile.map arith.trunci({self.emit(f'tile.map arith.addi({wide}, {wide})', WIDE)})")
            case 2:
                sums = self.emit(f"tile.reduce add {a} axes [0]", SMALL)
                return self.emit(f"tile.broadcast {sums} dims [0] valid [3, 3]")
            case 3:
                return self.emit(f"tile.copy {a}")
            case 4:
                return self.emit(f"tile.full({self.rng.randrange(99)} : i32) valid [3, 3]")
        return self.emit(f"tile.map arith.{self.rng.choice(['addi', 'subi', 'xori'])}({a}, {b})")

    def block(self, tiles, counter, depth):
        tiles = list(tiles)
        for _ in range(self.rng.randint(0, 3) + 2 * (depth == 0)):
            if depth < 3 and self.rng.random() < 0.45 - 0.1 * depth:
                kinds = [self.counted, self.counted, self.branch, self.until, *[self.leaving] * self.exits]
                tiles += self.rng.choice(kinds)(tiles, counter, depth + 1)
            else:
                tiles.append(self.compute(tiles))
        return tiles

    def handed(self, tiles, carries):
        """Often the carries themselves, in another order."""
        shuffled = self.rng.sample(carries, len(carries))
        return ", ".join(old if self.rng.random() < 0.5 else self.pick(tiles)[0] for old in shuffled)

    def header(self, tiles):
        count = self.rng.randint(1, 4)
        results, carries = self.fresh(count), self.fresh(count)
        inits = ", ".join(f"{carry} = {init}" for carry, init in zip(carries, self.pick(tiles, count), strict=True))
        return results, carries, inits, ", ".join([TILE] * count)

    def odd(self, counter):
        return self.emit(f"arith.index_cast {counter}", "index to i1")

    def counted(self, tiles, counter, depth):
        (results, carries, inits, types), (i,) = self.header(tiles), self.fresh()
        dialect, stop = self.rng.choice(["scf", "affine"]), self.rng.choice(["%n", "%n", 0, 1, 2, 3, 3, 5])
        bounds = f"0 to {stop}" if dialect == "affine" else f"%c0 to {stop if stop == '%n' else f'%c{stop}'} step %c1"
        self.lines.append(f"{', '.join(results)} = {dialect}.for {i} = {bounds} iter_args({inits}) -> ({types}) {{")
        yielded = self.handed(self.block(tiles + carries, i, depth), carries)
        self.lines.append(f"{dialect}.yield {yielded} : {types} }}")
        return results

    def branch(self, tiles, counter, depth):
        results, _, _, types = self.header(tiles)
        self.lines.append(f"{', '.join(results)} = scf.if {self.odd(counter)} -> ({types}) {{")
        for after in "} else {", "}":
            yielded = ", ".join(self.pick(self.block(tiles, counter, depth), len(results)))
            self.lines.append(f"scf.yield {yielded} : {types} {after}")
        return results

    def until(self, tiles, counter, depth):
        (results, carries, inits, types), (last, i, j) = self.header(tiles), self.fresh(3)
        signature, later = f"(index, {types})", self.fresh(len(carries))
        self.lines.append(
            f"{last}, {', '.join(results)} = scf.while ({i} = %c0, {inits}) : {signature} -> {signature} {{"
        )
        passed = self.handed(self.block(tiles + carries, i, depth), carries)
        self.lines.append(
            f"scf.condition({self.emit(f'arith.cmpi slt, {i}, %n', 'index')}) {i}, {passed} : index, {types}"
        )
        self.lines.append(f"}} do {{ ^body({j}: index, {', '.join(f'{each}: {TILE}' for each in later)}):")
        yielded = self.handed(self.block(tiles + later, j, depth), later)
        self.lines.append(f"scf.yield {self.emit(f'arith.addi {j}, %c1', 'index')}, {yielded} : index, {types} }}")
        return results

    def leaving(self, tiles, counter, depth):
        (results, carries, inits, types), (i,) = self.header(tiles), self.fresh()
        self.lines.append(
            f"{', '.join(results)} = flow.for {i} = %c0 to %n step %c1 iter_args({inits}) -> ({types}) {{"
        )
        tiles = self.block(tiles + carries, i, depth)
        exit = f"flow.{self.rng.choice(['break', 'continue'])} {self.handed(tiles, carries)} : {types}"
        self.lines.append(f"flow.if {self.odd(i)} {{ {exit} }}")
        self.lines.append(f"flow.yield {self.handed(self.block(tiles, i, depth), carries)} : {types} }}")
        return results


def carry_program(seed, exits=True):
    """A module, and arguments for it."""
    maker, array = _Carries(seed, exits), "memref<12x3xi32>"
    maker.lines += [f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 3, 5, 6, 9)]
    loaded = [maker.emit(f"tile.load %data[%c{row}, %c0] valid [3, 3]") for row in (0, 3, 6)]
    tiles = maker.block(loaded, "%n", 0)
    for row, tile in zip((0, 3, 6, 9), [*tiles[-2:], *maker.pick(tiles, 2)], strict=True):
        maker.lines.append(f"tile.store {tile}, %data[%c{row}, %c0] : {array}")
    text = "\n".join([f"func.func @main(%data: {array}, %n: index) {{", *maker.lines, "return }"])
    return tl.parse(text), (np.random.default_rng(seed).integers(-999, 999, (12, 3), np.int32), 2 + seed % 3)


def tensor_chain(seed):
    """A module of StableHLO on integers, whose results no order of summation can change, and arguments for it."""
    rng, builder, args = random.Random(seed), tl.Builder(), []

    def typed(shape):
        return f"tensor<{''.join(f'{size}x' for size in shape)}i32>"

    def sizes(count):
        return [rng.choice([1, 2, 3, 5, 7]) for _ in range(count)]

    def having(shape):
        alike = [value for value in values if value.type.shape == tuple(shape)]
        if alike and rng.random() < 0.6:
            return rng.choice(alike)
        if rng.random() < 0.15:
            return builder.constant(rng.randint(1, 5), typed(shape), "stablehlo")
        args.append(tl.Value(builder.region([typed(shape)], lambda arg: None).entry.args[0].type))
        return args[-1]

    def product(x, shape):
        axes = rng.sample(range(len(shape)), len(shape))
        batch, summed = axes[: (split := rng.choice([0, 0, 1]))], axes[split : split + rng.choice([0, 1, 1, 1, 2])]
        other = [*(shape[axis] for axis in batch + summed), *sizes(rng.choice([0, 1, 1, 2]) if len(shape) < 3 else 1)]
        order = rng.sample(range(len(other)), len(other))
        places = [order.index(at) for at in range(len(batch + summed))]
        numbers = {"lhs_batching_dimensions": batch, "rhs_batching_dimensions": places[: len(batch)]}
        numbers |= {"lhs_contracting_dimensions": summed, "rhs_contracting_dimensions": places[len(batch) :]}
        return builder.stablehlo.dot_general(x, having([other[at] for at in order]), dot_dimension_numbers=numbers)

    def step(x):
        shape, hlo = list(x.type.shape), builder.stablehlo
        axes = rng.sample(range(len(shape)), len(shape))
        match rng.randrange(9):
            case 0:
                return hlo.transpose(x, permutation=axes)
            case 1 if len(shape) < 3:
                dims, wider = rng.sample(range(len(shape) + 1), len(shape)), sizes(len(shape) + 1)
                for dim, size in zip(dims, shape, strict=True):
                    wider[dim] = size if size > 1 else wider[dim]
                return hlo.broadcast_in_dim(x, broadcast_dimensions=dims, results=typed(wider))
            case 2:
                combine = getattr(hlo, rng.choice(["add", "multiply", "maximum", "minimum", "and_", "or_"]))
                neutral = {"add": 0, "multiply": 1, "maximum": -(2**31), "minimum": 2**31 - 1, "and": -1, "or": 0}
                body = builder.region([typed(())] * 2, combine, "stablehlo.return")
                init = builder.constant(neutral[body.entry.ops[0].name.partition(".")[2]], typed(()), "stablehlo")
                return hlo.reduce([x], [init], dimensions=axes[: rng.randint(1, 2)], body=body)[0]
            case 3 | 4 if len(shape) < 4:
                return product(x, shape)
            case 5:
                units = [*(size for size in shape if size > 1), 1]
                return hlo.reshape(x, results=typed(rng.choice([units, units[:-1], [math.prod(shape)]])))
            case 6:
                return hlo.select(hlo.compare(x, having(shape), comparison_direction="LT"), x, having(shape))
        return getattr(hlo, rng.choice(["add", "subtract", "multiply", "divide"]))(x, having(shape))

    values = []
    values.append(having(sizes(rng.randint(1, 3))))
    for _ in range(rng.randint(2, 7)):
        values.append(step(rng.choice(values[-2:])))
    ops, builder.ops = builder.ops, []
    builder.function("main", args, lambda *_: builder.ops.extend(ops) or [values[-1], rng.choice(values)])
    numbers = np.random.default_rng(seed)
    return builder.module(), tuple(numbers.integers(-9, 9, arg.type.shape, np.int32) for arg in args)


def sectioned(seed):
    """A chain of ops on tensors, of which all but the first stand in a section."""
    module, args = tensor_chain(seed)
    (first, *rest, end), builder = module["main"].body.ops, tl.Builder()

    def body(*_):
        inner = builder.region([], lambda: builder.ops.extend(rest) or end.operands, "flow.yield")
        builder.add(first)
        return builder.flow.section(kind="vector", region=inner)

    builder.function("main", module["main"].body.args, body)
    return builder.module(), args
