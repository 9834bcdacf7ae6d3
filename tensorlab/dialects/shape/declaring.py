"""The form that most of the dialect's ops share, so that each is declared by decorating what it computes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tensorlab.dialects.shape.dialect import ANY_SHAPE, ANY_SIZE, gives_errors, infer_shape, infer_size, shape
from tensorlab.dialects.shape.values import Computation, plain
from tensorlab.ir import Machine, Op, Type, TypeConstraint
from tensorlab.ir.machine import Array

Slots = Mapping[str, Type | TypeConstraint]
Compute = Callable[..., Array]
"""`compute(computation, *operands)` gives an op's results, and need not think about operands that are errors."""

ONE_SHAPE: Slots = {"shape": ANY_SHAPE}
SHAPES: Slots = {"shapes*": ANY_SHAPE}


def typed(operands: Slots, results: Slots) -> str:
    """The syntax `%a, %b : type, type -> type`, without the result's type if only one is possible."""
    names = [name.rstrip("*") for name in operands]
    values, types = (" `,` ".join(form.format(name) for name in names) for form in ("${}", "type(${})"))
    arrows = [f" `->` type(${name})" for name, allowed in results.items() if not isinstance(allowed, Type)]
    return f"{values} attr-dict `:` {types}{''.join(arrows)}"


def declare(
    name: str, operands: Slots, results: Slots, traits: str = "may_trap", **settings: Any
) -> Callable[[Compute], Compute]:
    """Declares the op that a function computes and its docstring describes. `settings` are those of `Dialect.op`.

    Unless they say otherwise, the op has the `typed` syntax, and a shape or a size that it gives is in the plain
    spelling if all its operands are.
    """
    result = next(iter(results.values()))
    infer = infer_shape if result is ANY_SHAPE else infer_size if result is ANY_SIZE else None
    settings = {"syntax": typed(operands, results), "infer": infer, "safe": gives_errors, **settings}

    def decorate(compute: Compute) -> Compute:
        def run(machine: Machine, op: Op, *values: Array) -> Array:
            computation = Computation(machine, op, values)
            given = compute(computation, *map(plain, values))
            if op.decl.has_one_result:
                return computation.result(given, op.result.type)
            return [computation.result(each, result.type) for each, result in zip(given, op.results, strict=True)]

        shape.op(name, compute.__doc__ or "", operands=operands, results=results, traits=traits, run=run, **settings)
        return compute

    return decorate
