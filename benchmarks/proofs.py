"""What proofs cost, in processor time, and how many of mlir-tv's pairs they decide.

The pairs are read from the folder `pairs` of `TENSORLAB_CORPUS`, if that is set.
"""

from __future__ import annotations

import os
import statistics
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tables import heading, row

import tensorlab as tl

INTEGER_RULES = [
    "arith.subi(arith.addi(a, b), b) -> a",
    "arith.muli(a, 8) -> arith.shli(a, 3)",
    "arith.divui(a, 4) -> arith.shrui(a, 2)",
    "arith.xori(arith.ori(a, b), arith.andi(a, b)) -> arith.xori(a, b)",
    "arith.maxsi(a, arith.minsi(a, b)) -> a",
]
FLOAT_RULES = ["arith.mulf(x, 2.0) -> arith.addf(x, x)", "arith.subf(x, arith.negf(y)) -> arith.addf(x, y)"]
RSQRT = tl.rule("stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))")


def attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.softmax(q @ k.T) @ v


def flash_attention(q: Any, k: Any, v: Any) -> Any:
    peak, total, mixed = jnp.full((len(q), 1), -jnp.inf), jnp.zeros((len(q), 1)), jnp.zeros((len(q), v.shape[1]))
    for keys, values in zip(jnp.split(k, 4), jnp.split(v, 4), strict=True):
        scores = q @ keys.T
        higher = jnp.maximum(peak, scores.max(1, keepdims=True))
        shares, decay = jnp.exp(scores - higher), jnp.exp(peak - higher)
        peak, total, mixed = higher, decay * total + shares.sum(1, keepdims=True), decay * mixed + shares @ values
    return mixed / total


def transformer(x: Any, weights: Any) -> Any:
    for to_queries, to_keys, to_values in weights:
        centred = x - x.mean(-1, keepdims=True)
        h = centred / jnp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
        x += attention(h @ to_queries, h @ to_keys, h @ to_values)
    return x


def traced(function: Callable[..., Any], *shapes: tuple[int, ...]) -> tl.Module:
    return tl.from_jax(function, *(np.ones(shape, np.float32) for shape in shapes))


def seconds(prove: Callable[[], Any]) -> float:
    start = time.process_time()
    verdict = prove()
    assert verdict.status == "proved", verdict.reason
    return time.process_time() - start


def scalar_rules() -> None:
    cases = [(text, type) for text in INTEGER_RULES for type in ("i8", "i32", "i64")]
    cases += [(text, type) for text in FLOAT_RULES for type in ("f16", "f32")]
    proofs = [partial(tl.rule(text).prove, types=type, floats="strict") for text, type in cases]
    proofs[3]()  # It imports the solver.
    times = [*map(seconds, proofs)]
    row("A scalar rule at one type: the median", f"{statistics.median(times) * 1000:.0f} ms")
    row("The slowest such rule", f"{max(times) * 1000:.0f} ms")


def tensors() -> None:
    for queries, keys, width in (4, 16, 8), (64, 32, 32):
        a, b = (traced(f, (queries, width), (keys, width), (keys, width)) for f in (attention, flash_attention))
        row(f"Flash attention, {queries} x {keys} x {width}", f"{seconds(partial(tl.prove, a, b)):.1f} s")
    model = traced(transformer, (64, 256), (12, 3, 256, 256))
    row("A rewrite of a 12-layer transformer", f"{seconds(partial(tl.prove, model, tl.apply(model, [RSQRT]))):.1f} s")


def outcome_of(source: Path) -> str:
    """Each function of a pair is proved for IEEE floats. The label says whether any of them is wrong."""
    try:
        a, b = tl.load(source), tl.load(str(source).replace(".src.", ".tgt."))
        names = [name for name, op in a.symbols.items() if op.name == "func.func" and op.regions[0].blocks]
        statuses = {tl.prove(a, b, entry=name, floats="strict").status for name in names}
    except tl.Error:
        return "not read"
    if "differ" not in statuses and statuses != {"proved"}:
        return "inconclusive"
    is_as_labelled = ("differ" in statuses) == ("INCORRECT" in source.read_text())
    return "decided as labelled" if is_as_labelled else "decided against the label"


def pairs(folder: Path) -> None:
    outcomes = Counter(map(outcome_of, folder.glob("*.src.mlir")))
    for outcome, count in outcomes.most_common():
        row(f"mlir-tv's pairs: {outcome}", f"{count} of {outcomes.total()}")


if __name__ == "__main__":
    heading("Proof", "Result")
    scalar_rules()
    tensors()
    if corpus := os.environ.get("TENSORLAB_CORPUS"):
        pairs(Path(corpus) / "pairs")
