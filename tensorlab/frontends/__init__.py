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
    """The StableHLO program of a JAX function, traced on these example arguments.

    `@main` takes one argument for each leaf of the examples, used or not, in the order of `jax.tree.leaves`. Each is
    named after its path, as in `%Dense_0_kernel`. A typed random key becomes its `ui32` data. 64-bit examples stay
    64-bit only if JAX's x64 mode is on during the import. Arrays that the function captures are copied into constants;
    above 500 kB in all, they become weights, named after the function's variables.

    `op.location` is the nearest line of your own code, and `op.location.scope` is JAX's name stack. An op inside one of
    JAX's helper functions, such as `@_where`, gets the line of the call when it is inlined.

    Passes keep what the text cannot hold: `module.metadata["pytrees"]`, the nesting of the arguments and results;
    `module.metadata["examples"]`, the array given for each argument, or `None` for a shape; and derivative rules
    written in Python (see the op `stablehlo.composite`). A module parsed from text has none of these, and takes and
    returns flat leaves. Pickling keeps the pytrees and drops the examples. It keeps the rules if `fn` can be pickled,
    since the copy traces `fn` again. `jax.checkpoint` is not kept: gradients are the same, but may need more memory.

    With symbolic sizes from `jax.export.symbolic_shape`, the module reads the sizes from its arguments, and raises
    `RunError` if they disagree. The verifier checks what it can without them, and the rest is checked when an op runs.
    Such an import loses your own derivative rules and those of `linalg.solve`. The text of a `jax.export` parses to the
    same kind of program.

    An exception in `fn` is raised as it is. `UnsupportedError` is raised for an op that tensorlab lacks, a function
    that JAX cannot lower for the platform, ordered effects, and a captured tracer or `Ref`. Callbacks become
    `stablehlo.custom_call` ops that cannot run.

    Args:
        args: Arrays, numbers or `jax.ShapeDtypeStruct`s, in any pytrees.
        platform: What JAX lowers for: `"cpu"`, `"gpu"` (the same as `"cuda"`), `"rocm"` or `"tpu"`. You need not have
            the device. The CPU's program runs on every device and backend. Choose another to see what an accelerator is
            given, or to use what a CPU lacks, such as TF32. Random numbers then need no `while` loop, but linear
            algebra calls that platform's libraries, which tensorlab cannot run.
    """
    with uninterrupted():
        from tensorlab.frontends.jax.importing import import_function  # Loads JAX.

    return import_function(fn, args, platform)


def from_torch(model: Any, /, *args: object, **kwargs: object) -> Module:
    """The `nn` graph of a PyTorch model, with StableHLO for the ops that `nn` lacks. Needs the package `torch`.

    The module takes the arguments that hold tensors, in order or by name, at the examples' shapes. The others, such as
    `use_cache=False`, are fixed. Results keep their tuples and dicts. The cache of a Hugging Face model becomes a tuple
    of keys and values for each layer.

    The weights are copied under their names, so training the model later does not change the module. The weight of a
    linear layer, and so its gradient, is [in, out]: the transpose of PyTorch's.

    The model must pass `torch.export`. Training mode, random ops, buffers that the model updates and shapes that depend
    on values are refused. One `UnsupportedError` lists every op that cannot be imported, with its layers.

    Args:
        model: A `torch.nn.Module` after `.eval()`, a function on tensors, or an `ExportedProgram`.
        args: What the model is called with. Tensors and arrays are examples, which give shapes and dtypes.
    """
    require_extra("torch")
    with uninterrupted():
        from tensorlab.frontends.torch.importing import import_model  # Loads JAX and PyTorch.

    return import_model(model, args, kwargs)


def from_onnx(model: Any, /, *examples: object, **named: object) -> Module:
    """The `nn` graph of an ONNX model, with StableHLO for the ops that `nn` lacks. Needs the package `onnx`.

    The module takes the model's inputs in order, or in one dict by name, and returns the one output or a tuple of them.
    The weights keep their names.

    A dimension that the file leaves open, and that gets no size here, gets a provisional one. A call with another size
    then imports the model again, with the same weights, and repeats the passes and `tl.grad` that were applied since.
    `tl.save` refuses such a module, and `extract` keeps the provisional sizes. On the command line, give sizes with
    `--sizes batch=2`.

    Opsets from 11 on are read, with quantised ops and the common ops of `com.microsoft`. External data must lie in the
    model's folder. Strings, random ops and shapes that depend on values are refused. One `UnsupportedError` lists every
    op that cannot be imported, with its layers.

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
    """The `nn` graph of a function, found by calling it on placeholder tensors that record what is done with them.

    Each `nn` op is a method of a placeholder, which becomes its first operand: `x.conv(w, bias, stride=2)`.

    - Further tensors are the other operands, and `None` skips an optional one. An array becomes an `nn.init` op with
      that data; `float64` is narrowed to the tensor's float type.
    - Numbers, lists and strings fill the attributes in their declared order: `x.sum(1)`, `x.clamp(0, 6)`.
    - An op without operands takes the tensor's shape and dtype by default: `x.full(0)`.
    - Softmax and the norms return their first result, or with `all_results=True` their statistics too.
    - `name="e"` names the result. An op named like a Python keyword takes an underscore: `mask.not_()`.

    The operators `+ - * / % ** @ & | ^ ~ << >>`, comparisons, `abs`, `x.mT` and NumPy's basic indexing also work. Only
    the operators add leading dimensions to an operand of lower rank. Dtypes are never promoted: a number must suit the
    tensor's dtype, and `/` on integers truncates. Each op's location is the Python line that made it.

    Args:
        args: Example arrays, or types such as `"tensor<4xf32>"`, alone or in lists and dicts. `@main` takes one
            argument for each leaf, and `run` and `to_jax` keep the nesting.
    """
    with uninterrupted():
        from tensorlab.frontends.recording import record_function  # Loads JAX.

    return record_function(fn, args)


def from_python(fn: Callable[..., Any], *args: object, ssa: bool = True) -> Module:
    """Translates a Python function on NumPy arrays to a module, for arguments like these examples.

    Annotations are ignored, and a parameter without an example takes its default. As in NumPy 2, an argument that is a
    Python number is weakly typed: times a `float32` array, it gives `float32`. Captured numbers, tuples and arrays
    become constants. A returned tuple becomes several results, and a returned view is a copy. The function may use:

    - assignment, unpacking, `+=` and its like, `if`, `for` and `while` with `else`, `break`, `continue`, `return`,
      `assert`, `raise`, `del` of a name, and `with np.errstate`;
    - loops over `range`, arrays, `.flat`, `np.ndindex` and `np.ndenumerate`, and over `enumerate`, `zip` and `reversed`
      of those. A loop over a tuple is unrolled, unless it has a `break` or a `continue`;
    - every operator, conditional expressions, `in` a tuple, `is None`, and helpers, inner functions and lambdas;
    - comprehensions inside `sum`, `min`, `max`, `any` or `all`, and short lists of constant length;
    - `abs`, `round`, `int`, `float`, `bool`, `len`, `divmod`, `pow`, and most of `math` and `cmath` (not
      `cmath.isclose`);
    - `None`, `...`, masks, arrays of integers and slices as subscripts. A slice's step must be constant or positive;
    - the NumPy functions in the reference, with keywords and `out=`; `.T`, `.flat`, `.real`, `.imag`, `np.mgrid` and
      `np.ogrid`; and a ufunc's `outer`, `reduce`, `reduceat`, `accumulate`, `at`, `dtype=` and `where=`.

    `argsort` is stable, and `partition` sorts fully. A few functions, such as `cov` and `convolve`, refuse symbolic
    sizes, and others, such as `ptp`, raise `RunError` if a symbolic size is 0.

    Every backend raises `RunError` for a bad subscript, an unassigned variable, a number that does not fit its dtype,
    an integer to a negative power, a `math` function outside its domain, a power of Python's floats that is complex, a
    singular matrix, or one without a Cholesky factor. So does dividing Python's numbers by zero, whereas NumPy's
    integers give 0 and its floats an infinity or NaN.

    A number whose type depends on the path, such as `row[i] if i else 250`, has its own type's arithmetic on each path,
    and is returned in a type that holds them all. The exception is a Python number that a loop replaces by an `int64`,
    a `float32`, a `float64` or a complex number, or a result of `math` that is a NumPy float on another path: it has
    that dtype throughout, unless it is a constant that does not fit. An array whose dtype depends on the path has the
    promoted dtype. If one of the dtypes is a narrow integer, a use that could reveal this is refused.

    Swapping arrays, as in `old, new = new, old`, copies their contents if that cannot change a result. Otherwise, as
    when they are arguments, the code that follows is generated once for each way in which they may be arranged.

    A comment on or above a `for` line is a hint. `#! label: L` gives the loop a label, `#! unroll` marks it, and
    `#! no_deps: t` promises that its iterations do not depend on each other through the array `t`.

    Args:
        args: For each parameter, an array or anything with a `shape` and a `dtype`, which gives a `memref` that is
            marked `tensorlab.readonly` if it is never written; a number, which gives a run-time scalar (Python's give
            `i1`, `i64`, `f64` and `complex<f64>`); or a type as text, such as `"memref<?x4xf32>"`.
        ssa: If false, no pass is applied. Each variable is then a `memref.alloca`, a subscript that may be negative
            goes through `loop.wrap`, and early exits are ops of `flow`.
    """
    with uninterrupted():
        from tensorlab.frontends.python.entry import read_function  # Loads several dialects.

    module = read_function(fn, args)
    return apply(module, PYTHON_PIPELINE) if ssa else module
