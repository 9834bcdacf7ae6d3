"""What ONNX itself says of an op: the inputs and attributes that it takes, and the function that defines it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from numbers import Integral, Real
from typing import Any

import onnx
from onnx import checker, helper, numpy_helper, shape_inference
from onnx.defs import OpSchema

from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.onnx.model import FunctionDef, Reader
from tensorlab.ir import Error, UnsupportedError, VerifyError

OLDEST, NEWEST = 11, onnx.defs.onnx_opset_version()
_PLAIN = int, float, str, list
_OPTION = OpSchema.FormalParameterOption
_KINDS: dict[str, Any] = {"INT": Integral, "FLOAT": Real, "STRING": str, "INTS": Sequence, "FLOATS": Sequence}


@cache
def schema_of(op_type: str, opset: int, domain: str = "") -> OpSchema | None:
    """ONNX Runtime's optimiser writes ops that the model's opset does not have yet. They get their first form."""
    versions = (each for each in range(opset, max(opset, NEWEST) + 1) if onnx.defs.has(op_type, each, domain))
    return next((onnx.defs.get_schema(op_type, each, domain) for each in versions), None)


@cache
def defaults_of(schema: OpSchema | None) -> dict[str, Any]:
    attributes = schema.attributes.items() if schema else ()
    return {name: Reader().attribute(each.default_value, name) for name, each in attributes if each.default_value.type}


def has_function(schema: OpSchema | None) -> bool:
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))  # type: ignore[attr-defined]


def check_use(schema: OpSchema, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> None:
    """Before `OLDEST`, an op will do if its inputs are still where they were."""
    later = schema_of(schema.name, max(schema.since_version, OLDEST), schema.domain) if not schema.domain else None
    if later and any(
        a.name.lower() != b.name.lower() for a, b in zip(schema.inputs[1:], later.inputs[1:], strict=False)
    ):
        raise UnsupportedError(f"this form is older than opset {OLDEST}. Convert it with onnx.version_converter.")
    if len(inputs) > schema.max_input:
        raise Error(f"it has {len(inputs)} inputs, but takes {schema.max_input} at most.")
    for at in range(max(len(inputs), schema.min_input)):
        slot = schema.inputs[min(at, len(schema.inputs) - 1)]  # The last may take any number.
        is_given = at < len(inputs) and (inputs[at] is not None or "optional(" in "".join(slot.types))
        is_expected = at < schema.min_input or slot.option == _OPTION.Variadic
        if is_expected and slot.option != _OPTION.Optional and not is_given:
            raise Error(f"it lacks its input {slot.name!r}.")
    if unknown := attributes.keys() - schema.attributes:
        raise Error(f"it has no attribute {min(unknown)!r} in this opset.")
    for name, attribute in schema.attributes.items():
        if attribute.required and name not in attributes:
            raise Error(f"it lacks its attribute {name!r}.")
        kind = attribute.type.name  # type: ignore[attr-defined]
        if name in attributes and not isinstance(attributes[name], _KINDS.get(kind, object)):
            raise Error(f"its attribute {name!r} must be of type {kind}, not {attributes[name]!r:.60}.")
    for name in "strides", "dilations", "kernel_shape":
        if min(attributes.get(name, ()), default=1) < 1:
            raise Error(f"its {name} must be positive, not {attributes[name]}.")


def function_of(
    schema: Any, opset: int, inputs: Sequence[Any], outputs: Sequence[str], attributes: Mapping[str, Any]
) -> FunctionDef:
    """The body may depend on the inputs' types, on which outputs are wanted, and on the attributes."""
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if schema.function_opset_versions:
        return _read(schema.get_function_with_opset_version(version))
    if others := [name for name, value in attributes.items() if not isinstance(value, _PLAIN)]:
        raise UnsupportedError(f"its attribute {others[0]!r} is not supported.")
    node = _node(schema, inputs, outputs, attributes)
    types = [_type_of(each).SerializeToString() for each in inputs]
    try:
        return _read(schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types))
    except (ValueError, RuntimeError, shape_inference.InferenceError) as refusal:
        raise UnsupportedError(f"ONNX cannot spell out this form of it: {refusal}") from None


def require_valid(schema: Any, inputs: Sequence[Any], outputs: Sequence[str], attributes: Mapping[str, Any]) -> None:
    """By ONNX's inference of shapes, which is too slow to ask about every node. It is given no bodies or sequences."""
    are_tensors = all(each is None or isinstance(each, Staged) for each in inputs)
    if not are_tensors or not all(isinstance(value, _PLAIN) for value in attributes.values()):
        return
    node = _node(schema, inputs, outputs, attributes)
    given = {name: each for name, each in zip(node.input, inputs, strict=True) if name}
    types = {name: _type_of(each) for name, each in given.items()}
    data = {name: numpy_helper.from_array(each.held) for name, each in given.items() if each.is_known}
    try:
        shape_inference.infer_node_outputs(schema, node, types, data)
    except (shape_inference.InferenceError, checker.ValidationError) as refusal:
        reason = str(refusal).strip().splitlines()[0].rpartition("Error] ")[2]
        raise VerifyError(f"ONNX does not allow it: {reason}") from None


def _node(schema: Any, inputs: Sequence[Any], outputs: Sequence[str], attributes: Mapping[str, Any]) -> onnx.NodeProto:
    names = ["" if each is None else f"input_{at}" for at, each in enumerate(inputs)]
    node = helper.make_node(schema.name, names, outputs, domain=schema.domain)
    for name, value in attributes.items():
        node.attribute.append(helper.make_attribute(name, value, attr_type=schema.attributes[name].type.value))
    return node


def _type_of(value: Any) -> onnx.TypeProto:
    if not isinstance(value, Staged):
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


@lru_cache(maxsize=256)
def _read(function: bytes) -> FunctionDef:
    proto = onnx.FunctionProto.FromString(function)
    if not proto.node:
        raise UnsupportedError("ONNX cannot spell out this form of it.")
    return Reader().function(proto)
