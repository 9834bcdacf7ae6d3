"""Random programs that read and write through views, with what NumPy's own views make of the same steps."""

import random
from typing import NamedTuple

import numpy as np

SHAPE = (6, 8)
LAYOUTS = [((8, 1), 0), ((None, None), None), ((8, 1), None), ((20, 2), 3), ((1, 6), 0)]


def spelled(numbers):
    return ", ".join("?" if number is None else str(number) for number in numbers)


def product(a, b):
    return 0 if 0 in (a, b) else None if None in (a, b) else a * b


class View(NamedTuple):
    name: str
    array: np.ndarray
    dims: tuple
    strides: tuple
    offset: int | None
    is_dense: bool = False
    """Whether the elements surely follow each other, row after row."""
    is_plain: bool = False

    @property
    def type(self):
        layout = f", strided<[{spelled(self.strides)}], offset: {spelled([self.offset])}>"
        return f"memref<{''.join(spelled([n]) + 'x' for n in self.dims)}f64{'' if self.is_plain else layout}>"

    def __getitem__(self, indices):
        return f"{self.name}[{', '.join(indices)}] : {self.type}"


class ViewProgram:
    """`text` is a function of two arrays and the index 1. It turns `inputs` into `outputs`, and returns `result`."""

    def __init__(self, seed, steps=12, extras=()):
        self.rng, self.lines, self.count = random.Random(seed), [], 0
        arrays = [np.arange(48.0).reshape(SHAPE) + 100 * n for n in range(2)]
        self.inputs, self.outputs, self.views = [array.copy() for array in arrays], arrays, []
        for name, array in zip("ab", arrays, strict=True):
            layout = self.rng.choice(LAYOUTS)
            self.views.append(View(f"%{name}", array, SHAPE, *layout, layout[0][1] in (1, None), layout == LAYOUTS[0]))
        arguments = ", ".join(f"{view.name}: {view.type}" for view in self.views)
        kinds = ["subview", "subview", "transpose", "expand", "collapse", "cast", "update", "move", "copy", "rows"]
        for _ in range(steps):
            getattr(self, self.rng.choice([*kinds, *extras]))(self.rng.choice(self.views))
        last = self.views[-1]
        self.result = last.array.copy()
        constants = [f"%c{n} = arith.constant {n} : index" for n in range(49)]
        body = "\n".join([*constants, *self.lines, f"return {last.name} : {last.type}"])
        self.text = f"func.func @main({arguments}, %one: index) -> {last.type} {{\n{body}\n}}"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def let(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def define(self, text, view):
        self.views.append(view := view._replace(name=self.let(f"{text} {view.type}")))
        return view

    def entry(self, number, chance):
        """Its text, and what a type knows of it."""
        if self.rng.random() >= chance:
            return str(number), number
        return self.let(f"arith.muli %c{number}, %one : index"), None

    # Views.

    def subview(self, source, shape=None):
        rng, picks, texts, dims, strides, offset = self.rng, [], [[], [], []], [], [], source.offset
        for axis, (dim, stride) in enumerate(zip(source.array.shape, source.strides, strict=True)):
            is_dropped = not shape and axis < source.array.ndim - 1 and rng.random() < 0.2
            size = shape[axis] if shape else 1 if is_dropped else rng.randint(2, dim)
            step = rng.randint(1, (dim - 1) // max(1, size - 1))
            start = rng.randint(0, dim - 1 - (size - 1) * step)
            picks.append(start if is_dropped else slice(start, start + (size - 1) * step + 1, step))
            length = (f"%c{size}", None) if not is_dropped and rng.random() < 0.2 else (str(size), size)
            entries = self.entry(start, 0.5), length, self.entry(step, 0.1)
            for text, entry in zip(texts, entries, strict=True):
                text.append(entry[0])
            distance = product(entries[0][1], stride)
            offset = None if None in (offset, distance) else offset + distance
            if not is_dropped:
                dims.append(length[1])
                strides.append(product(stride, entries[2][1]))
        box = " ".join(f"[{', '.join(text)}]" for text in texts)
        view = View("", source.array[tuple(picks)], tuple(dims), tuple(strides), offset)
        return self.define(f"memref.subview {source.name}{box} : {source.type} to", view)

    def transpose(self, source):
        order = self.rng.sample(range(rank := source.array.ndim), rank)
        dims, strides = (tuple(each[axis] for axis in order) for each in (source.dims, source.strides))
        old, new = (", ".join(f"d{axis}" for axis in axes) for axes in (range(rank), order))
        view = View("", source.array.transpose(order), dims, strides, source.offset)
        self.define(f"memref.transpose {source.name} ({old}) -> ({new}) : {source.type} to", view)

    def expand(self, source):
        axis, shape = self.rng.randrange(source.array.ndim), source.array.shape
        if shape[axis] % 2 or shape[axis] == 2 or (source.strides, source.offset) == ((1,), 0):
            return
        half, stride = source.dims[axis] and shape[axis] // 2, source.strides[axis]
        dims = (*source.dims[:axis], half, 2, *source.dims[axis + 1 :])
        strides = (*source.strides[:axis], product(stride, 2), stride, *source.strides[axis + 1 :])
        array = source.array.reshape((*shape[:axis], -1, 2, *shape[axis + 1 :]), copy=False)
        groups = [[at, at + 1] if at == axis else [at + (at > axis)] for at in range(len(shape))]
        sizes = ", ".join(str(dim or f"%c{size}") for dim, size in zip(dims, array.shape, strict=True))
        text = f"memref.expand_shape {source.name} {groups} output_shape [{sizes}] : {source.type} into"
        self.define(text, source._replace(array=array, dims=dims, strides=strides))

    def collapse(self, source):
        if source.is_dense and source.array.ndim > 1 and None not in source.dims:
            array, groups = source.array.reshape(-1, copy=False), [[*range(source.array.ndim)]]
            view = source._replace(array=array, dims=array.shape, strides=source.strides[-1:])
            self.define(f"memref.collapse_shape {source.name} {groups} : {source.type} into", view)

    def cast(self, source):
        unknown = (None,) * source.array.ndim
        view = source._replace(dims=unknown, strides=unknown, offset=None, is_plain=False)
        self.define(f"memref.cast {source.name} : {source.type} to", view)

    def reverse(self, source):
        """The last dimension backwards, by way of the memref's metadata."""
        rank, name = source.array.ndim, self.name()
        types = ", ".join(["memref<f64>", *["index"] * (1 + 2 * rank)])
        self.lines.append(
            f"{name}:{2 + 2 * rank} = memref.extract_strided_metadata {source.name} : {source.type} -> {types}"
        )
        *strides, last = (f"{name}#{2 + rank + axis}" for axis in range(rank))
        length = self.let(f"arith.muli {last}, %c{source.array.shape[-1] - 1} : index")
        offset = self.let(f"arith.addi {name}#1, {length} : index")
        strides.append(self.let(f"arith.subi %c0, {last} : index"))
        box = f"offset: [{offset}], sizes: {list(source.array.shape)}, strides: [{', '.join(strides)}]"
        view = View("", source.array[..., ::-1], source.array.shape, (None,) * rank, None)
        self.define(f"memref.reinterpret_cast {name}#0 to {box} : memref<f64> to", view)

    # Reads and writes.

    def point(self, view):
        point = tuple(self.rng.randrange(size) for size in view.array.shape)
        return point, [str(at) for at in point]

    def load(self, view):
        point, indices = self.point(view)
        return self.let(f"affine.load {view[indices]}"), view.array[point]

    def move(self, target):
        """A load, with a store between it and its use."""
        (first, x), (second, y) = (self.load(self.rng.choice(self.views)) for _ in range(2))
        for value, number in (self.let(f"arith.subf {first}, {second} : f64"), x - y), (first, x):
            point, indices = self.point(target)
            self.lines.append(f"affine.store {value}, {target[indices]}")
            target.array[point] = number

    def update(self, target):
        """Adds to each element what another view holds at that time, which may be one of these."""
        counters, source = [self.name() for _ in target.dims], self.rng.choice(self.views)
        self.lines += [f"affine.for {i} = 0 to {n} {{" for i, n in zip(counters, target.array.shape, strict=True)]
        is_alike = source.array.shape == target.array.shape
        fixed, indices = self.point(source)
        values = [
            self.let(f"affine.load {each}") for each in (target[counters], source[counters if is_alike else indices])
        ]
        self.lines.append(f"affine.store {self.let(f'arith.addf {values[0]}, {values[1]} : f64')}, {target[counters]}")
        self.lines += "}" * len(counters)
        for point in np.ndindex(target.array.shape):
            target.array[point] += source.array[point if is_alike else fixed]

    def alike(self, first):
        """Two new views of one shape."""
        second = self.rng.choice([view for view in self.views if view.array.ndim == first.array.ndim])
        shape = [self.rng.randint(2, min(pair)) for pair in zip(first.array.shape, second.array.shape, strict=True)]
        return self.subview(first, shape), self.subview(second, shape)

    def copy(self, source):
        source, target = self.alike(source)
        self.lines.append(f"memref.copy {source.name}, {target.name} : {source.type} to {target.type}")
        target.array[...] = source.array

    def rows(self, source):
        """Copies each row over the one before, through views that are made in the loop."""
        (count, *rest), i, rank = source.array.shape, self.name(), source.array.ndim
        row = View("", source.array, tuple(rest), source.strides[1:], None)
        self.lines.append(f"scf.for {i} = %c1 to %c{count} step %c1 {{")
        names = []
        for at in i, self.let(f"arith.subi {i}, %c1 : index"):
            box = f"[{', '.join([at, *'0' * len(rest)])}] {[1, *rest]} {[1] * rank}"
            names.append(self.let(f"memref.subview {source.name}{box} : {source.type} to {row.type}"))
        self.lines += f"memref.copy {names[0]}, {names[1]} : {row.type} to {row.type}", "}"
        source.array[:-1] = source.array[1:]

    def atomic(self, target):
        (value, x), (point, indices) = self.load(self.rng.choice(self.views)), self.point(target)
        element = f"{target.name}[{', '.join(f'%c{at}' for at in point)}]"
        old, before = (
            self.let(f"memref.atomic_rmw addf {value}, {element} : (f64, {target.type}) -> f64"),
            target.array[point],
        )
        target.array[point] += x
        if self.rng.random() < 0.5:
            point, indices = self.point(target)
            self.lines.append(f"affine.store {old}, {target[indices]}")
            target.array[point] = before

    def clone(self, source):
        if None not in source.dims and None not in (*source.strides, source.offset):
            view = source._replace(array=source.array.copy(), is_dense=False)
            self.define(f"bufferization.clone {source.name} : {source.type} to", view)

    def tensor(self, source):
        """A copy by way of a tensor, whose memref changes meanwhile."""
        source, target = self.alike(source)
        type = f"tensor<{''.join(spelled([n]) + 'x' for n in source.dims)}f64>"
        tensor, held = self.let(f"bufferization.to_tensor {source.name} : {source.type} to {type}"), source.array.copy()
        self.move(source)
        types = f"({type}, {target.type}) -> ()"
        self.lines.append(f"bufferization.materialize_in_destination {tensor} in writable {target.name} : {types}")
        target.array[...] = held
