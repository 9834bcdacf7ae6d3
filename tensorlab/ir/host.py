"""The one hook through which the core reaches the packages above it. `tensorlab/wiring.py` sets it.

A module prints, draws and checks itself, and a name finds its dialect or its pass, yet the core imports none of those.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from os import PathLike
from typing import Any, Protocol

from tensorlab.ir.types import Type


class Host(Protocol):
    # What is built in. Each is imported when it is first named.

    @property
    def dialects(self) -> Collection[str]: ...

    @property
    def passes(self) -> Collection[str]: ...

    def load_dialect(self, name: str) -> None: ...

    def load_jax_rules(self, dialect: str) -> None: ...

    def load_pass(self, name: str) -> Callable[..., object]: ...

    # Text.

    def text(self, node: Any, *, generic: bool, locations: bool) -> str: ...

    def printed(self, node: Any) -> str: ...

    def parse_type(self, text: str) -> Type: ...

    def compile_syntax(self, decl: Any) -> object: ...

    # Runs, parts, views and checks.

    def compute(self, module: Any) -> Any: ...

    def extract(self, module: Any, scope: str, entry: str | None) -> Any: ...

    def graph(self, subject: object, **options: object) -> Any: ...

    def widget(self, subject: object, *inputs: object, **options: Any) -> Any: ...

    def bundle(self, subject: object) -> dict[str, str]: ...

    def save_report(self, trace: Any, path: str | PathLike[str], rewrites: int) -> None: ...

    def check_rules(self, rules: Iterable[Any], **options: Any) -> Any: ...

    def prove_rules(self, rules: Iterable[Any], **options: Any) -> Any: ...


_host: Host


def host() -> Host:
    return _host


def set_host(new: Host) -> None:
    global _host
    _host = new
