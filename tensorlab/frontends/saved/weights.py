"""The large constants of a module, written to a safetensors file and read from it one at a time."""

from __future__ import annotations

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlab.ir import Attribute, DenseAttr, Error, ResourceAttr, ShapedType, bf16
from tensorlab.ir.attributes import Blob
from tensorlab.ir.buffers import ALIGNMENT, bytes_of, frozen
from tensorlab.ir.locations import UNKNOWN, Location, NameLocation, TextLocation
from tensorlab.syntax.weights import NamingPrinter, Weights

_DTYPES = {"bool", "bfloat16", "complex64", *(np.dtype(code).name for code in "bhiqBHIQefd")}
"""Those that safetensors gives back to NumPy. Any other is stored as its bytes."""


class SavingPrinter(NamingPrinter):
    """Writes of each location only the scope and one place."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, locations=True)

    def location(self, location: Location) -> str:
        location = (isinstance(location, TextLocation) and location.stated) or location
        place = location.place or UNKNOWN
        return super().location(NameLocation(location.scope, place) if location.scope else place)


def _stored_form(attr: DenseAttr) -> NDArray[Any]:
    array = np.asarray(attr.value, order="C")
    return array if array.dtype.name in _DTYPES else bytes_of(array)


def write_weights(file: Path, weights: Weights, stamp: str) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    own = {name: attr.blob.name if isinstance(attr, ResourceAttr) else None for name, attr in weights.items()}
    renamed = {name: original for name, original in own.items() if name != original}
    arrays = {name: _stored_form(attr) for name, attr in weights.items()}
    try:
        save_file(arrays, file, {"tensorlab.stamp": stamp, "tensorlab.renamed": json.dumps(renamed)})
    except SafetensorError as error:  # That is how it reports a full disk.
        raise OSError(None, str(error)) from None


class Stored:
    """Gives the parser the constant that a name stands for. A file without a stamp is taken by its names alone."""

    def __init__(self, file: Path, stamp: str, files: ExitStack) -> None:
        from safetensors import SafetensorError, safe_open

        self.file, self._read = file, dict[tuple[str, ShapedType], Attribute]()
        try:
            self._tensors = files.enter_context(safe_open(file, "np", backend="pread"))
            notes = self._tensors.metadata() or {}
            self._renamed: dict[str, str | None] = dict(json.loads(notes.get("tensorlab.renamed", "{}")))
        except (SafetensorError, OSError, ValueError, TypeError) as error:
            hint = "It may be cut short, or be a pointer that Git LFS has not fetched."
            raise Error(f"cannot read the weights in {file}: {error}. {hint}") from None
        if notes.get("tensorlab.stamp", stamp) != stamp:
            raise Error(f"{file} was saved with another text. The two files of one tl.save belong together.")
        self._names = set(self._tensors.keys())

    def __call__(self, name: str, type: ShapedType) -> Attribute | None:
        if name not in self._names:
            return None
        if (name, type) not in self._read:
            data, original = frozen(self._elements(name, type), type.dtype), self._renamed.get(name, name)
            self._read[name, type] = (
                DenseAttr(data, type)
                if original is None
                else ResourceAttr(data, type, Blob(str(original), ALIGNMENT, bytes_of(data)))
            )
        return self._read[name, type]

    def _elements(self, name: str, type: ShapedType) -> NDArray[Any]:
        is_raw, stated = type.dtype.name not in _DTYPES, self._tensors.get_slice(name)
        wanted = (np.dtype(np.uint8), (type.size * type.dtype.itemsize,)) if is_raw else (type.dtype, type.static_shape)
        # NumPy knows bfloat16 only once a type has asked for its dtype.
        unreadable = ("F8_", "F6_", "F4", *(() if type.element is bf16 else ("BF16",)))
        array: NDArray[Any] | None = (
            None if stated.get_dtype().startswith(unreadable) else self._tensors.get_tensor(name)
        )
        if array is None or (array.dtype, array.shape) != wanted:
            raise Error(f"this is a {type}, but in {self.file} it is {stated.get_dtype()} {stated.get_shape()}.")
        return array.view(type.dtype).reshape(type.static_shape)
