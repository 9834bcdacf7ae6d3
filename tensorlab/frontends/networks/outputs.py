"""The results of a model that names them."""

from __future__ import annotations

from typing import Any

from jax import tree_util


@tree_util.register_pytree_with_keys_class
class Outputs(dict[str, Any]):
    """A dict that keeps its order. As with Hugging Face's, `out["logits"]` is also `out.logits` and `out[0]`."""

    def __getitem__(self, key: str | int | slice) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else tuple(self.values())[key]

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no output {name!r}. There are: {', '.join(self)}.")
        return self[name]

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], tuple[str, ...]]:
        return [(tree_util.DictKey(name), value) for name, value in self.items()], tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: Any) -> Outputs:
        return cls(zip(names, values, strict=True))
