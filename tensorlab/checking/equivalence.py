"""`check`: whether two programs compute the same, as far as trying them can tell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tensorlab.analysis.entries import public_functions
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.observation import IncomparableError, SignatureError
from tensorlab.checking.options import Options, sized_by
from tensorlab.checking.progress import showing_progress
from tensorlab.checking.verdict import Verdict, combined
from tensorlab.ir import Error, Module, UnsupportedError
from tensorlab.rewrite import Trace, require_module


def check(
    a: Module | Trace,
    b: Module | Trace | None = None,
    *,
    entry: str | None = None,
    inputs: Any = None,
    fixed: Any = None,
    backend: str = "reference",
    floats: str = "close",
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
) -> Verdict:
    """Runs both programs on many inputs, and compares their results, the memory they write and what they print.

    The verdict is `"differ"` if `b` is clearly further from the true result than `a` is, or if only `b` fails or has
    undefined behaviour. A data race counts as undefined behaviour, so a schedule with a false `no_deps` differs.
    Agreement is evidence, not proof. Either argument may be a trace or a schedule, whose `.module` is then used. Given
    alone, it is compared with the program that it started from.

    The signatures need not be equal. A tensor can be compared with a memref, a static shape with a dynamic one, and a
    result with an extra memref at the end of the other's arguments. If a `stop_gradient`, `custom_vjp`, `custom_jvp` or
    `tl.custom_grad` was added, dropped or moved, the gradients of a random weighted sum of the results are compared
    too, on ordinary inputs.

    Effort is counted in ops and not in seconds, so a verdict does not depend on the machine's load. A long check shows
    a progress bar. Long loops that are sure to end and cannot race are compiled to native code, which does not report
    poison. In the reference pages, `Verdict.trials` says which inputs are tried, `Verdict.discarded` which of them do
    not count, and `Verdict.tolerance` how floats are compared.

    Args:
        entry: The function to compare. By default `main`, or else every public function.
        inputs: A tuple of arguments, or a list of such tuples, to try in place of generated ones. An argument whose
            type belongs to a dialect needs this or `fixed`.
        fixed: Arguments that keep their values while the others vary, by position or by name: `{0: params}`. A list of
            positions or names keeps the examples that the module was imported with.
        backend: Where `b` runs. On `"jax"` or `"native"`, prints are compared as text. `a` always runs on
            `"reference"`.
        floats: `"close"` allows rounding errors. `"strict"` also tries infinities, NaN and signed zeros, and requires
            `b` to preserve them.
        rtol: The relative error that is allowed, besides `a`'s own. With 0, the results must be equal.
        atol: An absolute error. With this, results are compared as by NumPy's `allclose`.
        seed: Chooses the random inputs. The same seed gives the same ones.
    """
    if b is None:
        if not isinstance(a, Trace):
            raise Error("check takes two programs, or one trace or schedule.")
        a, b = a.before, a
    a, b = (sized_by(inputs, each.module if isinstance(each, Trace) else each) for each in (a, b))
    options = Options(
        entry=entry, inputs=inputs, fixed=fixed, backend=backend, floats=floats, rtol=rtol, atol=atol, seed=seed
    )
    with showing_progress() as progress:
        return verdict_on(a, b, options, lambda options: Experiment(a, b, options, progress=progress).run())


def entries_to_check(a: Module, options: Options) -> Sequence[str | None]:
    """Without an entry, a `main`, or arguments that could suit only one function, all the public ones."""
    require_module(a)
    names = [name for name in public_functions(a) if a[name].regions[0].blocks]
    has_arguments = options.inputs is not None or options.fixed is not None
    return [options.entry] if options.entry or has_arguments or "main" in a.symbols or len(names) < 2 else names


def verdict_on(a: Module, b: Module, options: Options, compare: Callable[[Options], Verdict]) -> Verdict:
    """What `compare` finds for each entry, until one differs. If there is only one, a wrong signature is raised."""
    entries, verdicts = entries_to_check(a, options), list[Verdict]()
    require_module(b)
    for name in entries:
        if len(entries) > 1 and name not in b.symbols:
            return lacking(name, a, b)
        try:
            verdicts.append(compare(replace(options, entry=name)))
        except SignatureError as error:
            if len(entries) == 1 and not isinstance(error, IncomparableError):
                raise
            verdicts.append(replace(without_trials(error, a, b), entry=name))
        if verdicts[-1].status == "differ":
            break
    return combined(verdicts)


def lacking(name: str | None, a: Module, b: Module) -> Verdict:
    return Verdict("differ", f"the second program has no function @{name}.", a, b, entry=name)


def without_trials(error: Error, a: Module, b: Module) -> Verdict:
    return Verdict("inconclusive", error.message, a, b, obstacle=error if isinstance(error, UnsupportedError) else None)
