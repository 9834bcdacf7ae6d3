"""PolyBench's kernels compute what they do when MLIR compiles them. Each has its arguments and answers in an `.npz`."""

import numpy as np
import pytest
from support import assert_text, corpus, mlir_opt, observe

import tensorlab as tl

pytestmark = pytest.mark.tool

TOLERANCES = {"float64": 1e-10, "float32": 1e-4, "int32": 0}


def kernels():
    paths = sorted(corpus("polybench").glob("*.mlir"))
    assert paths
    return [(path, path.read_text()) for path in paths]


def test_kernels_are_read_and_printed_as_mlir_does():
    for _, text in kernels():
        module = tl.parse(text)
        assert_text(module, mlir_opt(str(module)))
        assert_text(module, mlir_opt(text))


@pytest.mark.parametrize(
    ("pipeline", "backend"),
    [([], "jax"), (["canonicalize", "cse", "lower-affine"], "reference"), (["lower-affine"], "native")],
)
def test_kernels_compute_what_mlir_computes(pipeline, backend):
    for path, text in kernels():
        with np.load(path.with_suffix(".npz")) as data:
            args = [data[f"arg{n}"] for n in range(sum(name.startswith("arg") for name in data))]
            for n, got in enumerate(observe(tl.apply(tl.parse(text), pipeline), *args, backend=backend)):
                want = data.get(f"want{n}", args[n])
                got = np.where(data.get(f"noise{n}", False), want, got)  # Amplified rounding error is not compared.
                tolerance = TOLERANCES.get(want.dtype.name, 0)
                np.testing.assert_allclose(got, want, tolerance, tolerance * np.abs(want).mean(), err_msg=path.name)
