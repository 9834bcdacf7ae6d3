"""What each loop became, or what kept it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.ir import Displayable, Location
from tensorlab.loops import Body, Loop, While, heading, walk
from tensorlab.loops.polyhedral import Dependence

FORMS = {
    "unrolled": "unrolled",
    "pivot": "split at the iteration that the others read",
    "axis": "an axis",
    "segments": "segments",
    "dot_general": "a dot_general",
    "reduce": "a reduce",
    "scan": "a scan",
    "gather": "with a gather",
    "scatter": "with a scatter",
    "mask": "masked",
    "chunked": "in chunks",
}
"""The words for each, in the order in which they are listed."""


class Outcome(NamedTuple):
    """What became of one loop. If it was split, its parts may have taken several forms."""

    loop: str
    """The loop's heading, as in `for i in range(8)`."""
    depth: int
    """How many loops are around it."""
    location: Location
    """Where it is in the source."""
    forms: tuple[str, ...]
    """The array operations that it became, such as `("dot_general", "mask")`."""
    obstacle: str | None
    """Why the loop, or a part of it, remains a loop. `None` if nothing remains."""

    @property
    def words(self) -> str:
        kept = [f"kept{' in part' if self.forms else ''}: {self.obstacle}"] if self.obstacle else []
        return "; ".join([*filter(None, [", ".join(FORMS[form] for form in self.forms)]), *kept]) or "removed"


@dataclass(frozen=True, repr=False)
class Vectorization(Displayable):
    """What became of each loop of a function. It displays as a table."""

    function: str
    loops: tuple[Outcome, ...]
    """One entry for each loop, in program order, with `.loop`, `.depth`, `.location`, `.forms` and `.obstacle`."""
    is_native: bool = False
    """Whether `run` passes the function to native code. If so, `loops` describes only what `to_jax` runs."""
    why: str = ""
    """Why it does so, or why native code refuses the function."""

    @property
    def remark(self) -> str:
        if self.is_native:
            return f"tl.run hands @{self.function} to native code: {self.why}. Under tl.to_jax, XLA runs it."
        return self.why and f"tl.run cannot hand @{self.function} to native code: {self.why}."

    def __repr__(self) -> str:
        heads = ["  " * each.depth + each.loop for each in self.loops]
        width = max(map(len, heads), default=0)
        lines = [f"{head:{width}}  {each.words}" for head, each in zip(heads, self.loops, strict=True)]
        return "\n".join(filter(None, [*(lines or [f"@{self.function} has no loops."]), self.remark]))


def _key(loop: Loop) -> tuple[Location, str | None]:
    """Loops are copied and split on the way, so one is known by its place in the source and its variable's name."""
    return loop.location, loop.variable.name


class Notes:
    """What planning has decided so far."""

    def __init__(self) -> None:
        self.forms: dict[tuple[Location, str | None], frozenset[str]] = {}
        self.obstacles: dict[tuple[Location, str | None], Dependence | str] = {}
        self.declined_any = False

    def became(self, loop: Loop, *forms: str) -> None:
        known = self.forms_of(loop).union(forms)
        # Segments are an axis with a mask, which goes without saying.
        self.forms[_key(loop)] = known - {"axis", "mask"} if "segments" in known else known

    def forms_of(self, loop: Loop) -> frozenset[str]:
        return self.forms.get(_key(loop), frozenset())

    def kept(self, loop: Loop, why: Dependence | str) -> None:
        self.obstacles.setdefault(_key(loop), why)

    def declined(self, loop: Loop) -> None:
        self.declined_any = True
        for each in walk([loop]):
            if isinstance(each, Loop):
                self.kept(each, "on a CPU, array code would be slower here")

    @property
    def raised_any(self) -> bool:
        return any(forms - {"unrolled"} for forms in self.forms.values())

    def outcomes(self, body: Body, depth: int = 0) -> Iterator[Outcome]:
        for statement in body:
            if isinstance(statement, Loop):
                forms = tuple(form for form in FORMS if form in self.forms_of(statement))
                why = self.obstacles.get(_key(statement))
                reason = why.describe() if isinstance(why, Dependence) else why
                yield Outcome(heading(statement), depth, statement.location, forms, reason)
            elif isinstance(statement, While):
                yield Outcome("while", depth, statement.location, (), "only running it tells its trip count")
            for inner in statement.bodies:
                yield from self.outcomes(inner, depth + isinstance(statement, Loop | While))
