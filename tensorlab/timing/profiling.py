"""`profile`: cuts a program at the edges of its layers, and times each kind of piece once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorlab import ir
from tensorlab.analysis.liveness import bytes_of
from tensorlab.backends.running import in_order
from tensorlab.backends.signature import Signature
from tensorlab.checking.inputs import Generator
from tensorlab.checking.progress import Progress, showing_progress
from tensorlab.ir import DenseAttr, MemRefType, Module, Op, UnsupportedError, Value
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import ResourceAttr
from tensorlab.ir.scopes import Path, scope_of
from tensorlab.rewrite import apply, require_module
from tensorlab.rewrite.layers import constants_in, inputs_of, outputs_of, program_of, with_constants
from tensorlab.rewrite.provisional import require_ops, sized_for
from tensorlab.timing.benchmarking import Benchmark, described, side_by_side
from tensorlab.timing.profiles import Cost, Profile, Stage

if TYPE_CHECKING:
    from tensorlab.backends.jax.jitted import Jitted
    from tensorlab.timing.runners import ModuleRunner

_FEW_INTEGERS = 64
_HEAVY = frozenset({"contraction", "loop"})


def profile(
    m: Module, *args: object, entry: str | None = None, device: Any = None, seconds: float = 3.0, **named: object
) -> Profile:
    """The time, flops and bytes of each layer of a model, on the `jax` backend: `profile["h.1"].seconds`.

    Each innermost layer is compiled and timed alone, on the values that reach it. Layers that differ only in their
    weights are timed once. A loop or a branch is timed whole, with the layers inside it.

    Args:
        args, named: As for `run`. By default they are generated.
        entry: The function. By default `main`, or the only public one.
        device: `"cpu"`, `"gpu"`, `"tpu"` or one of `jax.devices()`.
        seconds: The most time to spend on samples. Compiling, warming up and one round always happen.
    """
    require_module(m)
    args = in_order(m, args, named, ("entry", "device", "seconds")) if named else args
    require_ops(m := sized_for(m, args) if args else m)
    bench = Benchmark({"model": m}, entry, device, seconds)
    signature = (subject := bench.programs["model"]).signature
    require_graph(signature.function)
    leaves = signature.leaves(args) if args else Generator(bench.types, [subject]).first()
    with showing_progress() as progress:
        progress.report("Compiling the whole program")
        whole = _prepared(bench.backend(signature), leaves, bench.device)
        return profile_of(m, whole, bench.seconds, described(leaves, "given" if args else "generated"), progress)


def profile_of(m: Module, whole: ModuleRunner, seconds: float, arguments: str, progress: Progress) -> Profile:
    """`whole` is ready to run the module."""
    profiler = _Profiler(module := apply(m, "inline"), whole, progress)
    require_graph(function := module[whole.backend.original.name])
    pieces = list(profiler.pieces(function, whole.values))
    timings = side_by_side([*profiler.runners, whole], seconds, progress)
    *least, overall = (min(timing.samples) for timing in timings)  # There may be few samples, and noise only adds.
    stages = tuple(stage._replace(cost=stage.cost._replace(seconds=least[stage.kind])) for stage in pieces)
    return Profile(module, stages, overall, whole.device_name, arguments)


def require_graph(function: Op, caller: str = "tl.profile", advice: str = "tl.benchmark times any program.") -> None:
    values = [*function.body.args, *(value for op in function.inner_ops for value in op.results)]
    if len(function.blocks) > 1 or any(isinstance(value.type, MemRefType) for value in values):
        message = f"{caller} takes a graph of tensors, but @{function.symbol} has memory or branches."
        raise UnsupportedError(f"{message} {advice}", function.location)


def _prepared(backend: Jitted, leaves: Sequence[object], device: Any) -> ModuleRunner:
    with loading_jax():
        from tensorlab.timing.runners import ModuleRunner

    runner = ModuleRunner(f"@{backend.original.name}", backend, leaves, device)
    runner.prepare()
    return runner


class _Kind(NamedTuple):
    number: int
    flops: int


class _Profiler:
    def __init__(self, module: Module, whole: ModuleRunner, progress: Progress) -> None:
        self.module, self.whole, self.progress = module, whole, progress
        self.runners: list[ModuleRunner] = []
        self.kinds: dict[Hashable, _Kind] = {}

    def kind_of(self, program: Module, args: Sequence[Array]) -> _Kind:
        with loading_jax():
            from tensorlab.timing.flops import flops_in

        key = ir.structural_key(program), *(getattr(arg, "shape", None) for arg in args)
        if key not in self.kinds:
            backend = type(self.whole.backend)(Signature(program, program.ops[0].symbol))
            runner = _prepared(backend, args, self.whole.device)
            with runner.running():
                self.kinds[key] = _Kind(len(self.runners), flops_in(runner.function.trace(*runner.args).jaxpr.jaxpr))
            self.runners.append(runner)
        return self.kinds[key]

    def pieces(self, function: Op, args: Sequence[Array]) -> Iterator[Stage]:
        """Runs the function piece by piece. Weights are a piece's arguments, so that like layers share a program."""
        constants = constants_in(function)
        values = {value: data for value, op in constants.items() if (data := _weight(op)) is not None}
        fixed = {value: op for value, op in constants.items() if value not in values}
        values.update(zip(function.body.args, args, strict=True))
        *ops, end = (op for op in function.body.ops if "drop" not in op.decl.traits)
        uses = ir.use_counts([*ops, end])
        cuts = list(_cut([op for op in ops if constants.keys().isdisjoint(op.results)]))
        waiting = Counter(value for _, ops in cuts for value in inputs_of(with_constants(ops, fixed)))
        for done, (path, ops) in enumerate(cuts):
            self.progress.report("Compiling each kind of layer", done / len(cuts))
            outputs, inputs = outputs_of(ops, uses), inputs_of(whole := with_constants(ops, fixed))
            given = [values[value] for value in inputs]
            kind = self.kind_of(program_of(whole, outputs, self.module), given)
            runner = self.runners[kind.number]
            with runner.running():
                results = runner.backend.run(runner.backend.original.convert(given), runner.device).results
            values.update(zip(outputs, results, strict=True))
            moved = sum(_bytes(value, values) for value in (*inputs, *outputs))
            yield Stage(path, _principal(ops), kind.number, Cost(0, kind.flops, moved))
            waiting.subtract(inputs)
            for value in (value for value in inputs if not waiting[value]):
                del values[value]


def _weight(op: Op) -> Array | None:
    """One number, or a few integers, may decide how an op is compiled, and so stay in the program."""
    data = next((attr for _, attr in op.attrs.entries if isinstance(attr, DenseAttr)), None)
    if op.operands or data is None or data.type is not op.result.type:
        return None
    is_setting = data.is_splat or (np.issubdtype(data.type.dtype, np.integer) and data.type.size <= _FEW_INTEGERS)
    return ir.array_of(data) if isinstance(data, ResourceAttr) or not is_setting else None


def _bytes(value: Value, values: Mapping[Value, Array]) -> int:
    return bytes_of(value.type) or int(getattr(values[value], "nbytes", 0))


def _layer_of(op: Op) -> Path:
    """JAX's private helpers, such as `jit(_where)`, are no layers."""
    return tuple(name for name in scope_of(op) if not name.startswith("jit(_"))


def _cut(ops: Sequence[Op]) -> Iterator[tuple[Path, list[Op]]]:
    """Outside any layer, each product or loop starts a piece, with the layout ops that lead up to it."""
    is_unnamed = len(set(filter(None, map(_layer_of, ops)))) <= 1
    for path, run in groupby(ops, _layer_of):
        piece, is_heavy = list[Op](), False
        for op in run:
            if is_heavy and op.decl.traits & _HEAVY and (is_unnamed or not path):
                end = max(
                    at for at, each in enumerate(piece, 1) if each.decl.traits.isdisjoint(("layout", "broadcast"))
                )
                yield path, piece[:end]
                piece = piece[end:]
            piece.append(op)
            is_heavy |= bool(op.decl.traits & _HEAVY)
        yield path, piece


def _principal(ops: Sequence[Op]) -> Op:
    return max(reversed(ops), key=lambda op: (bool(op.decl.traits & _HEAVY), "layout" not in op.decl.traits))
