"""A lab bench for tensor compilers: type or import a program, apply passes, see what changed, and run it.

The names in `__all__` are the public interface. The subpackages are private.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

from tensorlab.analysis.diff import diff
from tensorlab.analysis.lifetimes import lifetimes
from tensorlab.analysis.relative import relative
from tensorlab.backends import run, to_jax
from tensorlab.backends.native.code import native_code
from tensorlab.dialects._implementations import implement
from tensorlab.experiment import benchmark, check, compare, external_pass, load_trace, trace, tune
from tensorlab.frontends import custom_grad, from_jax, from_python, from_toy, section, record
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
    ScheduleError,
    UnsupportedError,
    Value,
    VerifyError,
    Visitor,
    structural_equal,
    structural_hash,
)
from tensorlab.rewrite import apply, ops, passes, rule
from tensorlab.scheduling import Schedule
from tensorlab.scheduling.dependences import dependences
from tensorlab.syntax import parse
from tensorlab.transforms.differentiation import grad
from tensorlab.transforms.differentiation.report import tape

__all__ = [
    "Builder",
    "Dialect",
    "Error",
    "Module",
    "Mutator",
    "Op",
    "ParseError",
    "RunError",
    "Schedule",
    "ScheduleError",
    "UnsupportedError",
    "Value",
    "VerifyError",
    "Visitor",
    "apply",
    "benchmark",
    "check",
    "compare",
    "dependences",
    "custom_grad",
    "diff",
    "external_pass",
    "from_jax",
    "from_python",
    "from_toy",
    "grad",
    "implement",
    "lifetimes",
    "load",
    "load_trace",
    "memory_plan",
    "native_code",
    "ops",
    "parse",
    "passes",
    "playground",
    "record",
    "relative",
    "rule",
    "run",
    "section",
    "structural_equal",
    "structural_hash",
    "tape",
    "to_jax",
    "trace",
    "tune",
    "vectorization",
]


def memory_plan(module: Module, *, entry: str | None = None) -> _Any:
    """The addresses and lifetimes of a function's tiles, which display as a map of address against time."""
    return _import_module("tensorlab.analysis.memory_plan").memory_plan(module, entry=entry)


def playground(program: Module | str = "", pipeline: _Any = "canonicalize,cse", *, lang: str = "mlir") -> _Any:
    """A widget in which to edit a program, switch and reorder passes, and see the result at once."""
    return _import_module("tensorlab.view.widgets.playground").Playground(program, pipeline, lang=lang)


def vectorization(m: Module, *args: _Any, entry: str | None = None) -> _Any:
    """What the `jax` backend makes of each loop of a function, or which dependence keeps it a loop.

    `args` are as for `run`. They are needed only if the function's type leaves some sizes open.
    """
    return _import_module("tensorlab.backends.vectorising").report_for(m, args, entry)


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext tensorlab` calls."""
    _import_module("tensorlab.notebook").load_ipython_extension(shell)
