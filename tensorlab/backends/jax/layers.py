"""A layer that is marked for native code, as a primitive of JAX's.

It becomes a custom call only when JAX lowers it for a CPU. For any other device, for an export or an import, and under
`grad` and `vmap`, it is the layer as XLA would have had it.

The calls share one team of threads, since waking XLA's takes as long as a small layer does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import jax
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from tensorlab.backends.jax.staging import holding_others
from tensorlab.backends.signature import Signature
from tensorlab.dialects._xla import is_for_import
from tensorlab.ir import Builder, Module, ScheduleError, UnsupportedError
from tensorlab.ir.equality import structural_key
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import symbols_reached
from tensorlab.passes.flattening import flattened
from tensorlab.scheduling import Schedule

if TYPE_CHECKING:
    from tensorlab.backends.native.xla import Native

_layer = Primitive("tensorlab_layer")
_layer.multiple_results = True
_listener: ContextVar[Callable[[], None]] = ContextVar("listener", default=lambda: None)


@contextmanager
def before_compiling(listener: Callable[[], None]) -> Iterator[None]:
    """Calls it before each new layer is compiled. It may raise, to stop a model's compilation."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def call_layer(
    module: Module, name: str, plain: Callable[..., Sequence[Array]], args: Sequence[Array]
) -> Sequence[Array]:
    """`plain` traces the function of that name."""
    traced = jax.make_jaxpr(plain)(*args)
    if traced.effects or any(isinstance(each, jax.core.Tracer) for each in traced.consts):
        return list(jaxpr_as_fun(traced)(*args))
    return list(_layer.bind(*args, plain=traced, code=_Code(module, name)))


class _Code:
    """A function with all that it calls. Equal ones are compiled once, whatever module they are in."""

    def __init__(self, module: Module, name: str) -> None:
        function = module[name].replace(attrs={"sym_name": "layer", "sym_visibility": None})
        called = symbols_reached([function], module.symbols.get)
        self.module = Builder().module().with_ops([function, *called])
        self.key = structural_key(self.module)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Code) and self.key == other.key


@lru_cache(maxsize=1024)
def _compiled(code: _Code) -> Native:
    _listener.get()()
    with uninterrupted():
        from tensorlab.backends.native.xla import Native

    return Native(Signature(Schedule(flattened(code.module, "layer"), entry="layer").auto().module, "layer"))


def _plainly(*args: Array, plain: ClosedJaxpr, code: _Code) -> Sequence[Array]:
    return list(jaxpr_as_fun(plain)(*args))


def _natively(*args: Array, plain: ClosedJaxpr, code: _Code) -> Sequence[Array]:
    try:
        return _compiled(code).forward(args).results
    except (UnsupportedError, ScheduleError):
        return _plainly(*args, plain=plain, code=code)


def _lower_for_cpu(context: mlir.LoweringRuleContext, *args: Any, **params: Any) -> Any:
    is_kept = context.module_context.lowering_parameters.for_export or is_for_import.get()
    return mlir.lower_fun(_plainly if is_kept else _natively)(context, *args, **params)


def _jvp(primals: Sequence[Array], tangents: Sequence[Array], *, plain: ClosedJaxpr, code: _Code) -> Any:
    """Zeros written out would turn an infinite slope into NaN, so only the operands that move are varied."""
    moving = [at for at, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]
    function = holding_others(jaxpr_as_fun(plain), primals, moving)
    return jax.jvp(function, [primals[at] for at in moving], [tangents[at] for at in moving])


def _transposed(cotangents: Sequence[Array], *args: Array, plain: ClosedJaxpr, code: _Code) -> Any:
    """For a layer that is used as a linear map, as by JAX's iterative solvers."""
    linear = [at for at, arg in enumerate(args) if ad.is_undefined_primal(arg)]
    pull = jax.linear_transpose(holding_others(jaxpr_as_fun(plain), args, linear), *(args[at].aval for at in linear))
    pulled = dict(zip(linear, pull([*map(ad.instantiate_zeros, cotangents)]), strict=True))
    return [pulled.get(at) for at in range(len(args))]


def _batched(args: Sequence[Array], axes: Sequence[int | None], *, plain: ClosedJaxpr, code: _Code) -> Any:
    results = jax.vmap(jaxpr_as_fun(plain), tuple(axes))(*args)
    return results, [0] * len(results)


_layer.def_impl(_plainly)
_layer.def_abstract_eval(lambda *args, plain, code: plain.out_avals)
mlir.register_lowering(_layer, mlir.lower_fun(_plainly))
mlir.register_lowering(_layer, _lower_for_cpu, platform="cpu")
ad.primitive_jvps[_layer] = _jvp
ad.primitive_transposes[_layer] = _transposed
batching.primitive_batchers[_layer] = _batched
