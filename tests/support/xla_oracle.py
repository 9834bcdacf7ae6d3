"""jaxlib as an oracle for StableHLO: its MLIR reads our text, and XLA runs it."""

import re

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend, get_compile_options
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

import tensorlab as tl
from support import BACKENDS, assert_round_trips, observe
from tensorlab.ir import TensorType, type_of_dtype

TOLERANCES = {"bfloat16": 2e-2, "float16": 4e-3, "float64": 1e-10, "complex128": 1e-10}


def floats(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def type_of(array):
    return TensorType(np.shape(array), type_of_dtype(array.dtype))


def program(body, **arrays):
    """The text of a `main` that takes the arrays by name, and returns each value whose name starts with `r`.

    In the body, `T(x)` is the type of the array `x`, and `f32` or `i1` alone is a scalar tensor.
    """
    body = re.sub(r"T\((\w+)\)", lambda match: str(type_of(arrays[match[1]])), body)
    body = re.sub(r"(?<=[ (])(?<!= )(?<!\d : )(f32|f64|i32|ui32|i1)\b", r"tensor<\1>", body)
    head = f"func.func @main({', '.join(f'%{name}: {type_of(array)}' for name, array in arrays.items())})"
    names, types = [], []
    for op in tl.parse(f"{head} {{\n{body}\nreturn }}")["main"].body.ops:
        for number, value in enumerate(op.results):
            if value.name.startswith("r"):
                names.append(f"%{value.name}#{number}")
                types.append(str(value.type))
    return f"{head} -> ({', '.join(types)}) {{\n{body}\nreturn {', '.join(names)} : {', '.join(types)}\n}}"


def as_jaxlib_reads(text):
    """In generic form, less the attributes that only state a default."""
    with make_ir_context():
        generic = ir.Module.parse(text).operation.get_asm(print_generic_op_form=True)
    return re.sub(r"(indices_are_sorted|unique_indices|is_stable) = false|[, ]|<{}>", "", generic)


def run_on_xla(text, *args):
    with jax.enable_x64(True):
        backend = get_backend("cpu")
        executable = backend.compile_and_load(text, backend.devices()[:1], get_compile_options(1, 1))
        return [np.asarray(result) for result in executable.execute([jax.device_put(arg) for arg in args])]


def assert_equal_arrays(got, want, label=""):
    """Zeros must have the same sign, too."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want, label)
        return
    tolerance, wide = TOLERANCES.get(want.dtype.name, 1e-5), complex if want.dtype.kind == "c" else float
    got, want = got.astype(wide), want.astype(wide)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=label)
    zeros = (got == 0) & (want == 0)
    np.testing.assert_array_equal(np.signbit(got.real[zeros]), np.signbit(want.real[zeros]), label)


def assert_gives(module, args, wanted, backends=BACKENDS):
    returned = module["main"].body.terminator.operands
    for backend in backends:
        results = observe(module, *args, backend=backend)[: len(returned)]
        for value, got, want in zip(returned, results, wanted, strict=True):
            assert_equal_arrays(got, want, f"%{value.name} on {backend}")


def parsed_as_jaxlib_does(text):
    """The module, both of whose printed forms are the same to jaxlib as the text is."""
    module = tl.parse(text)
    assert_round_trips(module)
    assert as_jaxlib_reads(str(module)) == as_jaxlib_reads(module.text(generic=True)) == as_jaxlib_reads(text)
    return module


def assert_matches_xla(body, **arrays):
    """Both backends compute what XLA does."""
    text = program(body, **arrays)
    module = parsed_as_jaxlib_does(text)
    assert_gives(module, arrays.values(), run_on_xla(text, *arrays.values()))
    return module


def lowered(function, *args):
    return jax.jit(function, keep_unused=True).lower(*args).as_text()


def assert_lowering_matches(function, *args):
    """JAX's own text for the function, once optimised, computes through JAX what XLA does."""
    text = lowered(function, *args)
    optimised = tl.apply(parsed_as_jaxlib_does(text), "inline,canonicalize,cse")
    assert_gives(optimised, args, run_on_xla(text, *args), ["jax"])
    return optimised


def assert_same_gradients(function, module, *args):
    def gradients(f):
        def loss(*xs):
            results = [r.ravel() for r in jax.tree.leaves(f(*xs)) if r.dtype == np.float32]
            return sum(r @ floats(r.size, seed=n) for n, r in enumerate(results))

        return jax.jit(jax.grad(loss, [n for n, arg in enumerate(args) if arg.dtype == np.float32]))(*args)

    for got, want in zip(gradients(tl.to_jax(module)), gradients(function), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def assert_rejected(line, message, **arrays):
    """The error explains the op on this line, and points at it."""
    with pytest.raises((tl.VerifyError, tl.ParseError), match=re.escape(message)) as caught:
        program(line, **arrays)
    assert caught.value.location.line == 2
