"""`tl.optimize` on whole models: Flax's beside `jax.jit`, and PyTorch's beside ONNX Runtime.

It checks that all agree, and prints the tables in docs/performance.md. Words on the command line select models or
peers. `jax.jit` alone needs no PyTorch.
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import jax
import numpy as np
from cases import flax_models
from tables import finish, heading, row

import tensorlab as tl

TARGETS = {"jax.jit": (2, 0.95), "ONNX Runtime": (0.8, 0.5)}
"""Our speed over the peer's: the geometric mean, and the worst."""
SEARCH_SECONDS, BUDGET = 120, 40
"""The most that a search may take, and what it is given here."""


def beside_jit(make):
    net, x = make()
    args = jax.jit(net.init)(jax.random.key(0), x), jax.device_put(x)
    return tl.from_jax(net.apply, *args), args, partial(jax.jit(net.apply), *args)


def beside_onnx_runtime(make):
    import onnxruntime
    import torch

    torch.manual_seed(0)
    model, x = make()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or its threads would take our cores.
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(model.eval(), (x,), path := Path(folder) / "model.onnx", dynamo=True, verbose=False)
        session = onnxruntime.InferenceSession(str(path), options)
    feed = {session.get_inputs()[0].name: x.numpy()}
    return tl.from_torch(model, x), (x.numpy(),), lambda: session.run(None, feed)[0]


def models_for(peer):
    if peer == "jax.jit":
        return {name: partial(beside_jit, make) for name, make in flax_models.MODELS.items()}
    from cases import torch_models

    return {name: partial(beside_onnx_runtime, make) for name, make in torch_models.MODELS.items()}


def race(name, module, args, peer):
    """Prints a row, and gives our speed over the peer's and the time of the search."""
    found = tl.optimize(module, *args, seconds=BUDGET)
    jobs = {"peer": lambda: np.asarray(peer()), "ours": lambda: np.asarray(tl.run(found.module, *args))}
    expected = jobs["peer"]()
    np.testing.assert_allclose(jobs["ours"](), expected, rtol=1e-3, atol=2e-4 * np.abs(expected).max())
    theirs, ours = (each.median for each in tl.benchmark(jobs, inputs=()).values())
    row(name, f"{theirs * 1e3:.1f} ms", f"{ours * 1e3:.1f} ms", theirs / ours)
    return theirs / ours, found.seconds


def main(words):
    warnings.filterwarnings("ignore", category=FutureWarning)
    peers = [peer for peer in TARGETS if peer in words] or TARGETS
    names, is_met = [word for word in words if word not in TARGETS], True
    for peer in peers:
        models = {name: make for name, make in models_for(peer).items() if not names or name in names}
        if not models:
            continue
        heading("Model", peer, "tensorlab", "Speed-up")
        speeds, searches = zip(*(race(name, *make()) for name, make in models.items()), strict=True)
        mean, worst = geometric_mean(speeds), min(speeds)
        for title, figure in {"Geometric mean": mean, "Median": median(speeds)}.items():
            row(title, "", "", figure)
        is_met &= mean >= TARGETS[peer][0] and worst >= TARGETS[peer][1] and max(searches) <= SEARCH_SECONDS
    finish(is_met, f"{TARGETS}, with searches of at most {SEARCH_SECONDS} s")


if __name__ == "__main__":
    main(sys.argv[1:])
