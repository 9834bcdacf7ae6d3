"""Small JAX functions, with their arguments, that between them use every family of StableHLO's ops."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def layer(x, w, b):
    h = jax.nn.gelu(x @ w + b)
    h = (h - h.mean(-1, keepdims=True)) * lax.rsqrt(h.var(-1, keepdims=True) + 1e-5)
    return jax.nn.softmax(jnp.where(jnp.tril(jnp.ones((3, 3), bool)), h @ h.T, -jnp.inf)), jax.nn.relu(h)


def convolutions(x, k):
    strided = lax.conv_general_dilated(x, k, (2, 1), [(1, 0), (-1, 2)], (1, 2), (2, 1), feature_group_count=2)
    batched = lax.conv_general_dilated(x[:, :2], k[::-1], (1, 1), "SAME", batch_group_count=2)
    return strided, batched, lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 1), "SAME")


def layouts(x):
    moved = x.transpose(2, 0, 1).reshape(6, 4)[1::2, ::-1], x.reshape(2, 12), x.reshape(2, 1, 3, 2, 2), x.reshape(3, 8)
    return *moved, lax.pad(x[0], 1.5, [(1, -1, 1), (0, 2, 0)]), jnp.concatenate([x, x[:, :1] * 2], 1), x, x


def integers(a, b):
    shifts = lax.shift_left(a, b), lax.shift_right_arithmetic(a, b), lax.shift_right_logical(a, b)
    casts = (a * 1e9).astype(np.int32), a.astype(bool) & (a > b), a.astype(np.int8)
    return lax.div(a, b), lax.rem(a, b), a // 2, jnp.sign(a), ~a, -abs(a), jnp.clip(a, -1, 3), a @ b, *shifts, *casts


def unsigned(a, b, x):
    orders = a < b, jnp.maximum(a, b), jnp.clip(a, 3, 200), a.max(), a.argmin(), jnp.where(a > 7, a, ~b), jnp.sign(a)
    casts = a.astype(np.int32), a.astype(np.float32), (x * 300).astype(np.uint8), lax.bitcast_convert_type(x, np.uint32)
    sums = lax.div(a, b), lax.rem(a, b), a >> b, a @ b, a - np.uint8(250), jnp.arange(3, dtype=np.uint16), jnp.pad(a, 1)
    return *orders, *casts, *sums, lax.dynamic_slice(x, (a[0],), (2,)), lax.fori_loop(0, 2, lambda _, n: n * a, b)


def indexing(x, at):
    rows, picked = x[at], jnp.take_along_axis(x, at[:, None] % 3, axis=1)
    return rows, picked, lax.dynamic_update_slice(x, lax.dynamic_slice(x, (at[1], 0), (2, 3)), (at[0], 0)), x.argmax(0)


def scatters(x, at):
    rows = x.at[at].add(x), x.at[at[:3]].set(-x[:3]), x.at[at, 1].max(x[:, 0]), x.at[1:3, at[0]].mul(3)
    batched = jax.vmap(lambda row, i: row.at[i].min(0.1))(x, at)
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    return *rows, batched, lax.scatter_add(x[0], at[:, None] + 1, x[:, :2], numbers)  # Some windows fit only in part.


def unpooled(x):
    def pulled(start, combine, padding):
        pooled = jax.vjp(lambda x: lax.reduce_window(x, start, combine, (2, 2), (1, 2), padding), x.round())
        return pooled[1](pooled[0] + 5)[0]

    return pulled(-np.inf, lax.max, "SAME"), pulled(np.inf, lax.min, "VALID")


def recurrent(x, w):
    return lax.scan(lambda h, row: (jnp.tanh(w @ h[::-1] + row), h.sum()), np.float32([1, 2, 3]), x)


def branching(x, n):
    chosen = [lax.switch(each, [jnp.sin, jnp.cos, lambda y: y[::-1]], x) for each in (n, n + 1)]
    return *chosen, lax.cond(x[0] > 0, jnp.exp, jnp.abs, x)


def products(x, y):
    narrow = jnp.dot(x[0].astype(jnp.bfloat16), y[0].astype(jnp.bfloat16).T, preferred_element_type=np.float32)
    return jnp.einsum("bik,bjk->bij", x, y), jnp.einsum("bik,bjk->ji", x, y), narrow, x[:, :0].sum(1), x.min()


CASES = [
    (layer, floats(3, 4), floats(4, 5), floats(5)),
    (convolutions, floats(2, 4, 4, 3), floats(2, 2, 2, 2)),
    (layouts, floats(2, 3, 4)),
    (integers, np.int32([7, -7, 5, -(2**31), 0, 3]), np.int32([2, 2, 0, -1, 40, -3])),
    (unsigned, np.uint8([255, 128, 5, 0, 200]), np.uint8([2, 255, 0, 129, 7]), floats(5)),
    (indexing, floats(4, 3), np.int32([1, 9, -1, 0])),
    (scatters, floats(4, 3), np.int32([1, 9, -1, 1])),
    (unpooled, floats(4, 5)),
    (recurrent, floats(4, 3), floats(3, 3)),
    (branching, floats(3), np.int32(1)),
    (products, floats(2, 3, 4), floats(2, 5, 4)),
]
