"""`prove`: a verdict that holds for every input, or an input on which two programs differ."""

from __future__ import annotations

from functools import partial

from tensorlab.checking.equivalence import verdict_on
from tensorlab.checking.options import Options
from tensorlab.checking.proofs.traces import proof_of_trace
from tensorlab.checking.proofs.work import on_one_budget
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import Trace


def prove(
    a: Module | Trace, b: Module | Trace | None = None, *, entry: str | None = None, floats: str = "close"
) -> Verdict:
    """Proves that `b` gives what `a` gives, on every input on which `a` runs without an error.

    That covers results, memory and prints. The verdict's status is `"proved"`, `"differ"` with inputs that show it on
    `reference`, or `"inconclusive"`. Its reason says what a proof covers, or what stopped it. Integers, poison and
    undefined behaviour are exact. An op of your own needs only its `run` or its JAX rule. The whole call has one
    limit of work, of which the solver gets at most a minute, and an interrupt stops it.

    Either argument may be a trace or a schedule, whose `.module` is then used. Given alone, it is compared with the
    program that it started from: if need be, step by step and rewrite by rewrite.

    Large programs are split at the values that both compute, and each part that differs is proved with one formula for
    all the elements of a tensor. Their loops, calls and effects must be the same, and may then have any length. Only
    such a proof covers dynamic shapes. Where a value inside may be infinite, as after a division by what may be zero,
    it proves only regroupings and small changes of the ops that use that value.

    - Where a size or a loop's length depends on an argument, each value is a case of its own. So a bound of type `i8`
      can be proved, and an `index` cannot.
    - A function without a body is treated as any function without effects, and a counterexample gives it a body. If it
      takes a memref or returns nothing, the proof is inconclusive.
    - Mutable globals, `memref.view` and complex arithmetic make it inconclusive, as does an identity of `exp` and `log`
      with more than four selections in it, such as a chain of `logaddexp`.
    - Memref arguments are assumed not to overlap, and custom gradients are not compared.

    Args:
        entry: The function to compare. By default `main`, or else every public function.
        floats: With `"close"`, floats are real numbers. The proof holds up to rounding and overflow, for finite inputs
            and for each result that is finite in `a`, but a cast to a narrower float still counts as a change. With
            `"strict"`, they are IEEE floats and must have the same bits, except that all NaNs count as one. Nothing is
            then known of `exp` and the like, except that equal arguments give equal results.
    """
    with uninterrupted():
        from tensorlab.checking.proofs.proof import proof_of

    options = Options(entry=entry, floats=floats)

    def proved(a: Module, b: Module, is_brief: bool = False) -> Verdict:
        return verdict_on(a, b, options, partial(proof_of, a, b, is_brief=is_brief))

    if b is None:
        if not isinstance(a, Trace):
            raise Error("prove takes two programs, or one trace or schedule.")
        with on_one_budget():
            return proof_of_trace(a, proved, partial(proved, is_brief=True))
    a, b = (each.module if isinstance(each, Trace) else each for each in (a, b))
    with on_one_budget():
        return proved(a, b)
