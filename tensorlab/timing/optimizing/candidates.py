"""A plan says where each alternative is to act. A candidate is the pipeline that follows from it, and its result."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tensorlab.ir import Module
from tensorlab.passes.stablehlo.sites import site_of
from tensorlab.rewrite import Pipeline, Step, Trace, trace
from tensorlab.timing.optimizing.alternatives import NATIVE, Alternative, Stage


class Change(NamedTuple):
    alternative: Alternative
    where: str = ""
    """A site, a kind of layer, or nothing for the whole model."""
    is_on: bool = True

    def __str__(self) -> str:
        return f"{'' if self.is_on else 'no '}{self.alternative.name}{self.where and ' at '}{self.where}"


Move = tuple[Change, ...]
"""Changes that are tried together."""


def kind_in(where: str) -> str:
    return where.partition(":")[0]


def _widening(where: str) -> tuple[str, str, str]:
    return where, kind_in(where), ""


@dataclass(frozen=True)
class Plan:
    """What is said of a site overrules what is said of its kind. So a plan still holds when sites change shape."""

    switches: Mapping[tuple[Alternative, str], bool] = field(default_factory=dict)

    def has(self, alternative: Alternative, where: str = "") -> bool:
        keys = ((alternative, each) for each in _widening(where))
        return next((self.switches[key] for key in keys if key in self.switches), False)

    def changed(self, changes: Iterable[Change]) -> Plan:
        switches = dict(self.switches)
        for alternative, where, is_on in changes:
            switches = {k: x for k, x in switches.items() if k[0] is not alternative or where not in _widening(k[1])}
            switches[alternative, where] = is_on
        return Plan(switches)

    def at(self, alternative: Alternative, module: Module) -> str | None:
        """The shortest value of its option `at`, or `None` if it is to act nowhere."""
        if not alternative.kinds:
            return "" if self.has(alternative) else None
        if not any(is_on and other is alternative for (other, _), is_on in self.switches.items()):
            return None
        sites = [site for site in _sites_in(module) if kind_in(site) in alternative.kinds]
        chosen = [site for site in sites if self.has(alternative, site)]
        partial = {kind_in(site) for site in sites if site not in chosen}
        names = dict.fromkeys(site if kind_in(site) in partial else kind_in(site) for site in chosen)
        return None if not chosen else ",".join(names) if partial else ""


@dataclass(frozen=True, eq=False)
class Candidate:
    plan: Plan
    module: Module
    acting: Mapping[Alternative, frozenset[str]]
    """The alternatives that changed the program. Those that take `at` have the sites that they replaced."""
    reaching: Mapping[Alternative, Module]
    """The program that each alternative was given, or would have been."""
    traces: Mapping[tuple[Module, Stage, str], Trace]
    """Of each stage that ran, in order. Another candidate need not run it again on the same program."""

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for each in self.traces.values() for step in each.steps if step.after is not step.before)

    @property
    def key(self) -> Hashable:
        """Equal for candidates with the same result."""
        return frozenset(self.acting.items())

    def acts(self, alternative: Alternative, where: str) -> bool:
        sites = self.acting.get(alternative)
        return sites is not None and (not where or any(where in _widening(site) for site in sites))


class Recipe:
    """Makes the candidates for one module."""

    def __init__(self, module: Module, stages: Sequence[Stage]) -> None:
        self.module, self.stages = module, stages
        self.alternatives = [*dict.fromkeys(stage for stage in stages if isinstance(stage, Alternative))]

    def built(self, plan: Plan, like: Candidate | None = None) -> Candidate:
        acting: dict[Alternative, frozenset[str]] = {}
        reaching: dict[Alternative, Module] = {}
        traces: dict[tuple[Module, Stage, str], Trace] = {}
        module = self.module

        def run(stage: Stage, at: str, pipeline: Pipeline) -> Trace:
            key = module, stage, at
            traces[key] = (like and like.traces.get(key)) or trace(module, pipeline)
            return traces[key]

        for stage in self.stages:
            if isinstance(stage, str):
                module = run(stage, "", stage).module
            elif not (stage.own and stage in acting):
                reaching[stage], at = module, plan.at(stage, module)
                if at is not None and (done := run(stage, at, stage.pipeline(at))).module is not module:
                    module, acting[stage] = done.module, _replaced_sites(done) if stage.kinds else frozenset()
        return Candidate(plan, module, acting, reaching, traces)

    def after(self, old: Candidate, move: Move) -> Candidate:
        new = self.built(old.plan.changed(self._completed(move)), old)
        native = next((each for each in new.acting if each.name == NATIVE), None)
        if native and any(change.is_on and change.alternative.suits_xla for change in move):
            made = {*_sites_in(new.reaching[native])} - {*_sites_in(old.reaching[native])}
            return self.built(new.plan.changed(Change(native, site, False) for site in made), new)
        return new

    def _completed(self, move: Move) -> Iterator[Change]:
        """With what each change needs, and without the earlier alternatives that would take its sites first."""
        for change in move:
            if change.is_on:
                alternative, position = change.alternative, self.alternatives.index(change.alternative)
                yield from (Change(each) for each in self.alternatives if each.name in alternative.needs)
                rivals = (each for each in self.alternatives[:position] if set(each.kinds) & set(alternative.kinds))
                yield from (Change(each, change.where, False) for each in rivals)
            yield change


def _sites_in(module: Module) -> list[str]:
    return [*dict.fromkeys(filter(None, map(site_of, module.walk())))]


def _replaced_sites(done: Trace) -> frozenset[str]:
    removed = (op for step in done.steps for rewrite in step.rewrites for op in rewrite.removed)
    return frozenset(filter(None, map(site_of, removed)))
