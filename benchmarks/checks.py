"""What a check and a blame cost on a 6-layer GPT-2 at 128 tokens, beside compiling and calling it once under `jax.jit`.

Each row runs in a process of its own, so nothing is compiled already. Times are processor time, over all threads.
"""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tables import heading, row

import tensorlab as tl

LAYERS, WIDTH, HEADS, VOCABULARY, TOKENS = 6, 768, 12, 50257, 128
PEER, GIVEN = "`jax.jit`: compile and call", ", on given inputs"
RIGHT, WRONG, BLAME = "Check a right rewrite", "Check a wrong one", "Find the wrong one"
TASKS = [PEER, *(kind + inputs for kind in (RIGHT, WRONG, BLAME) for inputs in ("", GIVEN))]
GELU = "stablehlo.multiply(0.044715, x)"
RSQRT = tl.rule("stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))")


def weights(width: int = WIDTH, vocabulary: int = VOCABULARY) -> dict[str, Any]:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> jax.Array:
        return jnp.asarray(rng.standard_normal(shape, np.float32) * np.float32(0.04))

    def dense(inputs: int, outputs: int) -> dict[str, Any]:
        return {"kernel": normal(inputs, outputs), "bias": normal(outputs)}

    def norm() -> dict[str, Any]:
        return {"scale": 1 + normal(width), "bias": normal(width)}

    layers = [
        {"norm_1": norm(), "qkv": dense(width, 3 * width), "out": dense(width, width), "norm_2": norm()}
        | {"up": dense(width, 4 * width), "down": dense(4 * width, width)}
        for _ in range(LAYERS)
    ]
    return {"tokens": normal(vocabulary, width), "places": normal(1024, width), "layers": layers, "norm": norm()}


def gpt2(params: dict[str, Any], ids: jax.Array) -> jax.Array:
    def dense(p: dict[str, Any], x: jax.Array) -> Any:
        return x @ p["kernel"] + p["bias"]

    def norm(p: dict[str, Any], x: jax.Array) -> Any:
        centred = x - x.mean(-1, keepdims=True)
        return centred / jnp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * p["scale"] + p["bias"]

    x = params["tokens"][ids] + params["places"][: len(ids)]
    for number, p in enumerate(params["layers"]):
        with jax.named_scope(f"h_{number}"):
            heads = dense(p["qkv"], norm(p["norm_1"], x)).reshape(len(ids), 3, HEADS, -1).transpose(1, 2, 0, 3)
            scores = heads[0] @ heads[1].mT / heads.shape[-1] ** 0.5
            shares = jax.nn.softmax(jnp.where(jnp.tri(len(ids), dtype=bool), scores, -1e9))
            x += dense(p["out"], (shares @ heads[2]).transpose(1, 0, 2).reshape(x.shape))
            x += dense(p["down"], jax.nn.gelu(dense(p["up"], norm(p["norm_2"], x))))
    return jnp.einsum("td,vd->tv", norm(params["norm"], x), params["tokens"])


@tl.rule(GELU)
def typo(op: tl.Op) -> str:
    """Wrong in one layer."""
    return f"stablehlo.divide(x, {1 / (0.04715 if 'h_3/' in op.location.scope else 0.044715)})"


def prepared(task: str) -> Callable[[], bool]:
    """The job, which says whether its answer is right."""
    args = weights(), np.random.default_rng(1).integers(VOCABULARY, size=TOKENS, dtype=np.int32)
    if task == PEER:
        return lambda: jax.jit(gpt2)(*args).block_until_ready().shape == (TOKENS, VOCABULARY)
    model = tl.apply(tl.from_jax(gpt2, *args), "inline,canonicalize,cse")
    options = {"inputs": args} if task.endswith(GIVEN) else {}
    if task.startswith(BLAME):
        return lambda: tl.trace(model, [RSQRT, typo, "cse"], check=options or True).blame.rule == typo.name
    rule, status = (RSQRT, "agree") if task.startswith(RIGHT) else (typo, "differ")
    check = partial(tl.check, model, tl.apply(model, [rule]), **options)
    return lambda: check().status == status


def main() -> None:
    if len(sys.argv) > 1:
        job, start = prepared(sys.argv[1]), time.process_time()
        assert job(), "the answer is wrong"
        print(time.process_time() - start)
        return
    heading("", "Time", "Over `jax.jit`")
    peer = 0.0
    for task in TASKS:
        printed = subprocess.run([sys.executable, __file__, task], capture_output=True, text=True, check=True).stdout
        peer = peer or float(printed)
        row(task, f"{float(printed):.1f} s", f"{float(printed) / peer:.1f}")


if __name__ == "__main__":
    main()
