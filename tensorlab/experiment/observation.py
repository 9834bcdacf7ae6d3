"""One run of a program on the reference backend, reduced to what another program must reproduce."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from tensorlab.backends.faults import BudgetError, UndefinedError
from tensorlab.backends.reference import Hooks, interpret
from tensorlab.backends.signature import Signature
from tensorlab.ir import Error, Module, Op, RunError, ShapedType, Type, Values, compatible_shapes, counted, listed

Arguments = tuple[Any, ...]
"""One flat value for each of a function's arguments."""

Observer = Callable[[Op, Sequence[Any], Values], object]
Ending = Literal["finished", "undefined", "failed", "unfinished"]

_TENSOR_OP_COST = 30  # An op on tensors takes about as long as this many on scalars, before its elements count.
_ELEMENTS_PER_STEP = 500


@dataclass
class Observation:
    """How a run ended. `outputs` has its results, the memory that it wrote and the values that it printed, by name."""

    ending: Ending
    outputs: dict[str, Any] = field(default_factory=dict)
    error: RunError | None = None
    steps: int = 0


class Subject:
    """One of the two programs of a check."""

    def __init__(self, module: Module, entry: str | None) -> None:
        self.module, self.signature = module, Signature(module, entry)
        self.destinations: list[ShapedType] = []
        """Trailing memref arguments that stand for the other program's results."""
        types = [[value.type for value in op.results if isinstance(value.type, ShapedType)] for op in module.walk()]
        sizes = [sum(type.size for type in each if type.is_static) for each in types if each]
        sizes += [0 for op in module.walk() if op.name.startswith("tile.")]  # Each costs what a small tensor op does.
        self.cost_per_step = 1 + sum(_TENSOR_OP_COST + size / _ELEMENTS_PER_STEP for size in sizes) / len(types)

    @property
    def inputs(self) -> Sequence[Type]:
        inputs: Sequence[Type] = self.signature.inputs
        return inputs[: len(inputs) - len(self.destinations)]

    def observe(self, args: Arguments, budget: float, observer: Observer | None = None) -> Observation:
        printed: list[Values] = []
        hooks = Hooks(budget, observer, lambda text, values: printed.append(tuple(map(np.array, values))))
        space = [np.zeros(type.static_shape, type.dtype) for type in self.destinations]
        try:
            outcome = interpret(self.signature, [*args, *space], hooks)
        except BudgetError as error:
            return Observation("unfinished", error=error, steps=int(budget))
        except RunError as error:
            return Observation("undefined" if isinstance(error, UndefinedError) else "failed", error=error)
        results = [*outcome.results, *(outcome.written.get(len(args) + at, each) for at, each in enumerate(space))]
        outputs = {name: leaf for at, each in enumerate(results) for name, leaf in _leaves(f"result {at}", each)}
        outputs.update((f"argument {at}", outcome.written[at]) for at in sorted(outcome.written) if at < len(args))
        outputs.update(pair for at, values in enumerate(printed) for pair in _leaves(f"print {at}", values))
        return Observation("finished", outputs, steps=outcome.steps)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple | list) and any(isinstance(item, tuple | list | np.ndarray) for item in value):
        for at, item in enumerate(value):
            yield from _leaves(f"{name}[{at}]" if len(value) > 1 else name, item)
    else:
        yield name, value


def common_inputs(a: Subject, b: Subject) -> list[Type]:
    """Argument types that suit both. A tensor may stand against a memref, and a result against a final memref."""
    for plain, passing in (a, b), (b, a):
        extra = passing.signature.inputs[len(plain.signature.inputs) :]
        buffers = [type for type in extra if isinstance(type, ShapedType) and type.is_static]
        if len(buffers) == len(extra) == len(plain.signature.results) - len(passing.signature.results):
            passing.destinations = buffers
    if len(a.inputs) != len(b.inputs):
        raise Error(f"the first program takes {counted(len(a.inputs), 'argument')}, and the second {len(b.inputs)}.")
    return [_meet(first, second, a, b) for first, second in zip(a.inputs, b.inputs, strict=True)]


def _meet(first: Type, second: Type, a: Subject, b: Subject) -> Type:
    dims = [type.dims if isinstance(type, ShapedType) else () for type in (first, second)]
    if first.scalar is not second.scalar or not compatible_shapes(*dims):
        raise Error(f"no arguments suit both programs: they take {listed(a.inputs)} and {listed(b.inputs)}.")
    if not isinstance(first, ShapedType) or dims[1] is None:
        return first
    if dims[0] is None:
        return first.with_shape(dims[1])
    return first.with_shape(y if x is None else x for x, y in zip(dims[0], dims[1], strict=True))
