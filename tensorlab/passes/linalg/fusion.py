"""The `linalg-fuse-elementwise-ops` pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.building import generic
from tensorlab.dialects.linalg.rules import dim_of_result
from tensorlab.dialects.linalg.structure import LOOP_NAMES, STRUCTURE, Structure, loops_in, structure_of
from tensorlab.ir import DenseAttr, FloatType, Module, Op, TensorType, Value
from tensorlab.ir.affine import AffineExpr, Dim
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.constraints import SIGNLESS
from tensorlab.passes.linalg.bodies import is_permutation, iteration, subscript, used_arguments, whole_outputs
from tensorlab.passes.linalg.producers import Producers
from tensorlab.passes.linalg.slices import SLICE, slice_of_producer
from tensorlab.rewrite import Log, OpRule, Rewriter, Rule, rewrite_greedily

Operand = tuple[Value, AffineMap]


def fuse_elementwise_ops(module: Module, log: Log) -> Module:
    """Computes the elements of a tensor inside the structured ops that read them, so that it needs no memory.

    An op that only moves elements or counts, such as a transpose or a broadcast, joins all its users. Any other
    element-wise op joins its only user, if that reads each element once and no memory is written in between. So
    nothing is computed twice. A slice of such an op's result becomes the op on slices of its inputs.
    """
    return rewrite_greedily(module, fusion_rules(module), log)


def fusion_rules(module: Module) -> list[Rule]:
    producers = Producers(module)
    return [
        dim_of_result,  # A question about a result's shape would keep its op alive.
        OpRule("forget-overwritten-output", STRUCTURE.__contains__, _forget_outputs),
        OpRule("fuse-producers", STRUCTURE.__contains__, partial(_fuse, producers)),
        OpRule("compute-only-the-slice", lambda decl: decl.name == SLICE, partial(slice_of_producer, producers)),
    ]


def _output_for(value: Value, builder: Rewriter) -> Value:
    made = builder.definition(value)
    return structure.outputs[made.results.index(value)] if made and (structure := structure_of(made)) else value


def _forget_outputs(op: Op, builder: Rewriter) -> Op | None:
    """An output that is there only for its shape would keep the op that gave it alive."""
    structure = structure_of(op)
    assert structure
    older = [_output_for(output, builder) for output in structure.outputs]
    if older == list(structure.outputs):
        return None
    rows = zip(older, structure.outputs, whole_outputs(structure.body, structure.maps, len(older)), strict=True)
    outputs = tuple(old if is_whole else output for old, output, is_whole in rows)
    return None if outputs == structure.outputs else op.replace(operands=structure.inputs + outputs)


# Which producers to fuse.


@lru_cache(maxsize=1024)
def _composed(producer: tuple[AffineMap, ...], map: AffineMap) -> tuple[AffineMap, ...]:
    """The producer's indexing maps, in terms of the loops of a consumer that reads its result through `map`."""
    loops = _loops(producer, map)
    return tuple(AffineMap(map.dims, 0, tuple(expr.substitute(loops) for expr in each.results)) for each in producer)


def _loops(producer: tuple[AffineMap, ...], map: AffineMap) -> list[AffineExpr]:
    by_loop = dict(zip(producer[-1].results, map.results, strict=True))
    return [by_loop[Dim(at)] for at in range(len(by_loop))]


def _producer(operand: Operand, readings: int, producers: Producers, builder: Rewriter) -> Structure | None:
    """The op to fuse for an input that the consumer takes this many times, if there is one."""
    value, map = operand
    if not (producer := producers.of(value, builder, readings if is_permutation(map) else None)):
        return None
    # A convolution reads each element for many outputs, so it is cheaper to pad once than to test each time.
    if any(op.regions for op in producer.body.ops) and _is_reused_window(map):
        return None
    # A subscript that is just a loop's variable says that the axis is as long as the loop, which two others may not.
    for before, after in zip(producer.maps, _composed(producer.maps, map), strict=True):
        pairs = zip(before.results, after.results, strict=True)
        if any(isinstance(new, Dim) and not isinstance(old, Dim) for old, new in pairs):
            return None
    return producer


def _is_reused_window(map: AffineMap) -> bool:
    loops = [loops_in(expr) for expr in map.results]
    return any(len(each) > 1 for each in loops) and len(set().union(*loops)) < map.dims


def _is_splat(value: Value, builder: Rewriter) -> bool:
    """One that `arith.constant` can give as a scalar."""
    constant, element = builder.constant_of(value), value.type.scalar
    is_number = isinstance(element, FloatType) or SIGNLESS.accepts(element)
    return isinstance(constant, DenseAttr) and (constant.is_splat or constant.data.size == 1) and is_number


# Fusing them.


def _bare(maps: Iterable[AffineMap]) -> set[Dim]:
    return {expr for map in maps for expr in map.results if isinstance(expr, Dim)}


def _fuse(movable: Producers, op: Op, builder: Rewriter) -> Sequence[Value] | None:
    consumer = structure_of(op)
    assert consumer
    operands = list(zip(consumer.inputs, consumer.maps, strict=False))
    read = [each for each, is_used in zip(operands, used_arguments(consumer.body), strict=False) if is_used]
    read = [each for each in read if isinstance(each[0].type, TensorType)]
    producers = {each: found for each in read if (found := _producer(each, read.count(each), movable, builder))}
    splats = {each for each in read if _is_splat(each[0], builder)}
    if not (producers or splats):
        return None

    sources = {each: list(zip(p.inputs, _composed(p.maps, each[1]), strict=False)) for each, p in producers.items()}
    inputs = [source for each in operands if each not in splats for source in sources.get(each, [each])]
    output_maps = consumer.maps[len(operands) :]
    for value, map in dict.fromkeys(each for each in operands if each in producers or each in splats):
        # The tensor's shape may be all that gives a loop its length, or that another operand's must equal.
        known = _bare([*output_maps, *(each for _, each in inputs)])
        if not shaped(value).is_static:
            known = _bare(each for _, each in sources[value, map])
        if not known.issuperset(_bare([map])):
            inputs.append((_output_for(value, builder), map))
    inputs = list(dict.fromkeys(inputs))

    def body(*elements: Value) -> list[Value]:
        given, position = dict(zip(inputs, elements, strict=False)), cache(lambda at: builder.linalg.index(dim=at))

        @cache
        def element(operand: Operand) -> Value:
            value, map = operand
            if operand in splats:
                constant = builder.constant_of(value)
                assert isinstance(constant, DenseAttr)
                return builder.constant(constant.data.flat[0], value.type.scalar)
            if not (producer := producers.get(operand)):
                return given[operand]
            loops = _loops(producer.maps, map)
            return iteration(
                builder,
                producer.body,
                lambda at: given[sources[operand][at]],
                lambda at: subscript(builder, loops[at], position),
            )[0]

        def argument(at: int) -> Value:
            return element(operands[at]) if at < len(operands) else elements[at - len(consumer.maps)]

        return iteration(builder, consumer.body, argument, position)

    maps = [*(map for _, map in inputs), *output_maps]
    names = op[LOOP_NAMES] if LOOP_NAMES in op.attrs else ()
    return generic(builder, [value for value, _ in inputs], consumer.outputs, maps, consumer.iterators, body, names)
