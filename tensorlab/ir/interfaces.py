"""Interfaces: what an engine needs to know about an op, beyond its traits. Each is a table keyed by declaration."""

from __future__ import annotations

from typing import Generic, TypeVar, cast

from tensorlab.ir.declaration import OpDecl

T = TypeVar("T")


class Interface(Generic[T]):
    """A dialect adds its ops' rows where it declares them, so that no engine lists ops by name."""

    def __init__(self, name: str) -> None:
        self.name = name

    # A row is kept in its declaration, and so goes when a cell defines the dialect again.

    def __setitem__(self, decl: OpDecl, row: T) -> None:
        decl.interfaces[self] = row

    def __getitem__(self, decl: OpDecl) -> T:
        return cast(T, decl.interfaces[self])

    def __contains__(self, decl: OpDecl) -> bool:
        return self in decl.interfaces

    def get(self, decl: OpDecl) -> T | None:
        return cast("T | None", decl.interfaces.get(self))

    def __repr__(self) -> str:
        return f"<Interface {self.name}>"
