"""What a profile holds: the cost of each stretch of a program, and so of each layer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from tensorlab.analysis.lifetimes import amount
from tensorlab.ir import Displayable, Error, Module, Op
from tensorlab.ir.scopes import Path, Selection, scope_of, shared_path
from tensorlab.timing.results import duration

Measure = Literal["seconds", "flops", "bytes"]
_PRINTED = 10


class UnknownLayerError(Error, KeyError):
    """A `KeyError` too, as a mapping's must be."""


class Cost(NamedTuple):
    """What a layer costs, as a sum over the innermost layers in it."""

    seconds: float = 0.0
    """Their times, each compiled alone on the `jax` backend."""
    flops: int = 0
    """Two for a multiply-add, and one per element of other arithmetic. A loop of unknown length counts once."""
    bytes: int = 0
    """The size of their weights, inputs and results."""

    def __repr__(self) -> str:
        return f"<Cost: {', '.join(SPELLINGS[name](number) for name, number in self._asdict().items())}>"


def _flops(count: float) -> str:
    return amount(count).removesuffix("B") + "flop"


SPELLINGS = {"seconds": lambda seconds: duration(seconds) if seconds else "0 s", "flops": _flops, "bytes": amount}


class Stage(NamedTuple):
    """Ops in a row that are directly in one layer, and were timed together."""

    path: Path
    op: Op
    """The one that stands for them."""
    kind: int
    """Equal for stages that differ only in their weights."""
    cost: Cost


def total_of(stages: Iterable[Stage]) -> Cost:
    return Cost(*map(sum, zip(*(stage.cost for stage in stages), strict=True)))


def require_measure(by: object) -> None:
    if by not in Cost._fields:
        raise Error(f"by is 'seconds', 'flops' or 'bytes', not {by!r}.")


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Displayable, Mapping[str, Cost]):
    """The `Cost` of each layer, with the layers inside it. A name that means several layers gives their sum.

    `.graph(by="seconds", expand=...)` writes the costs on the program's diagram.
    """

    module: Module
    """The program that was timed, with its calls inlined."""
    stages: tuple[Stage, ...]
    seconds: float
    """The time of the whole program. It differs from the layers' sum, since XLA fuses across their edges."""
    device: str
    arguments: str

    @property
    def total(self) -> Cost:
        """The sum over all layers, and the ops outside them."""
        return total_of(self.stages)

    def costliest(self, count: int = 1, by: Measure = "seconds") -> list[str]:
        """The names of the `count` layers whose own ops cost the most, not counting the layers inside them.

        `by` is `"seconds"`, `"flops"` or `"bytes"`.
        """
        require_measure(by)
        costs = {name: getattr(total_of(stages), by) for name, stages in self.own_stages.items() if name}
        return sorted(costs, key=lambda name: -costs[name])[:count]

    @cached_property
    def depth(self) -> int:
        """How many parts of each path say nothing, as JAX's `jit(f)` does."""
        shared = shared_path([stage.path for stage in self.stages if stage.path])
        return int(bool(shared) and shared[0].startswith("jit("))

    def name_of(self, path: Path) -> str:
        return ".".join(path[self.depth :])

    @cached_property
    def own_stages(self) -> dict[str, list[Stage]]:
        found: dict[str, list[Stage]] = {}
        for stage in self.stages:
            found.setdefault(self.name_of(stage.path), []).append(stage)
        return found

    @cached_property
    def _layers(self) -> dict[str, list[Stage]]:
        found: dict[str, list[Stage]] = {}
        for stage in self.stages:
            for end in range(self.depth, len(stage.path)):
                found.setdefault(self.name_of(stage.path[: end + 1]), []).append(stage)
        return found

    def __getitem__(self, name: str) -> Cost:
        if isinstance(name, str) and name in self._layers:
            return total_of(self._layers[name])
        selection = Selection(name, (stage.path for stage in self.stages))
        if not selection.layers and Selection(name, map(scope_of, self.module.walk())).layers:
            reason = "it is inside a loop, a branch or another op that is timed whole, or it has only constants."
            raise UnknownLayerError(f"{name!r} has no cost of its own: {reason}")
        selection.required(UnknownLayerError)
        return total_of(stage for stage in self.stages if selection.holds(stage.path))

    def __iter__(self) -> Iterator[str]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __repr__(self) -> str:
        lines = [f"The whole program: {duration(self.seconds)}. Its layers, each alone: {self.total}"]
        return "\n".join(lines + [f"{name}: {total_of(self.own_stages[name])}" for name in self.costliest(_PRINTED)])
