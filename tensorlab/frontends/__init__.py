"""Programs in: from JAX, from Python, from Toy and from files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.frontends.networks.extras import require_extra
from tensorlab.frontends.python.markers import custom_grad, section
from tensorlab.frontends.toy import from_toy
from tensorlab.ir import Module
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import apply

PYTHON_PIPELINE = (
    "remove-break-continue,convert-to-ssa,canonicalize,narrow-math,simplify-bounds{ranges=false},raise-to-affine"
)


def from_jax(fn: Callable[..., Any], *args: object, platform: str = "cpu") -> Module:
    """The StableHLO program of a JAX function, for arguments like these examples or `ShapeDtypeStruct`s.

    The entry takes one argument for each leaf. The module remembers the pytrees, the examples and the derivative rules.

    Args:
        platform: What JAX lowers for: `"cpu"`, `"gpu"` (the same as `"cuda"`), `"rocm"` or `"tpu"`. The CPU's program
            runs on every device and backend. Another's may call that platform's libraries, which cannot run here.
    """
    with uninterrupted():
        from tensorlab.frontends.jax.importing import import_function  # Loads JAX.

    return import_function(fn, args, platform)


def from_torch(model: Any, /, *args: object, **kwargs: object) -> Module:
    """The `nn` graph of a PyTorch model, with StableHLO for the ops that `nn` lacks. It holds the weights by name.

    The entry takes the arguments that hold tensors, in the order given here. The others, such as `use_cache=False`,
    are fixed. Results keep their tuples and dicts. A model's weights are copied, so training it changes nothing here.

    Args:
        model: A `torch.nn.Module` after `.eval()`, a function on tensors, or an `ExportedProgram`.
        args: What the model is called with. Tensors and arrays are examples, which give shapes and dtypes.
    """
    require_extra("torch")
    with uninterrupted():
        from tensorlab.frontends.torch.importing import import_model  # Loads JAX and PyTorch.

    return import_model(model, args, kwargs)


def from_onnx(model: Any, /, *examples: object, **named: object) -> Module:
    """The `nn` graph of an ONNX model, with StableHLO for the ops that `nn` lacks. It holds the weights by name.

    The entry takes the model's inputs in order, or in one dict by name. It gives the one output, or a tuple of them.
    Open dimensions that get no size here get provisional ones. A call with other sizes then imports the model again,
    and repeats the pipelines that were applied since.

    Args:
        model: A path, an `onnx.ModelProto` or its bytes, or what `torch.onnx.export` returns.
        examples: Arrays or `ShapeDtypeStruct`s for the first inputs, which give their open dimensions.
        named: Sizes of open dimensions, as in `batch_size=1`, and examples by the names of inputs.
    """
    require_extra("onnx")
    with uninterrupted():
        from tensorlab.frontends.onnx.importing import import_model  # Loads JAX and ONNX.

    return import_model(model, examples, named)


def record(fn: Callable[..., Any], *args: object) -> Module:
    """The `nn` graph of a function, which is called on tensors with an operator or a method for each op.

    Arguments are example arrays or types such as `"tensor<4xf32>"`, alone or in lists and dicts. The entry takes one
    argument for each leaf. Arrays that the function captures become `nn.init` ops.
    """
    with uninterrupted():
        from tensorlab.frontends.recording import record_function  # Loads JAX.

    return record_function(fn, args)


def from_python(fn: Callable[..., Any], *args: object, ssa: bool = True) -> Module:
    """The program of a plain Python function that loops over NumPy arrays, for arguments like these examples.

    Args:
        args: Numbers and arrays, or their types as text. In `"memref<?x4xf32>"` the first size is symbolic.
        ssa: If false, gives the program before any pass: with its variables in memory, and its `break`s.
    """
    with uninterrupted():
        from tensorlab.frontends.python.entry import read_function  # Loads several dialects.

    module = read_function(fn, args)
    return apply(module, PYTHON_PIPELINE) if ssa else module
