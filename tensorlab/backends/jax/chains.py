"""XLA fuses a chain of cheap operations into one, and compiles that by recursion. A long one overflows its stack."""

from __future__ import annotations

from jax.extend.core import Jaxpr, Literal, jaxprs_in_params

from tensorlab.ir import Op, UnsupportedError

MAX_CHAIN = 12_000

_NOT_FUSED = frozenset({"dot_general", "conv_general_dilated", "while", "scan", "cond", "sort", "fft", "ffi_call"})


def refuse_long_chains(jaxpr: Jaxpr, function: Op) -> None:
    if (length := _longest(jaxpr, {})) > MAX_CHAIN:
        raise UnsupportedError(
            f"@{function.symbol} has a chain of {length:,} operations that each use the one before, and XLA can "
            f'compile {MAX_CHAIN:,}. Write it as a loop, or use backend="reference".',
            function.location,
        )


def _longest(jaxpr: Jaxpr, known: dict[Jaxpr, int]) -> int:
    if jaxpr not in known:
        lengths: dict[object, int] = {}
        longest = 0
        for equation in jaxpr.eqns:
            before = max((lengths.get(x, 0) for x in equation.invars if not isinstance(x, Literal)), default=0)
            own = max((_longest(inner, known) for inner in jaxprs_in_params(equation.params)), default=1)
            length = 0 if equation.primitive.name in _NOT_FUSED else before + own
            lengths.update(dict.fromkeys(equation.outvars, length))
            longest = max(longest, length, own)
        known[jaxpr] = longest
    return known[jaxpr]
