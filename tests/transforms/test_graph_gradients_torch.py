"""`tl.grad` of every differentiable `nn` op gives what `torch.autograd` does."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.transforms.differentiation.graphs import RULES

torch = pytest.importorskip("torch")
cases = pytest.importorskip("nn_cases")
pytestmark = pytest.mark.oracle

DISCRETE = "eq gt ge lt le is_nan is_inf not and or bit_and bit_or bit_xor bit_not shl shr argmax argmin argtopk"
WITHOUT_GRADIENT = {*DISCRETE.split(), "init", "empty", "full", "random", "drop", "custom", "fused", "yield"}
BY_THEIR_PARTS = {"attention", "grid_sample"}
DIFFERENTIABLE = {name.removeprefix("nn.") for name in RULES} | BY_THEIR_PARTS
COMPARED = sorted(DIFFERENTIABLE - {"quantize", "all_reduce"})  # The case of dequantize quantises first.
COUNTS = {"grid_sample": 9, "scatter_nd": 5, "attention": 4, "conv_transpose": 3, "group_norm": 4}


def test_no_forward_op_is_left_out():
    forward = {name.removeprefix("nn.") for name in tl.ops() if name.startswith("nn.") and "backward" not in name}
    assert forward == DIFFERENTIABLE | WITHOUT_GRADIENT


def differentiable_cases(name, count, first=0):
    """With the positions of the arrays to differentiate by."""
    for seed in range(first, first + 20 * count):
        case = cases.case(name, seed)
        arrays = cases.arrays_of(case)[: 1 if name == "dequantize" else None]
        wrt = [at for at, array in enumerate(arrays) if array.dtype.kind == "f"]
        if wrt and cases.expected(case)[0].dtype.kind == "f" and count:
            count -= 1
            yield case, wrt
        if not count:
            return


def by_torch(case, wrt, rng):
    """Cotangents, and the gradients for them. Results after the first take part in every other case."""
    tensors = cases.tensors_of(case.operands)
    leaves = [[each for each in tensors if each is not None][at].requires_grad_() for at in wrt]
    results = cases.as_tuple(case.oracle(*tensors))
    cotangents = [np.zeros_like(each) for each in cases.expected(case)]
    total = sum(0 * leaf.sum() for leaf in leaves)
    for cotangent, result in zip(cotangents, results, strict=True):
        if result.requires_grad:
            cotangent[...] = rng.standard_normal(cotangent.shape) * np.isfinite(result.detach().numpy())
            total = total + (result * torch.tensor(cotangent)).sum()
    return cotangents, [each.nan_to_num().numpy() for each in torch.autograd.grad(total, leaves)]


def compare(name, count, first=0):
    chosen, rng = list(differentiable_cases(name, count, first)), np.random.default_rng(first)
    assert len(chosen) == count
    args, cotangents, wanted, wrt = [], [], [], []
    for case, positions in chosen:
        given, gradients = by_torch(case, positions, rng)
        wrt += [len(args) + at for at in positions]
        args, cotangents, wanted = args + cases.arrays_of(case), cotangents + given, wanted + gradients
    derived = tl.grad(cases.module_of(*(case for case, _ in chosen)), wrt=wrt)
    assert all(op.name.startswith(("nn.", "func.")) for op in derived.walk())
    for got, want in zip(cases.as_tuple(tl.run(derived, *args, *cotangents)), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4 * max(1, np.abs(want).max(initial=0)), strict=True)


@pytest.mark.parametrize("name", COMPARED)
def test_a_gradient_is_that_of_pytorch(name):
    compare(name, COUNTS.get(name, 2))
