"""ATen's ops and `torch.nn`'s layers give PyTorch's results and gradients."""

import jax
import numpy as np
import pytest

import tensorlab as tl

pytestmark = [pytest.mark.tool, pytest.mark.usefixtures("quick_compiles")]
torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def through_views(x):
    y = x.clone()
    row = y[0]
    y[:, 1] += 1
    row.mul_(2)
    y.transpose(2, 3)[..., ::2] = 0.5
    return y, row


def through_dropout(x):
    y = x * 2
    same = F.dropout(y, training=False)
    F.dropout(y, training=False)[0].add_(1)
    return y, same


def indexed(x):
    at, y = x[0, 0, 0].argsort()[:3] - 2, x.clone()
    y[:, at, :, at] = x[:, 0, :, 0]
    y[x > 0.5] = 0
    return x[:, at], x[:, at, :, at], x[:, :, at[:, None], at], x[:, torch.arange(4) % 2 == 0], y


def branching(x):
    (_, y) = torch.while_loop(lambda n, y: n < 3, lambda n, y: (n + 1, y * 2), (torch.tensor(0), x.detach()))
    return y, torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


def without_gradients(x):
    with torch.no_grad():
        y = x.exp()
    return x * y, x * x.detach()


FUNCTIONS = {
    "promotion": lambda x: ((n := (x * 3).int()) / 2, n // -2, n % 3, n > 0.5, (x > 0) + (x > 1), 2**x, x.double() * n),
    "activations": lambda x: [f(x) for f in (F.mish, F.selu, F.hardswish, F.softplus, F.glu, F.logsigmoid, F.relu6)],
    "extremes": lambda x: (x.maximum(x.flip(0)), x.clamp(x[0], x[1]), x.max(1), x.amin((0, 2)), x.topk(2), x.sort(1)),
    "statistics": lambda x: (x.var((1, 3)), x.std(), x.norm(dim=1), x.logsumexp(2), x.cumsum(1), x.median(1)),
    "layout": lambda x: (x.roll((1, -2), (1, 3)), x.repeat(2, 1, 1, 2), x.tril(1), x.chunk(3, 1), x.diagonal(1, 2, 3)),
    "decomposed": lambda x: (torch.einsum("abcd,abed->ce", x, x), F.pixel_shuffle(x, 2), F.unfold(x, 2), x.diff()),
    "padding": lambda x: [F.pad(x, (1, 2, -1, 3), mode) for mode in ("constant", "reflect", "replicate", "circular")],
    "resizing": lambda x: (
        F.interpolate(x, (9, 4)),
        F.interpolate(x, scale_factor=1.7, mode="bilinear"),
        F.interpolate(x, (3, 8), mode="bicubic", align_corners=True),
        F.interpolate(x, (2, 4), mode="bicubic", antialias=True),
        F.interpolate(x, (7, 4), mode="nearest-exact"),
    ),
    "pools": lambda x: (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        F.avg_pool2d(x[0], 2, 2, 1, count_include_pad=False),
        F.adaptive_max_pool2d(x, (2, 4), return_indices=True),
    ),
    "attention": lambda x: (
        F.scaled_dot_product_attention(x[:, :, :3], x, x, is_causal=True),
        F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], x[0, 0, :, :5], scale=0.3, enable_gqa=True),
    ),
    "spectra": lambda x: torch.stft(x.reshape(2, -1), 16, 4, 12, torch.hann_window(12), return_complex=True).abs(),
    "bags": lambda x: [
        F.embedding_bag(x[0, 0, 0].argsort(), x.reshape(6, -1), torch.tensor([0, 2, 2]), mode=mode, padding_idx=1)
        for mode in ("sum", "mean", "max")
    ],
    "histogram": lambda x: x.detach().histc(5, -1, 2) * x.sum(),
    "losses": lambda x: F.cross_entropy(x, x.argmax(1), ignore_index=1),
    **{each.__name__: each for each in (through_views, through_dropout, indexed, branching, without_gradients)},
}
LAYERS = {
    "gru": lambda: (nn.GRU(3, 4, 2, bidirectional=True), (3, 2, 3)),
    "long lstm": lambda: (nn.LSTM(3, 4, proj_size=2, batch_first=True), (2, 40, 3)),
    "conv": lambda: (
        nn.Sequential(nn.Conv1d(2, 4, 4, padding="same"), nn.ConvTranspose1d(4, 2, 3, 2, 1, 1)),
        (2, 2, 7),
    ),
    "norms": lambda: (nn.Sequential(nn.BatchNorm1d(2), nn.InstanceNorm1d(2), nn.LayerNorm([2, 7])), (3, 2, 7)),
    "encoder": lambda: (nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), (2, 3, 8)),
}


def flat(results):
    return [each for part in results for each in flat(part)] if isinstance(results, tuple | list) else [results]


def assert_same(model, shape):
    """On another input than that of the import."""
    module, x = tl.from_torch(model, torch.randn(shape)), torch.randn(shape, requires_grad=True)
    wanted = flat(model(x))
    for ours, theirs in zip(jax.tree.leaves(tl.run(module, x)), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-4, atol=1e-5, strict=True)
    cotangents = [torch.randn_like(y) if y.is_floating_point() else torch.zeros_like(y) for y in wanted]
    total = sum((y * g).sum() for y, g in zip(wanted, cotangents, strict=True))
    gradient = tl.run(tl.grad(module, wrt=0), x, *cotangents)
    np.testing.assert_allclose(gradient, torch.autograd.grad(total, x)[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_gives_pytorchs_results_and_gradient(name):
    torch.manual_seed(0)
    assert_same(FUNCTIONS[name], (2, 4, 5, 6))


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_pytorchs_results_and_gradient(name):
    torch.manual_seed(0)
    layer, shape = LAYERS[name]()
    assert_same(layer.eval(), shape)
