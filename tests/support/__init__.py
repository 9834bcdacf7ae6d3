"""What many tests share: running programs side by side, the public corpus, and `mlir-opt` as an oracle."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl

BACKENDS = ("reference", "jax")


def op_names(module):
    """The ops in program order, without the functions and returns around them."""
    return [op.name for op in module.walk() if op.name not in ("func.func", "func.return")]


def assert_text(module, expected):
    """The module is this text, apart from names."""
    assert tl.structural_equal(module, tl.parse(expected)), f"got:\n{module}"


def assert_round_trips(module):
    for text in str(module), module.text(generic=True), module.text(locations=True):
        assert tl.structural_equal(tl.parse(text), module), text


def observe(module, *args, **options):
    """The results of a run, then its arguments, since memrefs are updated in place."""
    copies = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    results = tl.run(module, *copies, **options)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    return [np.asarray(value) for value in (*results, *copies)]


def assert_same_results(before, after, *args, backends=("reference",), rtol=1e-5, **options):
    """`after`, on each of the backends, computes what `before` does on the reference backend."""
    wanted = observe(before, *args, backend="reference", **options)
    for backend in backends:
        for got, want in zip(observe(after, *args, backend=backend, **options), wanted, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if want.dtype.kind in "biu":
                np.testing.assert_array_equal(got, want)
            else:
                np.testing.assert_allclose(got.astype(complex), want.astype(complex), rtol=rtol, atol=rtol / 10)


def assert_pass(pipeline, before, after, *args, **options):
    """The pipeline turns one text into the other, and the two compute the same on these arguments."""
    module = tl.parse(before)
    result = tl.apply(module, pipeline)
    assert_text(result, after)
    assert_same_results(module, result, *args, **options)


def corpus(folder):
    """A folder of the public test files. Skips the test without them."""
    if not os.environ.get("TENSORLAB_CORPUS"):
        pytest.skip("TENSORLAB_CORPUS does not name the folder of public test files")
    return Path(os.environ["TENSORLAB_CORPUS"], folder)


def mlir_tool(name):
    """The path of one of MLIR 22's tools. Skips the test without it."""
    return shutil.which(f"{name}-22") or shutil.which(name) or pytest.skip(f"{name} 22 is not installed")


def mlir_opt(text, *flags):
    """What `mlir-opt` prints for the text, in generic form."""
    command = [mlir_tool("mlir-opt"), "--allow-unregistered-dialect", "--mlir-print-op-generic", *flags]
    done = subprocess.run([*command, "--mlir-print-local-scope"], input=text, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stderr}\n{text}"
    return done.stdout


def mlir_runner(text):
    """What `mlir-runner` prints for the program's `main`, which works on scalars, vectors and memrefs."""
    runner = Path(mlir_tool("mlir-runner")).resolve()
    schedule = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.apply_patterns to %functions {
          transform.apply_patterns.vector.lower_scan
          transform.apply_patterns.vector.transfer_permutation_patterns
        } : !transform.any_op
        transform.yield
      }
    }"""
    passes = """lower-affine lower-vector-multi-reduction convert-vector-to-scf expand-strided-metadata lower-affine
        convert-scf-to-cf convert-func-to-llvm convert-vector-to-llvm convert-to-llvm reconcile-unrealized-casts"""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "schedule.mlir")).write_text(schedule)
        first = (
            "lower-vector-mask",
            f"transform-preload-library=transform-library-paths={path}",
            "transform-interpreter",
        )
        lowered = mlir_opt(text, *(f"--{flag}" for flag in (*first, *passes.split())))
    libraries = [next(runner.parents[1].glob(f"lib/libmlir_{name}_utils.*")) for name in ("runner", "c_runner")]
    command = [runner, "-O1", "--entry-point-result=void", *(f"--shared-libs={library}" for library in libraries)]
    done = subprocess.run(command, input=lowered, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
