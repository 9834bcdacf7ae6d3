"""From an ONNX model to a module, for sizes that are given or provisional."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnx

from tensorlab import ir
from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.networks.tidying import tidied
from tensorlab.frontends.networks.weights import Stored
from tensorlab.frontends.onnx.engine import Engine
from tensorlab.frontends.onnx.files import parse_model, read_model
from tensorlab.frontends.onnx.model import Model
from tensorlab.ir import Error, Module, UnsupportedError, counted, suggestion
from tensorlab.ir.limits import without_collection
from tensorlab.rewrite.provisional import Dims, Provisional, Shapes, require_shape, with_provisional

_PLACEHOLDERS = (8, 224, 512)
"""For a short text, an image and a sound. The first that suits the model is taken."""


class SizesError(UnsupportedError):
    """The model's ops are all known, but do not fit together at these sizes."""


def import_model(source: Any, examples: Sequence[Any], named: Mapping[str, Any]) -> Module:
    importer = Importer(_read(source))
    dims, arrays = _given(importer.model, examples, named)
    if all(each is not None and all(isinstance(dim, int) for dim in each) for each in dims.values()):
        return importer.module(_shapes(dims, 0), arrays)
    for size in _PLACEHOLDERS if None not in dims.values() else ():
        try:
            module = importer.module(shapes := _shapes(dims, size))
        except SizesError:
            continue
        chosen = dict(zip(chain(*filter(None, dims.values())), chain(*shapes), strict=True))
        sizes = ", ".join(f"{dim} = {size}" for dim, size in chosen.items() if isinstance(dim, str))
        return importer.provisional(module, dims, shapes, sizes)
    note = "none suit the model, so its ops wait for the sizes of a call"
    return importer.provisional(_declaration(importer.model, dims), dims, None, note)


class Importer:
    """Makes modules of one model, which share its weights."""

    def __init__(self, model: Model) -> None:
        self.model, self._stored = model, Stored()

    def module(self, shapes: Shapes, examples: Sequence[Any] = ()) -> Module:
        with without_collection(), jax.core.eval_context():  # The sizes may come from a call under `jax.jit`.
            module = None
            with suppress(UnsupportedError):  # A shape may be computed from what was taken for a weight.
                module = self._recorded(shapes, examples, folds_vectors=False)
            module = module or self._recorded(shapes, examples, folds_vectors=True)
            for (name, axes), copy in self._stored.items():
                if (constant := self.model.constants.get(name)) and constant.array.dtype == copy.value.dtype:
                    constant.shared_with(copy, axes)
            return tidied(module)

    def provisional(self, module: Module, dims: Mapping[str, Dims | None], shapes: Shapes | None, note: str) -> Module:
        module = module.with_op(module.op.replace(attrs={"onnx.provisional_sizes": ir.StringAttr(note)}))
        return with_provisional(module, Provisional(module.op, dims, shapes, self.module))

    def _recorded(self, shapes: Shapes, examples: Sequence[Any], folds_vectors: bool) -> Module:
        graph, names = Graph(self._stored), self.model.graph.inputs
        engine = Engine(self.model, graph, folds_vectors)
        inputs = [graph.input(name, shape, self.model.dtypes[name]) for name, shape in zip(names, shapes, strict=True)]
        outputs = engine.run(inputs)
        try:
            graph.check()
        except UnsupportedError as error:
            if not engine.blames_sizes:
                raise
            given = ", ".join(f"{name} {list(shape)}" for name, shape in zip(names, shapes, strict=True))
            _, *faults = error.message.splitlines()
            message = "\n".join([f"cannot import the model for the shapes {given}:", *faults])
            raise SizesError(message, error.location) from None
        results: list[Staged]
        results, tree = jax.tree.flatten(outputs[0] if len(outputs) == 1 else tuple(outputs))
        metadata = {"pytrees": (jax.tree.structure(names), tree), "parameters": names, "examples": tuple(examples)}
        return graph.module(results, metadata)


def _read(source: Any) -> Model:
    source = getattr(source, "model_proto", source)  # What `torch.onnx.export` returns.
    if isinstance(source, str | os.PathLike):
        return Model(read_model(path := Path(source).expanduser()), path)
    if isinstance(source, bytes):
        return Model(parse_model(source, "the data"), None)
    if not isinstance(source, onnx.ModelProto):
        raise Error(f"from_onnx takes a path or an onnx.ModelProto, not a {type(source).__name__}.")
    return Model(source, None)


def _given(model: Model, examples: Sequence[Any], named: Mapping[str, Any]) -> tuple[dict[str, Dims | None], list[Any]]:
    """Each input's dimensions, with the sizes that the user gave, and its example or `None`."""
    names = model.graph.inputs
    if len(examples) == 1 and isinstance(examples[0], Mapping):
        return _given(model, (), {**examples[0], **named})
    if len(examples) > len(names):
        raise Error(f"the model takes {counted(len(names), 'input')} ({', '.join(names)}), but got {len(examples)}.")
    open_dims = list(dict.fromkeys(dim for dims in model.dims.values() for dim in dims or () if isinstance(dim, str)))
    arrays, sizes = dict(zip(names, examples, strict=False)), dict[int | str, int]()
    for name, value in named.items():
        if name in open_dims and isinstance(value, int | np.integer) and value >= 0:
            sizes[name] = int(value)
        elif name in names and name not in arrays:
            arrays[name] = value
        elif name in open_dims or name in names:
            raise Error(f"{name} is given twice." if name in names else f"{name} is a size, not {value!r:.60}.")
        else:
            known = f" It has: {', '.join([*open_dims, *names])}."
            raise Error(f"the model has no open dimension or input {name!r}.{suggestion(name, open_dims) or known}")
    shapes, shown = {name: _shape_of(name, array) for name, array in arrays.items()}, dict[int | str, int]()
    for name, shape in shapes.items():
        require_shape(name, shape, _filled(model.dims[name], sizes))
        shown.update(zip(model.dims[name] or (), shape, strict=False))
    dims = {name: shapes.get(name, _filled(model.dims[name], shown | sizes)) for name in names}
    return dims, [_example(arrays.get(name)) for name in names]


def _shape_of(name: str, example: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(example))
    except ValueError:
        raise Error(f"the example for {name} has rows of different lengths.") from None


def _filled(dims: Dims | None, sizes: Mapping[int | str, int]) -> Dims | None:
    return dims and tuple(sizes.get(dim, dim) for dim in dims)


def _example(array: Any) -> Any:
    return None if isinstance(array, jax.ShapeDtypeStruct) else array


def _shapes(inputs: Mapping[str, Dims | None], size: int) -> Shapes:
    """With placeholders for the open dimensions: 1 for a batch, 3 for channels, and this size for the others."""
    batches = {dims[0] for dims in inputs.values() if dims and len(dims) > 1}

    def chosen(dim: int | str) -> int:
        return dim if isinstance(dim, int) else 3 if "channel" in dim else 1 if dim in batches else size

    return tuple(tuple(map(chosen, dims or ())) for dims in inputs.values())


def _declaration(model: Model, inputs: Mapping[str, Dims | None]) -> Module:
    """A function without a body."""
    types = []
    for name, dims in inputs.items():
        shape = None if dims is None else tuple(dim if isinstance(dim, int) else None for dim in dims)
        types.append(ir.TensorType(shape, ir.type_of_dtype(model.dtypes[name])))
    attrs = {"sym_name": "main", "sym_visibility": "private", "function_type": ir.FunctionType(tuple(types), ())}
    (builder := ir.Builder()).create("func.func", attrs=attrs, regions=[ir.Region()])
    return builder.module()
