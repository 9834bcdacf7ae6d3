"""The time and the peak memory of each thing that is done to a model with 500 MB of weights.

Each task has a process of its own, which first does it to a tiny model. The peak is how far memory then rises, as a
multiple of the weights' size. It includes the module's own copy, and for an import also the caller's.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import heading, row

import tensorlab as tl
from tensorlab import ir

WIDTH, TOKENS = 768, np.arange(8, dtype=np.int32)


def arrays(megabytes):
    """As in GPT-2: an embedding of a third of the size, which the last product uses too, and then the layers."""
    random, rows = np.random.default_rng(0), int(megabytes * 1e6 / 4 / WIDTH)
    layers = max(round(rows / 12 / WIDTH), 1)
    hidden = rows // 3 // layers
    shapes = {"embedding": (rows - 2 * hidden * layers, WIDTH)}
    for at in range(layers):
        shapes |= {f"h_{at}.up": (WIDTH, hidden), f"h_{at}.down": (hidden, WIDTH)}
    for name, shape in shapes.items():
        array = random.random(shape, np.float32)
        array -= 0.5
        array /= 16
        yield name, array


def as_nn(megabytes):
    def model(tokens):
        weights = (tokens.builder.nn.init(data=ir.weight(*each)) for each in arrays(megabytes))
        embedding, *layers = (type(tokens)(tokens.builder, each) for each in weights)
        x = embedding.embedding(tokens)
        for up, down in zip(layers[::2], layers[1::2], strict=True):
            x = x + x.linear(up).gelu().linear(down)
        return x @ embedding.mT

    return tl.record(model, TOKENS)


def as_stablehlo(megabytes):
    import jax
    import jax.numpy as jnp

    embedding, *layers = (array for _, array in arrays(megabytes))

    def model(tokens):
        x = jnp.take(embedding, tokens, axis=0)
        for up, down in zip(layers[::2], layers[1::2], strict=True):
            x = x + jax.nn.gelu(x @ up) @ down
        return x @ jnp.transpose(embedding)

    start = time.perf_counter()
    return tl.from_jax(model, TOKENS), time.perf_counter() - start


def shown(thing):
    """What a notebook receives."""
    assert len(str(thing._repr_mimebundle_())) < 2e6


def changed(m):
    return tl.apply(m, "nn-decompose")


def broken(m):
    """A check then also runs the model in 64 bits, and looks for the first op that goes wrong."""
    return tl.apply(m, [tl.rule("nn.gelu(x) -> nn.tanh(x)")])


def saved(m):
    with tempfile.TemporaryDirectory() as folder:
        tl.save(m, Path(folder) / "model.mlir")
        return tl.load(Path(folder) / "model.mlir")


def under_jit(m):
    import jax

    return jax.jit(tl.to_jax(m))(TOKENS).block_until_ready()


TASKS = {
    "display": shown,
    "print": str,
    "trace": lambda m: shown(tl.trace(m, "nn-fuse,convert-nn-to-stablehlo,canonicalize,cse,stablehlo-fold-layout")),
    "diff": lambda m: shown(tl.diff(m, changed(m))),
    "check": lambda m: shown(tl.check(m, changed(m))),
    "check that fails": lambda m: shown(tl.check(m, broken(m))),
    "lifetimes": lambda m: shown(tl.lifetimes(m)),
    "explorer": lambda m: m.widget().get_state(),
    "save and load": saved,
    "run on jax": lambda m: tl.run(m, TOKENS),
    "run on reference": lambda m: tl.run(m, TOKENS, backend="reference"),
    "run on native": lambda m: tl.run(m, TOKENS, backend="native"),
    "run under jax.jit": under_jit,
}


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def seconds_of(task, megabytes):
    if task == "from_jax":
        return as_stablehlo(megabytes)[1]
    m = as_nn(megabytes)
    start = time.perf_counter()
    TASKS[task](m)
    return time.perf_counter() - start


def measure(task, megabytes):
    seconds_of(task, 0.2)
    before = peak_bytes()
    seconds = seconds_of(task, megabytes)
    ratio = (peak_bytes() - before) / (megabytes * 1e6)
    row(task, f"{seconds:.2f} s", f"{ratio:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["from_jax", *TASKS])
    parser.add_argument("--megabytes", type=float, default=500)
    options = parser.parse_args()
    if len(options.tasks) == 1:
        measure(options.tasks[0], options.megabytes)
        return
    heading("Task", "Time", "Peak memory, over the weights' size")
    for task in options.tasks:
        subprocess.run([sys.executable, __file__, task, f"--megabytes={options.megabytes}"], check=True)


if __name__ == "__main__":
    main()
