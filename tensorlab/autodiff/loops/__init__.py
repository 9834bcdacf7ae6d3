"""The gradient of a loop program. `sweeps` has the method, and `interface` gives it a function's signature."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from types import MappingProxyType

from tensorlab import ir, loops
from tensorlab.autodiff.loops import custom
from tensorlab.autodiff.loops.activity import active_buffers, refuse_lost_scalars
from tensorlab.autodiff.loops.adjoints import Adjoints
from tensorlab.autodiff.loops.interface import Interface
from tensorlab.autodiff.loops.liveness import prune, sink
from tensorlab.autodiff.loops.lowering import lowered
from tensorlab.autodiff.loops.order import History, oriented
from tensorlab.autodiff.loops.preparation import without_nonlinear_reductions
from tensorlab.autodiff.loops.scatters import with_local_sums
from tensorlab.autodiff.loops.sums import with_wide_sums
from tensorlab.autodiff.loops.sweeps import Sweeps
from tensorlab.autodiff.loops.tapes import Tape
from tensorlab.autodiff.loops.unused import maybe_unused
from tensorlab.autodiff.report import METADATA, Row, TapeReport
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.ir import MemRefType, Module, Op
from tensorlab.loops import Body, Buffer, Declare, Nest, declared_in, walk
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
    gradient = _gradient(Interface(read_for(module, name), wrt, updated), tape)
    marks = [{READ_ONLY: ir.UNIT} if isinstance(each, Buffer) else {} for each in gradient.arguments]
    made = loops.write(gradient).replace(attrs={"arg_attrs": marks if any(marks) else None, "res_attrs": None})
    derived = module.with_ops([made if op.symbol == name else op for op in module.ops])
    derived = Module(derived.op, MappingProxyType({METADATA: _report(gradient.body)}))
    ir.verify(derived)
    return apply(derived, "symbol-dce")


def _gradient(interface: Interface, tape: str) -> Nest:
    inputs, seeds = interface.inputs, interface.seeds
    body = sink(interface.body, frozenset(seeds))
    active = active_buffers(body, inputs, seeds).union(inputs)
    refuse_lost_scalars(body, inputs, active)
    body = expand(body, lambda each: () if custom.is_scalar_marker(each) else (each,))
    body, contests = without_nonlinear_reductions(body, active)
    history = History(body)
    adjoints = Adjoints(active, history, seeds, custom.watched(body).union(inputs), maybe_unused(body, seeds, history))
    outer = active - declared_in(body)
    starts = [adjoints.start(each) for each in dict.fromkeys([*inputs, *interface.copies, *seeds]) if each in outer]
    body = sum(starts, tuple(interface.prologue)) + Sweeps(body, adjoints, contests, tape).joint(body)
    gradients = [adjoints.of[each] for each in inputs]
    body = prune(body, returned := frozenset(gradients))[0]
    for output, (seed, *_) in seeds.items():
        if output in active and output not in inputs and output.shape:
            body = _without_copy(body, seed, adjoints.of[output])
    body = with_wide_sums(oriented(body), frozenset(adjoints.of.values()), returned)
    return interface.nest(sink(with_local_sums(body), returned), gradients)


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
