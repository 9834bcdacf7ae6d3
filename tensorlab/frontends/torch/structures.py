"""The containers in which a model takes and gives its tensors, as pytrees that need neither PyTorch nor the model."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import torch

from tensorlab.frontends.networks.outputs import Outputs

Leaf = Callable[[Any], Any]


def as_pytree(value: Any, leaf: Leaf) -> Any:
    """With `leaf(x)` for each x that is no container. Hugging Face's caches have a tuple for each layer."""
    parts = _parts(value)
    if parts is None:
        return leaf(value)
    items = {key: as_pytree(part, leaf) for key, part in parts.items()}
    if dataclasses.is_dataclass(value):
        return Outputs(items)
    if isinstance(value, Mapping):
        return items
    return _sequence(value, items) if isinstance(value, list) or hasattr(value, "_fields") else tuple(items.values())


def replaced(value: Any, leaf: Leaf) -> Any:
    """The same containers, with `leaf(x)` for each x inside. They are copies, since the model may change them."""
    parts = _parts(value)
    if parts is None:
        return leaf(value)
    items = {key: replaced(part, leaf) for key, part in parts.items()}
    if isinstance(value, list | tuple):
        return _sequence(value, items)
    if isinstance(value, Mapping):
        return type(value)(**items) if dataclasses.is_dataclass(value) else items
    made = copy.copy(value)
    vars(made).update({"layers": [*items.values()]} if _is_cache(value) and "layers" in vars(value) else items)
    return made


def _sequence(like: Any, items: Mapping[Any, Any]) -> Any:
    return type(like)(*items.values()) if hasattr(like, "_fields") else type(like)(items.values())


def _is_cache(value: object) -> bool:
    return any(each.__module__ == "transformers.cache_utils" for each in type(value).__mro__)


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not _is_cache(value):
        return None
    if "layers" in vars(value):
        return dict(enumerate(value.layers))
    inside = vars(value).items()
    return {name: part for name, part in inside if _is_cache(part) or (isinstance(part, torch.Tensor) and part.ndim)}
