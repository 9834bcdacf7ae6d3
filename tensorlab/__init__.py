"""A lab bench for tensor compilers: type or import a program, apply passes, see what changed, and run it.

The names in `__all__` are the public interface. The subpackages are private.
"""

from importlib import import_module
from typing import Any

from tensorlab.frontends.files import load
from tensorlab.ir import (
    Builder,
    Dialect,
    Error,
    Module,
    Mutator,
    Op,
    ParseError,
    RunError,
    UnsupportedError,
    Value,
    VerifyError,
    Visitor,
    structural_equal,
    structural_hash,
)
from tensorlab.rewrite import apply, ops, passes, rule, trace
from tensorlab.syntax import parse


def __getattr__(name: str) -> Any:
    late = {"run": "backends", "to_jax": "backends", "from_jax": "frontends", "diff": "analysis.diff"}
    if name in late:
        return getattr(import_module(f"tensorlab.{late[name]}"), name)
    raise AttributeError(name)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext tensorlab` calls."""
    import_module("tensorlab.notebook").load_ipython_extension(shell)
