"""A lab bench for tensor compilers: type or import a program, apply passes, see what changed, and run it.

The names in `__all__` are the public interface, which docs/interface.md describes. The subpackages are private.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

# The hook comes first, since a dialect needs it as it loads. So does the package `passes`: importing it binds its name
# here, and that name must go to the function `passes` in the end.
from tensorlab import passes as _, wiring  # isort: skip  # noqa: F401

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
from tensorlab.ir.display import as_type as type
from tensorlab.ir.loading import load as _load_module
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import apply, convert, ops, passes
from tensorlab.syntax import parse

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from tensorlab.analysis.diff import diff
    from tensorlab.analysis.lifetimes import lifetimes
    from tensorlab.analysis.memory_plan import MemoryPlan
    from tensorlab.analysis.relative import relative
    from tensorlab.analysis.value_facts import dataflow
    from tensorlab.autodiff.report import tape
    from tensorlab.backends import run, to_jax
    from tensorlab.backends.native.code import native_code
    from tensorlab.checking import check, external_pass, load_trace, prove, reduce, trace
    from tensorlab.checking.cells import recall
    from tensorlab.conversions.vectorize_loops.report import Vectorization
    from tensorlab.dialects._implementations import implement
    from tensorlab.frontends import custom_grad, from_jax, from_onnx, from_python, from_torch, from_toy, record, section
    from tensorlab.frontends.files import load
    from tensorlab.frontends.function_rules import rule
    from tensorlab.frontends.saved import save
    from tensorlab.gradients import grad
    from tensorlab.jitting import jit
    from tensorlab.scheduling import Schedule
    from tensorlab.scheduling.dependences import dependences
    from tensorlab.timing import benchmark, compare, optimize, profile, tune
    from tensorlab.view.widgets.playground import Playground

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
    "convert",
    "custom_grad",
    "dataflow",
    "dependences",
    "diff",
    "external_pass",
    "from_jax",
    "from_onnx",
    "from_python",
    "from_torch",
    "from_toy",
    "grad",
    "implement",
    "jit",
    "lifetimes",
    "load",
    "load_trace",
    "memory_plan",
    "native_code",
    "ops",
    "optimize",
    "parse",
    "passes",
    "playground",
    "profile",
    "prove",
    "recall",
    "record",
    "reduce",
    "relative",
    "rule",
    "run",
    "save",
    "section",
    "structural_equal",
    "structural_hash",
    "tape",
    "to_jax",
    "trace",
    "tune",
    "type",
    "vectorization",
]

_HOMES = {
    "analysis.diff": ["diff"],
    "analysis.lifetimes": ["lifetimes"],
    "analysis.relative": ["relative"],
    "analysis.value_facts": ["dataflow"],
    "autodiff.report": ["tape"],
    "backends": ["run", "to_jax"],
    "backends.native.code": ["native_code"],
    "checking": ["check", "external_pass", "load_trace", "prove", "reduce", "trace"],
    "checking.cells": ["recall"],
    "dialects._implementations": ["implement"],
    "frontends": ["custom_grad", "from_jax", "from_onnx", "from_python", "from_torch", "from_toy", "record", "section"],
    "frontends.files": ["load"],
    "frontends.function_rules": ["rule"],
    "frontends.saved": ["save"],
    "gradients": ["grad"],
    "jitting": ["jit"],
    "scheduling": ["Schedule"],
    "scheduling.dependences": ["dependences"],
    "timing": ["benchmark", "compare", "optimize", "profile", "tune"],
}
"""Where the names from outside the core are. Each is imported on first use, so that a job loads only what it needs."""


def _import_name(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(_load_module(f"tensorlab.{home}"), name))
    raise AttributeError(f"module 'tensorlab' has no attribute {name!r}")


if not TYPE_CHECKING:  # A type checker that saw this would accept any name.
    __getattr__ = _import_name


def __dir__() -> list[str]:
    """Completion offers the public names, and not the subpackages."""
    return __all__


# The functions below import late, since they load whole dialects, IPython or the widgets.


def memory_plan(m: Module, *, entry: str | None = None) -> MemoryPlan:
    """The addresses and lifetimes of a function's tiles, which display as a map of address against time.

    `entry` defaults to the only function that stores any tile.
    """
    with uninterrupted():
        from tensorlab.analysis.memory_plan import plan_of

    return plan_of(m, entry)


def playground(program: Module | str = "", pipeline: Any = "canonicalize,cse", *, lang: str = "mlir") -> Playground:
    """A widget in which to edit a program, switch and reorder passes, and see the result at once.

    `program` is a module, or text in the language `lang`, which is `"mlir"` or `"toy"`. Without one, it starts from an
    example. A module is used as it is until its text is edited. After that it is parsed from the text, so a program
    from JAX loses its source lines and its Python signature.
    """
    with uninterrupted():
        from tensorlab.view.widgets.playground import Playground

    return Playground(program, pipeline, lang=lang)


def vectorization(m: Module, *args: Any, entry: str | None = None) -> Vectorization:
    """What the `jax` backend makes of each loop of a function, and whether `run` passes the function to native code.

    | In the loops | In the result |
    |---|---|
    | A scalar or a buffer that each iteration has to itself, or writes before reading | One more dimension |
    | `a[i + 1, 2 * j]`, `a[n - i]` | A slice |
    | `a[index[i]]`, `a[i + j]` | A gather or a scatter. Of several stores to one element, the last wins |
    | `if`, a triangular bound, a bound that is an argument | A mask |
    | `+=`, `*=`, `min`, `max`, `and`, `or` | A `reduce`, or a scatter that combines |
    | A sum of products, or of sums of them | A `dot_general` for each product, at full precision |
    | `if x[i] > top: top, at = x[i], i` | Two reductions |
    | `for k in range(ptr[i], ptr[i + 1])` | Segments: one flat axis over the entries of all rows |
    | A running sum, product or extreme; `v = c * v + e` for a constant `abs(c) <= 1` | A scan. Floats need 32 bits |
    | Iterations that all read a row that one writes, as in Floyd-Warshall | That iteration first, then an axis |
    | Up to four iterations that update only scalars, or seven that reduce `x[i + k]` | Unrolled |
    | An assertion | One assertion about all iterations |

    These stay scalar: a `while`; a loop with `break`, an early `return`, a print or an op on whole tensors; any other
    recurrence, though loops around it can still become axes; and a whole function that branches between blocks or
    chooses among memrefs. A loop whose bound is not constant needs a subscript such as `x[i]` in each statement, and
    its axis is then as long as `x`. If a remaining loop updates two large buffers from each other, XLA copies them in
    every iteration, which is slow; native code does not.

    On a CPU, the backend keeps a nest where it estimates that array code would clearly be slower: a long running sum, a
    sparse product with a vector, or a short axis inside a long loop. A large nest whose inner length depends on data
    first counts its iterations, and runs as scalar loops if a mask would keep under one element in 16. The pass
    `vectorize-loops` on its own, and the version for `jax.grad`, make no such estimate.

    Args:
        args: As for `run`. They are needed only if the function's type leaves some sizes open.
        entry: The function. By default `main`, or the only public one.
    """
    with uninterrupted():
        from tensorlab.backends.jax.vectorising import report_for

    return report_for(m, args, entry)


def load_ipython_extension(shell: InteractiveShell) -> None:
    """What `%load_ext tensorlab` calls."""
    with uninterrupted():
        from tensorlab import notebook

    notebook.load_ipython_extension(shell)
