"""The dependences of a nest whose statements have labels, to be read and drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import overload

from tensorlab.ir import Displayable, Error, suggestion
from tensorlab.loops import Loop, Nest, walk
from tensorlab.loops.polyhedral import Dependence, Model
from tensorlab.loops.polyhedral.nearest import nearest_dependences
from tensorlab.loops.polyhedral.spaces import TRIP_COUNT, IterationSpace, iteration_space


class DependenceReport(Displayable, Sequence[Dependence]):
    """The dependences of a function, as a sequence that is worked out when it is first used.

    If a nest overwrites the elements between two accesses, their dependence follows from the two that involve that
    nest, and the sequence leaves it out. `carried_by` leaves out none.
    """

    def __init__(self, nest: Nest) -> None:
        self.name, self.body = nest.function.symbol, nest.body
        self.loops = {str(each.label): each for each in walk(nest.body) if isinstance(each, Loop)}
        self._model = Model(nest.body)
        self._model.inside(None)  # Refuses a nest that is too deep, now and not in the display.

    @cached_property
    def _found(self) -> list[Dependence]:
        return list(nearest_dependences(self._model))

    def __len__(self) -> int:
        return len(self._found)

    @overload
    def __getitem__(self, at: int) -> Dependence: ...
    @overload
    def __getitem__(self, at: slice) -> list[Dependence]: ...
    def __getitem__(self, at: int | slice) -> Dependence | list[Dependence]:
        return self._found[at]

    def carried_by(self, loop: str) -> list[Dependence]:
        """The dependences between different iterations of a loop. Only the statements inside it are analysed.

        If all of them are reductions, as `commutes` tells, the iterations may run in any order.
        """
        return list(self._model.carried_by(self._loop(loop)))

    def space(self, *loops: str, trips: int = TRIP_COUNT, sizes: Mapping[str, int] | None = None) -> IterationSpace:
        """The first iterations of one loop, or of two nested ones, with an arrow for each dependence between them.

        Only the statements inside the inner loop count, and loops further out stay in one iteration. Of the arrows
        between two accesses, only those from or to the nearest write are drawn. A loop whose start depends on data is
        shown from 0.

        Args:
            loops: By default, the nest that carries the most dependences.
            trips: How many iterations of each loop to show.
            sizes: Values for integer arguments and symbolic sizes, as in `{"n": 8, "a.shape[0]": 8}`. By default a size
                is `trips + 2`, or more if that shows more iterations. The caption says what was chosen.
        """
        chosen = [self._loop(name) for name in loops] or self._busiest()
        return iteration_space(self.body, chosen, trips, sizes or {})

    def _loop(self, name: str) -> Loop:
        if not isinstance(name, str) or name not in self.loops:
            offer = suggestion(str(name), self.loops) or f" Its loops are: {', '.join(self.loops) or 'none'}."
            raise Error(f"@{self.name} has no loop {name!r}.{offer}")
        return self.loops[name]

    def _busiest(self) -> list[Loop]:
        """A loop and one directly inside it, or a loop that has no other around it or inside it."""
        loops = list(self.loops.values())
        if not loops:
            raise Error(f"@{self.name} has no loop, and so no iteration space.")
        parents = {inner: outer for outer in loops for inner in walk(outer.body) if isinstance(inner, Loop)}
        nests = [[outer, inner] for inner, outer in parents.items()]
        nests += [[loop] for loop in loops if loop not in parents and loop not in parents.values()]

        def weight(nest: list[Loop]) -> tuple[int, int]:
            carriers = [each.carrier for each in self._model.dependences(nest[-1].body, nest[-1].body, nest)]
            return len(set(carriers)), len(carriers)

        return max(nests, key=weight)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "No dependences."
