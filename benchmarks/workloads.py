"""FreeTensor's four workloads as plain loops on our backends, beside the same in idiomatic JAX.

It checks that all agree, forward and gradient, and times them. Names select workloads. Plain JAX and `to_jax` run under
`jax.jit`, on arrays that are already on the device. The scheduled loops are called by `tl.run`, on NumPy arrays.

The JAX is the faster of two ways to write each: one matrix product for SubdivNet, dense attention under a mask for
Longformer, the three edges in turn for SoftRas, and segment sums over a list of edges for GAT. Dense attention grows
with the square of the length, so it suits these 250 positions. Gathering each window takes over ten times as long.
"""

import ctypes
import gc
import math
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from timeit import timeit

import jax
import jax.numpy as jnp
import numpy as np
from tables import finish, heading, row

import tensorlab as tl
from tensorlab.backends.running import entry_of

TURNS = 9
TARGETS = {"forward": 2.1, "gradient": 3}
REACH, SIDE, SHARPNESS = 32, 64, 1e4


def subdivnet(neighbours, x, w0, w1, w2, w3):
    faces, channels = x.shape
    y = np.zeros((faces, w0.shape[1]), x.dtype)
    for f in range(faces):
        for c in range(channels):
            own = x[f, c]
            a, b, d = x[neighbours[f, 0], c], x[neighbours[f, 1], c], x[neighbours[f, 2], c]
            ring, rim, spokes = (
                a + b + d,
                abs(a - b) + abs(b - d) + abs(d - a),
                abs(a - own) + abs(b - own) + abs(d - own),
            )
            for o in range(w0.shape[1]):
                y[f, o] += own * w0[c, o] + ring * w1[c, o] + rim * w2[c, o] + spokes * w3[c, o]
    return y


def subdivnet_jax(neighbours, x, w0, w1, w2, w3):
    a, b, d = x[neighbours.T]
    rim, spokes = abs(a - b) + abs(b - d) + abs(d - a), abs(a - x) + abs(b - x) + abs(d - x)
    return jnp.hstack([x, a + b + d, rim, spokes]) @ jnp.vstack([w0, w1, w2, w3])


def longformer(q, k, v):
    heads, length, width = q.shape
    y = np.zeros(q.shape, q.dtype)
    for h in range(heads):
        stride = 4 if h < 2 else 1
        for i in range(length):
            score = np.zeros(2 * REACH + 1, q.dtype)
            for r in range(2 * REACH + 1):
                other = i + (r - REACH) * stride
                if 0 <= other < length:
                    for c in range(width):
                        score[r] += q[h, i, c] * k[h, other, c]
            peak = -math.inf
            for r in range(2 * REACH + 1):
                peak = max(peak, score[r])
            mass = 0.0
            for r in range(2 * REACH + 1):
                score[r] = np.exp(score[r] - peak)
                mass += score[r]
            for r in range(2 * REACH + 1):
                other = i + (r - REACH) * stride
                if 0 <= other < length:
                    weight = score[r] / (mass * math.sqrt(width))
                    for c in range(width):
                        y[h, i, c] += weight * v[h, other, c]
    return y


def longformer_jax(q, k, v):
    """Dense attention under a mask, which at this length is much faster than gathering each position's window."""
    heads, length, width = q.shape
    stride = np.where(np.arange(heads) < 2, 4, 1)[:, None, None]
    apart = np.arange(length)[:, None] - np.arange(length)
    band = (abs(apart) <= REACH * stride) & (apart % stride == 0)
    scores = jnp.where(band, q @ k.mT, -jnp.inf)
    peak = jax.lax.stop_gradient(scores.max(-1, keepdims=True, initial=0))
    weights = jnp.exp(scores - peak)
    beyond = 2 * REACH + 1 - band.sum(-1, keepdims=True)  # The places past either end, which score zero.
    return weights / ((weights.sum(-1, keepdims=True) + beyond * jnp.exp(-peak)) * math.sqrt(width)) @ v


def softras(points, corners):
    y = np.empty((corners.shape[0], SIDE, SIDE), points.dtype)
    for f in range(corners.shape[0]):
        for line in range(SIDE):
            for column in range(SIDE):
                u, w = np.float32(line) / (SIDE - 1), np.float32(column) / (SIDE - 1)
                nearest, left_of = math.inf, 0
                for e in range(3):
                    tail, head = corners[f, e], corners[f, (e + 1) % 3]
                    du, dw = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
                    pu, pw = u - points[tail, 0], w - points[tail, 1]
                    turn, along, span = pu * dw - pw * du, pu * du + pw * dw, du * du + dw * dw
                    if along < 0:
                        square = pu * pu + pw * pw
                    elif along > span:
                        square = (pu - du) * (pu - du) + (pw - dw) * (pw - dw)
                    else:
                        square = turn * turn / span
                    nearest = min(nearest, square)
                    left_of += 1 if turn < 0 else 0
                edge = np.exp(-SHARPNESS * nearest)
                y[f, line, column] = (1.0 if left_of == 3 else edge) / (1.0 + edge)
    return y


def softras_jax(points, corners):
    grid = jnp.arange(SIDE, dtype=points.dtype) / (SIDE - 1)
    nearest, inside = jnp.inf, True
    for e in range(3):  # XLA fuses three edges in a row better than it reduces over an axis of three.
        tail, head = (points[corners[:, at]].T[..., None, None] for at in (e, (e + 1) % 3))
        du, dw, pu, pw = head[0] - tail[0], head[1] - tail[1], grid[:, None] - tail[0], grid - tail[1]
        turn, along, span = pu * dw - pw * du, pu * du + pw * dw, du * du + dw * dw
        beyond = jnp.where(along > span, (pu - du) ** 2 + (pw - dw) ** 2, turn * turn / span)
        nearest = jnp.minimum(nearest, jnp.where(along < 0, pu * pu + pw * pw, beyond))
        inside &= turn < 0
    return jax.nn.sigmoid(jnp.where(inside, SHARPNESS, -SHARPNESS) * nearest)


def gat(starts, receivers, senders, x, w, left, right):
    nodes, width = x.shape
    z, sent, received = np.zeros(x.shape, x.dtype), np.zeros(nodes, x.dtype), np.zeros(nodes, x.dtype)
    for n in range(nodes):
        for c in range(width):
            for o in range(width):
                z[n, o] += x[n, c] * w[c, o]
        for o in range(width):
            sent[n] += z[n, o] * left[o]
            received[n] += z[n, o] * right[o]
    y = np.zeros(x.shape, x.dtype)
    for n in range(nodes):
        peak = -math.inf
        for e in range(starts[n], starts[n + 1]):
            peak = max(peak, leaky(sent[senders[e]] + received[n]))
        mass = 0.0
        for e in range(starts[n], starts[n + 1]):
            mass += np.exp(leaky(sent[senders[e]] + received[n]) - peak)
        for e in range(starts[n], starts[n + 1]):
            weight = np.exp(leaky(sent[senders[e]] + received[n]) - peak) / mass
            for o in range(width):
                y[n, o] += weight * z[senders[e], o]
    return y


def leaky(x):
    return x if x > 0 else 0.1 * x


def gat_jax(starts, receivers, senders, x, w, left, right):
    """The graph comes in both forms: `starts` for the loops, and each edge's receiver for the segment sums."""
    rows = {"segment_ids": receivers, "num_segments": len(x), "indices_are_sorted": True}
    z = x @ w
    scores = jax.nn.leaky_relu((z @ left)[senders] + (z @ right)[receivers], 0.1)
    weights = jnp.exp(scores - jax.lax.stop_gradient(jax.ops.segment_max(scores, **rows))[receivers])
    weights /= jax.ops.segment_sum(weights, **rows)[receivers]
    return jax.ops.segment_sum(weights[:, None] * z[senders], **rows)


def workloads():
    """For each: the loops, the same in JAX, the arguments, and the numbers of those that get a gradient."""
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.random(shape, np.float32)

    def others(rows, among):
        """Three different numbers in each row, none of them the row's own."""
        return ((np.arange(rows)[:, None] + rng.integers(1, among // 3, (rows, 3)).cumsum(1)) % among).astype(np.int32)

    mesh = others(30_000, 30_000), floats(30_000, 13), *floats(4, 13, 64)
    yield "SubdivNet", subdivnet, subdivnet_jax, mesh, (1, 2, 3, 4, 5)
    yield "Longformer", longformer, longformer_jax, tuple(floats(3, 8, 250, 512)), (0, 1, 2)
    yield "SoftRas", softras, softras_jax, (floats(300, 3), others(500, 300)), (0,)
    starts = np.cumsum([0, *rng.multinomial(240_000, rng.dirichlet(np.full(30_000, 0.5)))], dtype=np.int32)
    graph = (
        starts,
        np.arange(30_000, dtype=np.int32).repeat(np.diff(starts)),
        rng.integers(0, 30_000, 240_000, np.int32),
    )
    layer = floats(30_000, 32) - 0.5, floats(32, 32) - 0.5, *floats(2, 32) - 0.5
    yield "GAT", gat, gat_jax, (*graph, *layer), (3, 4, 5, 6)


def pullback_of(function, wrt):
    def gradient(*args):
        def of_chosen(*chosen):
            given = dict(zip(wrt, chosen, strict=True))
            return function(*(given.get(at, arg) for at, arg in enumerate(args[:-1])))

        return jax.vjp(of_chosen, *(args[at] for at in wrt))[1](args[-1])

    return gradient


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


def first_call(call):
    """Its outputs, and by how many megabytes it raises the process's resident memory at the peak. It needs Linux."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory would otherwise be used again, unseen.
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
    before, outputs = resident("VmRSS"), call()
    return jax.tree.leaves(outputs), (resident("VmHWM") - before) / 1e6


def race(wanted_name, direction):
    """The least time and the peak memory of plain JAX, of our loops under XLA, and of their schedule."""
    loops, plain, args, wrt = next(rest for name, *rest in workloads() if name == wanted_name)
    module = tl.from_python(loops, *args)
    if direction == "gradient":
        cotangent = np.random.default_rng(1).standard_normal(jax.eval_shape(plain, *args).shape, np.float32)
        module, plain, args = tl.grad(module, wrt=wrt), pullback_of(plain, wrt), (*args, cotangent)
    scheduled, placed = tl.Schedule(module).auto().module, jax.device_put(args, jax.devices("cpu")[0])
    compiled = [jax.jit(function).lower(*placed).compile() for function in (plain, tl.to_jax(module))]
    entry_of(scheduled, None).kernels.executable(args)  # Compiled and not run, so its pool of memory is still empty.
    calls = [lambda f=f: jax.block_until_ready(f(*placed)) for f in compiled]
    calls.append(lambda: tl.run(scheduled, *args, backend="native"))
    (wanted, *ours), peaks = zip(*map(first_call, calls), strict=True)
    for found, right in (pair for outputs in ours for pair in zip(outputs, wanted, strict=True)):
        assert np.linalg.norm(found - right) <= 2e-3 * np.linalg.norm(right), "a result differs from plain JAX's"
    turns = [[timeit(call, number=1) for call in calls] for _ in range(TURNS)]
    return np.min(turns, axis=0).tolist(), peaks


def main(names):
    heading("Workload", "", "Plain JAX", "`to_jax`", "Scheduled", "Speed-up", left=2)
    gains = {direction: [] for direction in TARGETS}
    # Each race has a process of its own, with no memory left over from another.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, direction in product(names or [name for name, *_ in workloads()], TARGETS):
            times, peaks = pool.submit(race, name, direction).result()
            gains[direction].append(times[0] / times[-1])
            cells = (f"{1e3 * t:.1f} ms, {peak:.0f} MB" for t, peak in zip(times, peaks, strict=True))
            row(name, direction, *cells, gains[direction][-1])
    means = {direction: geometric_mean(each) for direction, each in gains.items()}
    for direction, mean in means.items():
        row("Geometric mean", direction, "", "", "", mean)
    finish(all(means[direction] >= TARGETS[direction] for direction in means), TARGETS)


if __name__ == "__main__":
    main(sys.argv[1:])
