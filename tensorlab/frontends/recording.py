"""From a Python function to an `nn` graph, by calling it on tensors that record what is done with them."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from types import MappingProxyType
from typing import Any

import jax
import numpy as np

from tensorlab import ir
from tensorlab.dialects.nn.dialect import ANY
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.frontends.callables import argument_names
from tensorlab.ir import Builder, Error, Location, Module, Op, TensorType, Value
from tensorlab.ir.display import as_type
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.locations import FileLocation

_OURS = f"{Path(__file__).parents[1]}{os.sep}"


class _Recorder(Builder):
    """Places each op at the line of the user's that made it."""

    is_over = False

    def create(self, *args: Any, **parts: Any) -> Op:
        if self.is_over:
            raise Error("this tensor's recording is over. A tensor is of use only inside the recorded function.")
        self.location = _callers_line()
        return super().create(*args, **parts)


def record_function(fn: Callable[..., Any], args: tuple[Any, ...]) -> Module:
    if not callable(fn):
        raise Error(f"record takes a function, then its arguments, but the first is a {type(fn).__name__}.")
    leaves, taken = jax.tree.flatten_with_path(args)
    names, recorder, trees = argument_names(fn, len(args)), _Recorder(), [taken]
    paths = [f"{names[position.idx]}{jax.tree_util.keystr(tuple(path))}" for (position, *path), _ in leaves]
    values = [Value(_type_of(leaf, path), _as_name(path)) for path, (_, leaf) in zip(paths, leaves, strict=True)]

    def body(*values: Value) -> list[Value]:
        try:
            returned = fn(*jax.tree.unflatten(taken, [Tensor(recorder, value) for value in values]))
        except Error as error:
            if not (error.location and error.location.file):  # A place in the text of a type says little.
                error.location = None
            raise error.at(from_user_code("", error).location) from None
        except Exception as error:
            raise from_user_code("the recorded function", error) from error
        results, tree = jax.tree.flatten(returned)
        trees.append(tree)
        for result in results:
            if not isinstance(result, Tensor) or result.builder is not recorder:
                raise Error(f"the recorded function must return tensors made of its arguments, not {result!r:.80}.")
        return [result.value for result in results]

    try:
        recorder.function("main", values, body)
    finally:
        recorder.is_over = True
    return Module(recorder.module().op, MappingProxyType({"pytrees": tuple(trees)}))


def _callers_line() -> Location:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    if frame is None:
        return ir.UNKNOWN
    place = inspect.getframeinfo(frame, context=0).positions
    return FileLocation(frame.f_code.co_filename, frame.f_lineno, ((place and place.col_offset) or 0) + 1)


def _as_name(path: str) -> str:
    return re.sub(r"\W+", "_", path, flags=re.ASCII).strip("_")


def _type_of(example: Any, path: str) -> ir.Type:
    if isinstance(example, str | ir.Type):
        type = as_type(example)
    elif hasattr(example, "shape") and isinstance(getattr(example, "dtype", None), np.dtype):
        type = TensorType(example.shape, ir.type_of_dtype(example.dtype))
    else:
        raise Error(
            f"{path} must be an array or a type such as 'tensor<4xf32>', not {example!r:.80}."
            " To fix a setting, use functools.partial(fn, name=value)."
        )
    if not ANY.accepts(type):
        raise Error(f"{path} must be {ANY.description}, not {type}.")
    return type
