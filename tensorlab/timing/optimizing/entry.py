"""`optimize` itself: reads the arguments, runs the search, and sums it up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorlab.backends.running import in_order
from tensorlab.backends.signature import Signature
from tensorlab.checking.inputs import Generator
from tensorlab.checking.options import Options
from tensorlab.checking.progress import showing_progress
from tensorlab.ir import Module, ShapedType
from tensorlab.ir.loading import loading_jax
from tensorlab.rewrite import Pipeline, require_module
from tensorlab.rewrite.provisional import require_ops, sized_for
from tensorlab.timing.benchmarking import Benchmark, described
from tensorlab.timing.optimizing.alternatives import NATIVE, named_in_table, own_alternatives, stages_for
from tensorlab.timing.optimizing.budget import Budget
from tensorlab.timing.optimizing.duels import judged
from tensorlab.timing.optimizing.results import Optimization, gain_of
from tensorlab.timing.profiling import require_graph
from tensorlab.timing.results import Timings

if TYPE_CHECKING:
    from tensorlab.timing.optimizing.entrants import Entrant
    from tensorlab.timing.optimizing.lab import DeviceLab
    from tensorlab.timing.optimizing.search import Search

_OPTIONS = "seconds", "alternatives", "without", "rtol", "atol", "entry", "device"


def optimize(
    m: Module,
    *args: object,
    seconds: float = 100.0,
    alternatives: Pipeline = (),
    without: str | Iterable[str] = (),
    rtol: float | None = None,
    atol: float | None = None,
    entry: str | None = None,
    device: Any = None,
    **named: object,
) -> Optimization:
    """Searches for the pipeline that makes a model fastest, by timing it whole. An interrupt gives the best so far.

    A change is kept only if it wins beyond the noise, and gives the original's results on `args` and on inputs near
    them. The result is a trace with `.module`, `.speedup`, `.choices`, `.attempts` and `.profile`. It prints as the
    pipeline that replays it.

    Your alternatives are tried first, and then the most promising built-in passes, on all layers at once. After a
    profile, passes are added and removed for each kind of layer, and for each group of layers with the same shapes.
    The costliest come first, and those under 5% of the time are left alone.

    Args:
        args, named: As for `run`. By default those that the model was imported with, or else generated ones.
        seconds: The most time for the whole call. The original is always compiled, and XLA is never cut short.
        alternatives: Rules, passes or pipelines of your own. Each item of a list is tried on its own.
        without: The names of built-in alternatives to leave out.
        rtol, atol: The error that is allowed, as for `check`. With either, bf16 and quantised weights are tried too.
        entry: The function. By default `main`, or the only public one.
        device: `"cpu"`, `"gpu"`, `"tpu"` or one of `jax.devices()`.
    """
    require_module(m)
    own, left_out, tolerance = own_alternatives(alternatives), named_in_table(without), Options(rtol=rtol, atol=atol)
    with showing_progress() as progress:
        budget = Budget(seconds, progress)
        with loading_jax():
            from tensorlab.backends.devices import is_cpu
            from tensorlab.timing.optimizing.lab import DeviceLab
            from tensorlab.timing.optimizing.search import Search

        args = in_order(m, args, named, _OPTIONS) if named else args
        require_ops(m := sized_for(m, args) if args else m)
        bench = Benchmark({"model": m}, entry, device, seconds)
        signature = (subject := bench.programs["model"]).signature
        require_graph(signature.function, "tl.optimize", "tl.Schedule and tl.tune speed up loops.")
        leaves = signature.leaves(args) if args else Generator(bench.types, [subject]).first()
        budget.show("Compiling the original")
        lab = DeviceLab(bench, leaves, tolerance.rtol, tolerance.atol, budget)
        left_out |= set() if is_cpu(bench.device) else {NATIVE}
        stages = [*_specialising(signature, lab.args), *stages_for(m, own, left_out, bool(rtol or atol))]
        search = Search(m, stages, lab, budget)
        search.run()
    return _summary(search, lab, described(leaves, "given" if args else "generated"))


def _specialising(signature: Signature, args: Sequence[Any]) -> list[str]:
    """No alternative acts on an op with an open size."""
    pairs = [(type, arg) for type, arg in zip(signature.inputs, args, strict=True) if isinstance(type, ShapedType)]
    shapes = ",".join("x".join(map(str, np.shape(arg))) or "scalar" for _, arg in pairs)
    is_static = all(type.is_static for type, _ in pairs)
    return [] if is_static else [f"specialize-shapes{{shapes={shapes} entry={signature.name}}}"]


def _summary(search: Search[Entrant], lab: DeviceLab, arguments: str) -> Optimization:
    best, module, device = search.best, search.result, lab.original.device_name
    speedup = best.timings and judged(*best.timings).speedup
    return Optimization(
        search.module,
        module,
        () if module is search.module else best.candidate.steps,
        lab.verdict(module, best.runner),
        attempts=tuple(search.attempts),
        ending=search.ending,
        seconds=search.budget.spent,
        timings=Timings(best.timings, device, arguments) if best.timings else None,
        speedup=speedup or gain_of(search.attempts),
        profile=search.profile,
        device=device,
        arguments=arguments,
    )
