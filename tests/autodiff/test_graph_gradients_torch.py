"""`tl.grad` of every differentiable `nn` op gives what `torch.autograd` does."""

from functools import partial

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.autodiff.graphs import PARTS, RULES

torch = pytest.importorskip("torch")
cases = pytest.importorskip("support.nn_cases")
pytestmark = [pytest.mark.tool, pytest.mark.usefixtures("quick_compiles")]

DISCRETE = "eq gt ge lt le is_nan is_inf not and or bit_and bit_or bit_xor bit_not shl shr argmax argmin argtopk"
WITHOUT_GRADIENT = {*DISCRETE.split(), "init", "empty", "full", "random", "drop", "custom", "fused", "yield"}
WITHOUT_GRADIENT |= {"deform_conv_backward", "ctc_loss_backward"}
DIFFERENTIABLE = {name.removeprefix("nn.") for name in RULES | PARTS if name.startswith("nn.")}
BACKWARD = sorted(name for name in DIFFERENTIABLE if "backward" in name)
COMPARED = sorted(DIFFERENTIABLE - {"quantize", "all_reduce", *BACKWARD})  # The case of dequantize quantises first.
COUNTS = {"grid_sample": 7, "scatter_nd": 5, "attention": 4, "conv_transpose": 3, "group_norm": 4}
COUNTS |= dict.fromkeys([*cases.DOMAINS, "round", "floor", "ceil", "trunc", "deform_conv", "ctc_loss"], 1)


def test_no_op_is_left_out():
    assert {
        name.removeprefix("nn.") for name in tl.ops() if name.startswith("nn.")
    } == DIFFERENTIABLE | WITHOUT_GRADIENT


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
    """Cotangents, and the gradients for them."""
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


def compare_second(name, seeds):
    """The gradient of a gradient, with respect to the float operands and the cotangent."""
    for seed in seeds:
        case, rng = cases.case(name, seed), np.random.default_rng(seed)
        arrays, tensors = cases.arrays_of(case), cases.tensors_of(case.operands)
        wrt = [at for at, array in enumerate(arrays) if array.dtype.kind == "f"]
        leaves = [[each for each in tensors if each is not None][at].requires_grad_() for at in wrt]
        first = cases.expected(case)[0]
        g, *hs = (rng.standard_normal(each.shape, np.float32) for each in [first, *(arrays[at] for at in wrt)])
        upstream = torch.tensor(g, requires_grad=True)
        gradients = torch.autograd.grad(cases.as_tuple(case.oracle(*tensors))[0], leaves, upstream, create_graph=True)
        total = sum((each * torch.tensor(h)).sum() for each, h in zip(gradients, hs, strict=True))
        wanted = torch.autograd.grad(total, [*leaves, upstream], materialize_grads=True)
        once = tl.grad(tl.record(partial(first_result, case), *arrays), wrt=wrt)
        got = tl.run(tl.grad(once, wrt=[*wrt, len(arrays)]), *arrays, g, *hs)
        for ours, theirs in zip(got, wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * max(1, theirs.abs().max().item()))


def first_result(case, *tensors):
    rest = iter(tensors)
    first, *others = (None if array is None else next(rest) for array in case.operands)
    return first.apply(case.op, *others, all_results=True, **case.attrs)[0]


@pytest.mark.parametrize("name", sorted({name.partition("_backward")[0] for name in BACKWARD}))
def test_a_second_gradient_is_that_of_pytorch(name):
    compare_second(name, range(2 if name in ("gelu", "elu", "softmax") else 1))
