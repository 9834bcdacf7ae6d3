"""A proof for a pipeline's run. If its two ends are too far apart, it goes step by step, and rewrite by rewrite."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from tensorlab.checking.equivalence import without_trials
from tensorlab.checking.observation import SignatureError
from tensorlab.checking.verdict import Verdict, conditions_of
from tensorlab.ir import Module, VerifyError, counted, verify
from tensorlab.rewrite import Step, Trace
from tensorlab.rewrite.replay import ReplayError

MAX_REWRITES = 300
"""In one step. The program after each is made anew."""

Prover = Callable[[Module, Module], Verdict]


def proof_of_trace(trace: Trace, prove: Prover, prove_briefly: Prover) -> Verdict:
    """Several steps are mostly easier one by one, so their two ends get the solver's full effort only if that fails."""
    has_several = sum(step.after is not step.before for step in trace.steps) > 1
    if whole := (prove_briefly if has_several else prove)(trace.before, trace.module):
        return whole
    links: list[Verdict] = []
    for number, step in enumerate(trace.steps, 1):
        is_all = step.before is trace.before and step.after is trace.module
        for where, link in _links(step, prove, whole if is_all else None):
            if not link:
                if has_several and whole.status == "inconclusive":
                    whole = prove(trace.before, trace.module)
                return whole or _stopped(whole, f"{where}step {number}, '{step.name}'", link)
            links.append(link)
    if whole.status == "differ" or not links:
        return whole
    scope = f"{links[0].reason.removesuffix('.').partition('. ')[0]}, by a chain of {counted(len(links), 'proof')}."
    return replace(links[0], reason=" ".join([scope, *conditions_of(links)]), after=trace.module)


def _links(step: Step, prove: Prover, known: Verdict | None) -> Iterator[tuple[str, Verdict]]:
    """Verdicts that lead from one side of the step to the other, each with words for its place."""
    if step.after is step.before:
        return
    verdict = known if known is not None else _link(step.before, step.after, prove)
    if verdict or not 1 < len(step.rewrites) <= MAX_REWRITES:
        yield "", verdict
        return
    before = step.before
    for count, rewrite in enumerate(step.rewrites, 1):
        try:
            verify(after := step.at(count))
        except VerifyError:  # A later rewrite mends it.
            continue
        except ReplayError:
            yield "", verdict
            return
        yield f"rewrite {count}, by '{rewrite.rule}', of ", _link(before, after, prove)
        before = after


def _link(a: Module, b: Module, prove: Prover) -> Verdict:
    try:
        return prove(a, b)
    except SignatureError as error:
        return without_trials(error, a, b)


def _stopped(whole: Verdict, where: str, link: Verdict) -> Verdict:
    """A later step may undo a fault, so only the whole can differ."""
    if link.status == "differ":
        return replace(whole, reason=f"{whole.reason} The first change that is wrong by itself is {where}.")
    if whole.status == "differ":
        return whole
    return replace(whole, reason=f"the proof stops at {where}: {link.reason}", obstacle=link.obstacle)
