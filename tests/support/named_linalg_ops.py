"""A small program for each named op of `linalg`, with a different size for each loop."""

import numpy as np

import tensorlab as tl
from tensorlab.dialects.linalg.table import ROWS
from tensorlab.ir import Builder, TensorType

_ON_INTEGERS = ("quantized", "_q", "unsigned")


def _shapes(letters, strides, dilations):
    if isinstance(letters, int):
        return [(2, 3)] * (letters + 1)
    maps = letters.indexing(strides, dilations).maps
    last = [(1, 2, 1, 3)[loop % 4] for loop in range(len(letters.loops))]
    return [tuple(reached + 1 for reached in map.evaluate(*last)) for map in maps]


def named_op(name):
    """Its inputs are narrower than its output wherever it converts them."""
    row, attrs = ROWS[name], {}
    if "strides" in row.attrs:
        count = len(row.letters.sliding)
        attrs = {"strides": [2, 1, 3][:count], "dilations": [1, 2, 2][:count]}
    shapes = _shapes(row.letters, attrs.get("strides", ()), attrs.get("dilations", ()))
    narrow, wide = ("i8", "i32") if any(part in name for part in _ON_INTEGERS) else ("f32", "f64")
    converts = name == "copy" or not isinstance(row.letters, int)
    elements = [narrow if converts else wide] * (len(shapes) - 1) + [wide]
    elements[:3] = {"select": ["i1", wide, wide], "fill_rng_2d": ["f64", "f64", "i32"]}.get(name, elements[:3])
    shapes[0] = () if name == "fill" else shapes[0]
    types = [TensorType(shape, tl.type(element)) for shape, element in zip(shapes, elements, strict=True)]
    builder = Builder()
    inputs = [type if type.rank else type.element for type in types[:-1]]
    builder.function(
        "main", [*inputs, types[-1]], lambda *args: builder.build(f"linalg.{name}", args[:-1], args[-1:], **attrs)
    )
    return builder.module()


def arguments(module, seed=0):
    """Floats are positive, and integers are not zero, so that every function is defined."""
    random, made = np.random.default_rng(seed), []
    for type in module["main"]["function_type"].inputs:
        shape, kind = getattr(type, "dims", ()), type.dtype.kind
        if kind in "ib":
            numbers = random.choice([-7, -2, 1, 3, 9], shape) if kind == "i" else random.integers(2, size=shape)
        else:
            numbers = random.uniform(0.5, 2, shape)
        made.append(np.asarray(numbers).astype(type.dtype)[()])
    return made
