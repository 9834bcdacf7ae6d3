"""`grad`, which chooses among three methods: for `nn` graphs, for StableHLO graphs, and for loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from tensorlab.analysis.entries import find_entry
from tensorlab.backends.signature import Signature
from tensorlab.frontends import from_jax
from tensorlab.ir import Error, FloatType, Module, Op, UnsupportedError, counted
from tensorlab.ir.limits import without_collection
from tensorlab.ir.loading import loading_jax, uninterrupted
from tensorlab.rewrite import require_module
from tensorlab.rewrite.provisional import Change, remembering, require_ops

_TAPES = ("auto", "all", "none")


def grad(m: Module, *, wrt: int | str | Iterable[int | str], entry: str | None = None, tape: str = "auto") -> Module:
    """A module whose entry takes the arguments, then a cotangent for each result, and returns the gradients.

    It changes none of its arguments, and ignores the cotangent of an integer result. A function without results takes a
    cotangent for the final contents of each argument that it writes.

    The gradient of an `nn` graph is an `nn` graph. That of any other graph of tensors is StableHLO, with JAX's
    conventions: equal values share the gradient of a maximum, and an unused value with an infinite derivative gives
    NaN. Each op keeps the line and the layer that it comes from. Ops of `arith` and `math` bring a few ops, such as
    `reduce_precision`, that keep XLA from regrouping them.

    A graph becomes loops if it has `?` sizes (apply `specialize-shapes` to avoid that), arguments or results other than
    tensors of JAX's dtypes, a memref, a loop that is not StableHLO's, an op that may fail such as `arith.divsi`, or one
    that JAX cannot reverse. A graph that uses JAX's derivative rules never becomes loops. To force loops and drop those
    rules, apply `convert-stablehlo-to-affine` first.

    The gradient of loops is loops, with these conventions:

    - A load becomes `+=` into that element's gradient, so a gather becomes a scatter.
    - A loop runs backwards only if its iterations depend on each other through more than sums.
    - The side of a branch, a `select`, a `max` or a `min` that is not taken adds nothing, even if its derivative is
      infinite or NaN. Neither does a skipped or overwritten value whose gradient is zero.
    - In a running `max` or `min`, the first of equal values gets all the gradient. A running product may have zeros.
    - The derivative of `abs` is 1 at zero. That of `floor`, `ceil`, `round` or a conversion to an integer is 0.
    - Gradients of `f16` and `bf16` are summed in `f32`, and a sum of many thousands of terms in `f64`.
    - Calls, sections, `loop.matmul` and `loop.routine` are differentiated as their statements. `loop.sort` has no
      derivative, so differentiate a sort before it is lowered to loops.
    - Marks, prints and a `loop.eval` without a result are left out. An assertion is kept if it guards a statement that
      the gradient runs. `loop.no_deps` on a written array also holds for its gradient.

    Under `jax.grad` of `tl.to_jax`, this function gives the backward pass on `native`, for a custom gradient, and for a
    loop of unknown length. If the program has parallel or vectorised loops, the gradient is scheduled by `auto`.

    Args:
        wrt: The positions of the arguments whose gradients are wanted, and the names of weights, in the order in which
            to return them. A weight's gradient has the shape in which the module holds that weight.
        entry: The function to differentiate. By default `main`, or the only public one.
        tape: Which values of a loop to store for the backward pass: `"all"`, `"none"` or `"auto"`. See `tl.tape`.
    """
    require_module(m)
    require_ops(m)
    wrt = [*wrt] if isinstance(wrt, Iterator) else wrt
    gradient = partial(_gradient, wrt=wrt, entry=entry, tape=tape)
    return remembering(m, gradient(m), Change("grad", gradient, is_ours=True))


def _gradient(m: Module, wrt: object, entry: str | None, tape: str) -> Module:
    with uninterrupted():
        from tensorlab.autodiff import weights
        from tensorlab.passes.flattening import flattened

    function = find_entry(m, entry, "differentiate")
    wanted = _listed(wrt)
    if names := [*dict.fromkeys(each for each in wanted if isinstance(each, str))]:
        name, count = str(function.symbol), len(function["function_type"].inputs)
        if numbers := [each for each in wanted if not isinstance(each, str)]:
            _positions(numbers, function)
        flat = flattened(m, name)
        lifted, ops = weights.as_arguments(flat, flat[name], names)
        numbers = [count + names.index(each) if isinstance(each, str) else each for each in wanted]
        gradient = _gradient(lifted, numbers, name, tape)
        return weights.as_constants(gradient, gradient[name], count, ops)
    positions = _positions(wrt, function)
    if tape not in _TAPES:
        raise Error(f"tape is 'auto', 'all' or 'none', not {tape!r}.")
    return _by_method(m, str(function.symbol), positions, tape)


def _by_method(m: Module, name: str, positions: Sequence[int], tape: str) -> Module:
    with uninterrupted():  # They load several dialects.
        from tensorlab.autodiff import graphs, loops, stablehlo
        from tensorlab.passes.flattening import flattened

    function = m[name]
    with without_collection():
        if graphs.is_graph(m, function):
            return graphs.differentiate(m, function, positions, partial(_by_method, tape=tape))
        if not stablehlo.has_graph_signature(function) or not stablehlo.is_graph(flat := flattened(m, name)):
            return loops.differentiate(m, function, positions, tape)
        try:
            stablehlo.require_static(flat)
            return _through_jax(flat, name, positions)
        except stablehlo.IrreversibleError as refusal:
            try:
                return loops.differentiate(m, function, positions, tape)
            except UnsupportedError:
                raise UnsupportedError(refusal.message, refusal.location) from refusal.__cause__


def _through_jax(module: Module, name: str, wrt: Sequence[int]) -> Module:
    with loading_jax():
        from tensorlab.autodiff.stablehlo import Origins, tidied
        from tensorlab.backends.jax.pullback import traced_pullback

    origins = Origins(module[name])
    return tidied(traced_pullback(Signature(module, name), wrt, origins, from_jax), module[name], wrt, origins)


def _listed(wrt: object) -> tuple[Any, ...]:
    return tuple(wrt) if isinstance(wrt, Iterable) and not isinstance(wrt, str) else (wrt,)


def _positions(wrt: object, function: Op) -> tuple[int, ...]:
    positions = _listed(wrt)
    if not positions or not all(isinstance(at, Integral) and not isinstance(at, bool) for at in positions):
        raise Error(f"wrt gives the numbers of one or more arguments, as in wrt=[0, 2], not {wrt!r}.")
    types = function["function_type"].inputs
    for at in positions:
        if not 0 <= at < len(types):
            taken = f"{counted(len(types), 'argument')}, numbered from 0"
            raise Error(f"wrt has {at}, but @{function.symbol} takes {taken}.", function.location)
        if not isinstance(types[at].scalar, FloatType):
            message = f"argument {at} of @{function.symbol} is {types[at]}, and only floats have gradients."
            raise Error(message, function.location)
    return tuple(map(int, positions))
