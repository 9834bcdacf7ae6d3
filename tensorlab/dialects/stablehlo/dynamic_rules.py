"""What `canonicalize` and `specialize-shapes` do to the dynamic ops, once their sizes are constants."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects.stablehlo import control, elementwise  # noqa: F401  (They declare the ops in the patterns.)
from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.dialect import kind_of, stablehlo
from tensorlab.dialects.stablehlo.dynamic import STATIC_FORMS, has_result_shapes, static_form_of, static_op
from tensorlab.dialects.stablehlo.sizes import with_inferred_results
from tensorlab.ir import ArrayAttr, Error, Op, TensorType, Type, Value, array_of, compatible, single_number, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.verifier import check_op
from tensorlab.rewrite import Rewriter, rule


def _constants(values: Sequence[Value], builder: Rewriter) -> list[Array] | None:
    attrs = [attr for value in values if (attr := builder.constant_of(value)) is not None]
    return list(map(array_of, attrs)) if len(attrs) == len(values) else None


def _as_types(values: Sequence[Value], types: Sequence[Type], builder: Rewriter) -> list[Value]:
    return [
        value if value.type is type else builder.tensor.cast(value, results=type)
        for value, type in zip(values, types, strict=True)
    ]


@rule("stablehlo.get_dimension_size(x)")
def known_dimension(x: Value, op: Op, builder: Rewriter) -> Value | None:
    size = type_of(x).shape[op["dimension"]]
    return None if size is None else builder.constant(size, op.result.type, stablehlo)


@rule(" | ".join([*STATIC_FORMS, "stablehlo.custom_call"]))
def constant_sizes(op: Op, builder: Rewriter) -> list[Value] | None:
    """An op that must fail is left to do so when it runs."""
    form, declared = static_form_of(op), types_of(op.results)
    if form is None or (sizes := _constants(op.operands[-len(form.sizes) :], builder)) is None:
        return None
    try:
        static = with_inferred_results(static_op(op, form, sizes, builder.symbol))
        check_op(static)
    except Error:
        return None
    if len(static.results) != len(declared) or not all(map(compatible, types_of(static.results), declared)):
        return None
    return _as_types(builder.add(static.replace(location=builder.location)).results, declared, builder)


@rule("stablehlo.real_dynamic_slice(x, start, stablehlo.add(start, sizes), 1)")
def window_of_constant_size(x: Value, start: Value, sizes: Value, op: Op, builder: Rewriter) -> list[Value] | None:
    """This is how JAX writes a `dynamic_slice` whose sizes are symbolic."""
    whole = type_of(x)
    if (known := _constants([sizes], builder)) is None or not whole.is_static or kind_of(start.type) == "?":
        return None
    shape, scalar = known[0].tolist(), type_of(start).with_shape(())
    fits = all(0 <= size <= limit for size, limit in zip(shape, whole.static_shape, strict=True))
    if not fits or not compatible(whole.with_shape(shape), op.result.type):
        return None
    parts = [
        builder.stablehlo.slice(start, start_indices=[n], limit_indices=[n + 1], strides=[1]) for n in range(whole.rank)
    ]
    starts = [builder.stablehlo.reshape(part, results=scalar) for part in parts]
    return _as_types([builder.stablehlo.dynamic_slice(x, starts, slice_sizes=shape)], [op.result.type], builder)


@rule("stablehlo.custom_call")
def assertion_holds(op: Op, builder: Rewriter) -> list[Value] | None:
    is_assertion = op["call_target_name"] == "shape_assertion" and op.operands and not op.results
    return [] if is_assertion and single_number(builder.constant_of(op.operands[0])) else None


@rule("stablehlo.custom_call")
def constant_result_shapes(op: Op, builder: Rewriter) -> list[Value] | None:
    """A call with results of open size ends its operands with their shapes."""
    count, declared = len(op.results), types_of(op.results)
    if not has_result_shapes(op) or (shapes := _constants(op.operands[-count:], builder)) is None:
        return None
    types = [TensorType(tuple(shape.ravel()), type.scalar) for shape, type in zip(shapes, declared, strict=True)]
    if any((shape < 0).any() for shape in shapes) or not all(map(compatible, types, declared)):
        return None
    layouts = op.attrs.get("operand_layouts")
    kept = layouts.items[:-count] if isinstance(layouts, ArrayAttr) else None
    attrs = {"indices_of_shape_operands": None, "operand_layouts": kept}
    call = op.replace(operands=op.operands[:-count], results=map(Value, types), attrs=attrs, location=builder.location)
    return _as_types(builder.add(call).results, declared, builder)


stablehlo.rules += [known_dimension, constant_sizes, window_of_constant_size, assertion_holds, constant_result_shapes]
