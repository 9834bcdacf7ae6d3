"""Reading an ONNX file, and the files of weights beside it."""

from __future__ import annotations

import math
import os
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from tensorlab.ir import Error, UnsupportedError
from tensorlab.ir.machine import Array

_POINTER = b"version https://git-lfs"
_IS_POINTER = "is a Git LFS pointer, and not the data that it stands for. Fetch that with: git lfs pull"
_OTHER_FILES = {
    _POINTER: _IS_POINTER,
    b"PK\x03\x04": "is a zip archive, such as a PyTorch checkpoint, and not an ONNX model. Unpack or export it.",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"<": "is a web page, and not an ONNX model. Download the raw file.",
}


def read_model(path: Path) -> onnx.ModelProto:
    try:
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {str(path)[:200]!r}: {getattr(error, 'strerror', None) or error}.") from None
    return parse_model(data, str(path))


def parse_model(data: bytes, name: str) -> onnx.ModelProto:
    for start, what in _OTHER_FILES.items():
        if data[:100].lstrip().startswith(start):
            raise Error(f"{name} {what}")
    if not data:
        raise Error(f"{name} is empty.")
    refusal = Error(f"{name} is not a whole ONNX model. It is another kind of file, or it was cut short.")
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        raise refusal from None
    if not (model.HasField("graph") and model.opset_import):
        raise refusal
    return model


def dtype_of(code: int) -> np.dtype:
    """From the number that ONNX has for it."""
    if code not in onnx.helper.get_all_tensor_dtypes():
        raise UnsupportedError(f"there is no data type with the number {code}.")
    return onnx.helper.tensor_dtype_to_np_dtype(code)


def read_tensor(tensor: onnx.TensorProto, model: Path | None) -> Array:
    try:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raw, dtype = _external_bytes(tensor, model), dtype_of(tensor.data_type)
            if raw.size == math.prod(tensor.dims) * dtype.itemsize:
                return raw.view(dtype).reshape(tensor.dims)
            # Narrow numbers are packed.
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=raw.tobytes())
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise Error(f"the tensor {tensor.name!r} is damaged: {error}.") from None


def _external_bytes(tensor: onnx.TensorProto, model: Path | None) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name, offset = entries["location"], int(entries.get("offset", 0))
    if model is None:
        raise Error(f"the model's weights are in the file {name!r}. Give the model's path, so that it can be found.")
    path = _beside(model, name)
    try:
        with path.open("rb") as file:
            if file.read(len(_POINTER)) == _POINTER:
                raise Error(f"{path} {_IS_POINTER}")
            size = path.stat().st_size
            length = int(entries.get("length", size - offset))
            if not 0 <= offset <= offset + length <= size:
                raise Error(f"{path} was cut short: it ends at byte {size:,}, before the end of {tensor.name!r}.")
            file.seek(offset)
            return np.fromfile(file, np.uint8, length)
    except OSError as error:
        raise Error(f"cannot read the model's weights in {path}: {error.strerror}.") from None


def _beside(model: Path, name: str) -> Path:
    """A model must not make us read any file that it names.

    In Hugging Face's cache, both files are links into one other folder.
    """
    path = model.parent / name
    is_named_inside = not os.path.isabs(name) and ".." not in Path(name).parts
    target = Path(os.path.realpath(path))
    is_inside = target.is_relative_to(model.parent.resolve()) or target.parent == model.resolve().parent
    if not (is_named_inside and is_inside):
        raise Error(f"{model} keeps weights in {name!r}, which is outside its folder. Copy that file into the folder.")
    if not path.is_file():
        raise Error(f"{model} keeps its weights in the file {name!r}, which is missing. Put it beside the model.")
    return path
