"""The gradient of a loop program, in reverse mode.

In the order in which they act:

- `lowering` and `preparation` bring the function into a few forms of statement, and `signature` gives the gradient its
  arguments and results.
- `activity` finds the buffers that need a gradient, and `adjoints` gives each a buffer to hold it.
- `sweeps` writes the forward and the backward pass. `pullback` is the chain rule for one store, `tapes` keep what the
  forward pass overwrites, and `custom` puts in the user's own gradients.
- The clean-ups of `loops` drop what was saved or recomputed in vain. `order` then reverses the loops whose order
  matters, and `sums` and `scatters` make long sums accurate and fast.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from types import MappingProxyType

from tensorlab import ir, loops
from tensorlab.autodiff.loops import custom
from tensorlab.autodiff.loops.activity import active_buffers
from tensorlab.autodiff.loops.adjoints import Adjoints
from tensorlab.autodiff.loops.lowering import lowered
from tensorlab.autodiff.loops.order import History, oriented
from tensorlab.autodiff.loops.preparation import with_own_locals, without_nonlinear_reductions
from tensorlab.autodiff.loops.scatters import with_local_sums
from tensorlab.autodiff.loops.signature import Signature
from tensorlab.autodiff.loops.sums import with_wide_sums
from tensorlab.autodiff.loops.sweeps import Sweeps
from tensorlab.autodiff.loops.tapes import Tape
from tensorlab.autodiff.loops.unused import maybe_unused
from tensorlab.autodiff.report import METADATA, Row, TapeReport
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.ir import MemRefType, Module, Op
from tensorlab.loops import Body, Buffer, Declare, Nest, declared_in, verified, walk
from tensorlab.loops.cleanup import sliced
from tensorlab.loops.memrefs import with_whole_results
from tensorlab.loops.pairs import as_pairs
from tensorlab.loops.rewriting import Copier, expand
from tensorlab.loops.specialising import read_for
from tensorlab.rewrite import apply


def differentiate(
    module: Module, function: Op, wrt: Sequence[int], tape: str, updated: Sequence[int] | None = None
) -> Module:
    """`updated` numbers the arguments whose final contents get a cotangent, after the results.

    By default those are the ones that a function without results writes.
    """
    module = lowered(module, name := str(function.symbol))
    gradient = _gradient(Signature(as_pairs(with_whole_results(read_for(module, name))), wrt, updated), tape)
    marks = [{READ_ONLY: ir.UNIT} if isinstance(each, Buffer) else {} for each in gradient.arguments]
    made = loops.write(gradient).replace(attrs={"arg_attrs": marks if any(marks) else None, "res_attrs": None})
    derived = module.with_function(made)
    derived = Module(derived.op, MappingProxyType({METADATA: _report(gradient.body)}))
    ir.verify(derived)
    return apply(derived, "symbol-dce")


def _gradient(signature: Signature, tape: str) -> Nest:
    inputs, seeds = signature.inputs, signature.seeds
    active = active_buffers(signature.body, inputs, seeds)
    body, extrema = without_nonlinear_reductions(custom.without_scalar_markers(signature.body), active)
    history = History(verified(body))
    adjoints = Adjoints(active, history, seeds, custom.watched(body).union(inputs), maybe_unused(body, seeds, history))

    outer = active - declared_in(body)
    starts = [adjoints.start(each) for each in dict.fromkeys([*inputs, *signature.copies, *seeds]) if each in outer]
    body = sum(starts, tuple(signature.prologue)) + Sweeps(body, adjoints, extrema, tape).joint(body)

    gradients = [adjoints.of[each] for each in inputs]
    body = verified(sliced(body, returned := frozenset(gradients))[0])
    for output, (seed, *_) in seeds.items():
        if output in active and output not in inputs and output.shape:
            body = _without_copy(body, seed, adjoints.of[output])
    body = with_wide_sums(verified(oriented(body)), frozenset(adjoints.of.values()), returned)
    return with_own_locals(signature.nest(with_local_sums(body), gradients))


def _without_copy(body: Body, cotangent: Buffer, adjoint: Buffer) -> Body:
    """An adjoint that never changes can be the caller's cotangent itself."""
    writers = [each for each in body if adjoint in each.writes]
    if len(writers) != 1 or cotangent not in writers[0].reads:
        return body
    rest = [x for x in body if x is not writers[0] and not (isinstance(x, Declare) and x.buffer is adjoint)]
    return Copier(buffers={adjoint: cotangent}).body(rest)


def _report(body: Body) -> TapeReport:
    def row(tape: Tape) -> Row:
        type: MemRefType = tape.type
        size = prod(type.static_shape) * type.dtype.itemsize if type.is_static else None
        return Row(str(tape).removeprefix("tape_"), f"{tape.element}{list(tape.shape)}", size)

    buffers = [each.buffer for each in walk(body) if isinstance(each, Declare)]
    return TapeReport(tuple(row(each) for each in buffers if isinstance(each, Tape) and each.shape))
