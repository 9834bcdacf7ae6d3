"""The cost of showing a program: beside the cost of importing it, and for very large ones. Prints a table.

Each figure is the least processor time of a few turns, with that of Graphviz's process.
"""

import functools
import os
import random

import flax.linen as nn
import jax
import jax.numpy as jnp
from tables import heading, row

import tensorlab as tl
from tensorlab.view.graph import layout

TURNS, LAYERS, WIDTH = 3, 12, 64


def layer(x):
    x = x + nn.SelfAttention(4)(nn.LayerNorm()(x))
    return x + nn.Dense(WIDTH)(nn.gelu(nn.Dense(4 * WIDTH)(nn.LayerNorm()(x))))


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        return layer(x)


class Transformer(nn.Module):
    in_blocks: bool

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(100, WIDTH)(tokens)
        for _ in range(LAYERS):
            x = Block()(x) if self.in_blocks else layer(x)
        return nn.Dense(100)(nn.LayerNorm()(x))


def transformer(in_blocks: bool) -> tl.Module:
    model, tokens = Transformer(in_blocks), jnp.zeros((2, 32), "int32")
    return tl.from_jax(model.apply, weights(in_blocks), tokens)


@functools.cache
def weights(in_blocks: bool):
    return jax.eval_shape(Transformer(in_blocks).init, jax.random.key(0), jnp.zeros((2, 32), "int32"))


def tangle(ops: int, functions: int = 1) -> str:
    """Functions with no scopes and nothing that repeats."""
    choose = random.Random(0).choice
    text = []
    for function in range(functions):
        text.append(f"func.func @f{function}(%v0: i32) -> i32 {{")
        for n in range(1, ops // functions + 1):
            name = choose(["addi", "muli", "subi", "xori", "andi", "maxsi"])
            text.append(f"%v{n} = arith.{name} %v{n - 1}, %v{choose(range(max(0, n - 8), n))} : i32")
        text.append(f"return %v{ops // functions} : i32 }}")
    return "\n".join(text)


def timed(action):
    least = float("inf")
    for _ in range(TURNS):
        jax.clear_caches()
        layout.to_svg.cache_clear()
        start = sum(os.times()[:4])
        result = action()
        least = min(least, sum(os.times()[:4]) - start)
    return result, least


def main() -> None:
    small, large, many = tangle(2_000), tangle(100_000), tangle(100_000, functions=5_000)
    programs = {
        "Transformer, a submodule per layer": lambda: transformer(in_blocks=True),
        "Transformer, flat": lambda: transformer(in_blocks=False),
        "No scopes": lambda: tl.parse(small),
        "No scopes, one function": lambda: tl.parse(large),
        "No scopes, 5,000 functions": lambda: tl.parse(many),
    }
    heading("Program", "Ops", "Import or parse", "Display", "In the notebook")
    for name, make in programs.items():
        module, making = timed(make)
        bundle, showing = timed(module._repr_mimebundle_)
        ops, size = len(list(module.walk())), sum(map(len, bundle.values()))
        row(name, f"{ops:,}", f"{making:.2f} s", f"{showing:.2f} s", f"{size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
