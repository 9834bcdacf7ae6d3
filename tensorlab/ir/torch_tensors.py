"""PyTorch's tensors as NumPy's arrays, without importing PyTorch."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.ir.errors import UnsupportedError
from tensorlab.ir.loading import if_imported
from tensorlab.ir.types import dtype_named


def is_of_torch(value: object) -> bool:
    return (torch := if_imported("torch")) is not None and isinstance(value, torch.Tensor)


def numpy_dtype(dtype: object) -> np.dtype[Any]:
    """PyTorch's dtypes have NumPy's names, or those of `ml_dtypes`."""
    name = str(dtype).removeprefix("torch.")
    if (found := dtype_named(name)) is None or name == "complex32":
        raise UnsupportedError(f"NumPy has no dtype for {dtype}.")
    return found


def as_numpy(value: Any) -> Any:
    """A tensor or a parameter as an array, on the same memory if that is the CPU's. Anything else stays as it is."""
    if not is_of_torch(value):
        return value
    if value.is_meta or value.is_nested:
        raise UnsupportedError(f"a {'meta' if value.is_meta else 'nested'} tensor has no array of numbers.")
    tensor, dtype = value.detach().to_dense(), numpy_dtype(value.dtype)
    if dtype.isbuiltin == 1:
        return tensor.numpy(force=True)
    return tensor.view(getattr(if_imported("torch"), f"int{8 * dtype.itemsize}")).numpy(force=True).view(dtype)
