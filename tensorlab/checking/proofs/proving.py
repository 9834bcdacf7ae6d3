"""`prove`: a verdict that holds for every input, or an input on which two programs differ."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tensorlab.checking.equivalence import entries_to_check, lacking
from tensorlab.checking.observation import IncomparableError, SignatureError
from tensorlab.checking.options import Options
from tensorlab.checking.proofs.traces import proof_of_trace
from tensorlab.checking.verdict import Verdict, combined
from tensorlab.ir import Error, Module
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import Trace, require_module


def prove(
    a: Module | Trace, b: Module | Trace | None = None, *, entry: str | None = None, floats: str = "close"
) -> Verdict:
    """Proves that `b` gives what `a` gives, on every input on which `a` runs without an error.

    The verdict's status is `"proved"`, `"differ"` with inputs that show it on `reference`, or `"inconclusive"`. Its
    reason says what a proof covers, or what stopped it. A trace or a schedule stands for its `.module`, and on its own
    is compared with the program that it started from: if need be, step by step and rewrite by rewrite.

    Args:
        entry: The function to compare. By default `main`, or else every public function.
        floats: `"close"` takes floats for real numbers. `"strict"` wants the same IEEE floats, bit for bit.
    """
    with uninterrupted():
        from tensorlab.checking.proofs.proof import proof_of

    if b is None:
        if not isinstance(a, Trace):
            raise Error("prove takes two programs, or one trace or schedule.")
        return proof_of_trace(a, partial(prove, entry=entry, floats=floats))
    a, b = (each.module if isinstance(each, Trace) else each for each in (a, b))
    options, verdicts = Options(entry=entry, floats=floats), []
    require_module(b)
    for name in (entries := entries_to_check(a, options)):
        if len(entries) > 1 and name not in b.symbols:
            return lacking(name, a, b)
        try:
            verdicts.append(proof_of(a, b, replace(options, entry=name)))
        except SignatureError as error:
            if len(entries) == 1 and not isinstance(error, IncomparableError):
                raise
            verdicts.append(Verdict("inconclusive", error.message, a, b, entry=name, obstacle=error))
        if verdicts[-1].status == "differ":
            break
    return combined(verdicts)
