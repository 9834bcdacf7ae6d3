"""What a check or a proof found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from tensorlab.checking.divergence import Parting
from tensorlab.checking.trials import Trial
from tensorlab.ir import Displayable, Error, Module, UnsupportedError, counted
from tensorlab.ir.machine import Array

Status = Literal["agree", "proved", "differ", "inconclusive"]


class NoProofError(UnsupportedError):
    """The obstacle of a proof that is inconclusive."""


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Displayable):
    """The answer of a check or a proof. It is true only if the programs agree, or are proved to.

    In a notebook it shows the counterexample, both results, and the first op at which the programs differ. If that is a
    constant, such as a weight, it compares the two constants.

    For two models it also draws the layers of the first, each with the relative error of its output: the norm of the
    difference over the norm of the first model's values. `graph()` gives that picture. Values are paired as `tl.diff`
    pairs them, and also by the names of their layers, so a model can be compared with itself in another precision. A
    layer with no counterpart has no number. Both programs run again when the verdict is first displayed, in about the
    memory of one run.
    """

    status: Status
    """`"agree"`, `"proved"`, `"differ"` or `"inconclusive"`.

    A check is inconclusive if an op cannot run, or the second program does not finish. It is also inconclusive if too
    many trials do not count, for the reasons under `discarded`. That is so if most were discarded and fewer than 20 are
    left, or if more were discarded with different results than agreed.
    """
    reason: str
    """A sentence that explains the status."""
    before: Module
    """The first program."""
    after: Module
    """The second program."""
    floats: str = "close"
    backend: str = "reference"
    """These two are as `check` was given them."""
    entry: str | None = None
    """The function that was compared, or `None` if several were and all agree."""
    trials: int = 0
    """How many trials agreed. A trial runs both programs on one set of arguments.

    Unless `inputs` are given, every possible input is tried if there are few. Otherwise even the largest program gets a
    trial of each of these kinds:

    - ordinary values: the examples that it was imported with and values near them, or else random ones;
    - values 64 times as large, with weights 16 times as large, which make a naive softmax overflow;
    - tiny values, if the results are floats;
    - a NaN or an infinity, if the first program tests for one other than inside `logsumexp`, `argmax` or `sort`;
    - dynamic sizes just past the programs' largest constants.

    As far as the effort allows, more random values follow, then the extremes of each type, and the programs' constants
    with their neighbours. For a small program on integers, a solver then looks for an input that no trial hit.

    Indices into a table come from all over it, and labels from all the classes of a `one_hot`. An example made of zeros
    and ones is treated as a mask: some elements are flipped, but no row is emptied. Dynamic sizes suit the first
    program's `linalg` ops, so that the operands of a product fit and a convolution's input holds its windows. Sizes
    that need not be equal also get different values. A memref with dynamic strides is always contiguous.
    """
    error: float = 0
    """The largest relative error in the trials that agreed, or in the counterexample."""
    tolerance: float = 0
    """The relative error that was allowed in the element that has `error`.

    The second program must get right three quarters of the digits that the first does, or have at most four times its
    error. On extreme inputs, such as 1000 in every element, a third of the digits is enough. An element in which the
    first program gives NaN is not compared.

    The first program's error is measured against a run in 64 bits. It may be exact by luck, and an `f64` program has no
    wider run. So it also runs with noise in the last digits of each op's operands, and whatever that changes counts as
    its error too.
    """
    discarded: Mapping[str, int] = field(default_factory=dict)
    """How many trials did not count, for each reason.

    A trial says nothing if the first program has undefined behaviour, fails an assertion, does not finish or gives only
    NaN. Nor does a difference count where the first program overflows or has no correct digit. An infinity or a NaN
    that only the second program gives always counts.
    """
    inputs: tuple[Any, ...] | None = None
    """The simplest counterexample that was found, as `tl.run` takes it."""
    named_inputs: Mapping[str, Array] = field(default_factory=dict)
    trial: Trial | None = None
    """The one that differs. If the check is inconclusive, perhaps one in which a program stopped."""
    obstacle: Error | None = None
    """Why a program cannot be run, if that is what makes the check inconclusive."""
    find_parting: Callable[[], Parting | None] | None = None

    @cached_property
    def parting(self) -> Parting | None:
        """The first op at which the programs part. Finding it runs both again, so that waits until it is asked for."""
        return self.find_parting() if self.find_parting else None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the parting, and not the prepared programs that find it."""
        return {**vars(self), "parting": self.parting, "find_parting": None}

    def __bool__(self) -> bool:
        return self.status in ("agree", "proved")

    def __repr__(self) -> str:
        return f"<Verdict {self.status}: {f'{self.reason} {self.figures}'.strip()}>"

    @property
    def figures(self) -> str:
        """A sentence on the error and the tolerance, where floats were compared."""
        if not self.tolerance:
            return ""
        error = f"{self.error:.1e}" if self.error else "0"
        return f"The largest relative error is {error}, and the tolerance {self.tolerance:.1e}."


def conditions_of(proofs: Sequence[Verdict]) -> list[str]:
    """Each sentence of their reasons but the first, once."""
    return [*dict.fromkeys(f"{x}." for each in proofs for x in each.reason.removesuffix(".").split(". ")[1:])]


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Of several functions: the worst."""
    if len(verdicts) == 1:
        return verdicts[0]
    if failed := sorted((each for each in verdicts if not each), key=lambda each: each.status != "differ"):
        return replace(failed[0], reason=f"in @{failed[0].entry}, " * bool(failed[0].entry) + failed[0].reason)
    if verdicts[0].status == "proved":
        scope = (
            f"all {len(verdicts)} public functions agree, for all arguments on which the first program does not fail."
        )
        return replace(verdicts[0], reason=" ".join([scope, *conditions_of(verdicts)]), entry=None)
    worst, trials = max(verdicts, key=lambda each: (each.error, each.tolerance)), sum(each.trials for each in verdicts)
    reason = f"all {len(verdicts)} public functions agree, in {counted(trials, 'trial')}."
    discarded = sum((Counter(each.discarded) for each in verdicts), Counter[str]())
    return replace(worst, reason=reason, trials=trials, discarded=dict(discarded.most_common()), entry=None)
