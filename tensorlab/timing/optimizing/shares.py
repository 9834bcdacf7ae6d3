"""The part of a model's time that goes to each site and to each kind of layer."""

from __future__ import annotations

from collections import Counter, defaultdict

from tensorlab.checking.accuracy import length_of_sums
from tensorlab.checking.arrays import static_size
from tensorlab.ir import Module, Op
from tensorlab.ir.scopes import Path, scope_of
from tensorlab.passes.stablehlo.sites import site_of
from tensorlab.timing.optimizing.candidates import kind_in
from tensorlab.timing.profiles import Profile


def _work(op: Op) -> float:
    sizes = [static_size(value.type) for value in op.operands]
    return max(length_of_sums(op, sizes) * static_size(op.results[0].type), *sizes, 1)


def shares_of(module: Module, profile: Profile | None) -> dict[str, float]:
    """The profile may be of a later version of the program, since rewrites keep an op in its layer.

    A layer's time is divided among its sites by their work. Without a profile, the whole model is one layer.
    """
    seconds: dict[Path, float] = {(): 1.0} if profile is None else defaultdict(float)
    for stage in () if profile is None else profile.stages:
        seconds[stage.path] += stage.cost.seconds
    work: dict[Path, Counter[str]] = defaultdict(Counter)
    for op in module.walk():
        if site := site_of(op):
            path = scope_of(op)
            layer = next((path[:end] for end in range(len(path), 0, -1) if path[:end] in seconds), ())
            work[layer][site] += round(_work(op))
    shares: dict[str, float] = defaultdict(float)
    total = sum(seconds.values())
    for layer, sites in work.items():
        for site, own in sites.items():
            for name in site, kind_in(site):
                shares[name] += seconds.get(layer, 0) / total * own / sites.total()
    return dict(shares)
