"""The tables of what is registered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from tensorlab.ir import Displayable, OpDecl, all_op_decls, suggestion

T = TypeVar("T")


class Catalog(Displayable, Mapping[str, T], Generic[T]):
    """A mapping by name, which displays as a table."""

    def __init__(self, title: str, entries: Mapping[str, T]) -> None:
        self.title, self._entries = title, dict(sorted(entries.items()))

    def __getitem__(self, name: str) -> T:
        if name not in self._entries:
            raise KeyError(f"{name} is not among the {self.title}.{suggestion(str(name), self._entries)}")
        return self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<{len(self)} {self.title}>"


def ops() -> Catalog[OpDecl]:
    """The declarations of all ops, those of your own dialects included, by name."""
    return Catalog("ops", all_op_decls())
