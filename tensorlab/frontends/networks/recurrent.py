"""Recurrent layers. The gates lie side by side on the last axis of the weights, in an order that the caller names."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tensorlab.frontends.networks.control import scan
from tensorlab.frontends.networks.layers import linear, sigmoid
from tensorlab.frontends.networks.staged import Staged, where

Activation = Callable[[Staged], Staged]
Cell = Callable[..., Sequence[Staged]]
"""`cell(x, *states)` gives the next states, with the output first. x has been through the input's linear layer."""


def tanh(x: Staged) -> Staged:
    return x.apply("tanh")


def _gates(x: Staged, order: str) -> dict[str, Staged]:
    size = x.shape[-1] // len(order)
    return {gate: x.narrow(-1, at * size, (at + 1) * size) for at, gate in enumerate(order)}


def rnn_cell(w: Staged, bias: Staged | None, f: Activation = tanh) -> Cell:
    """In every cell, w is the state's weight, as [in, out]."""
    return lambda x, h: [f(x + linear(h, w, bias))]


def gru_cell(
    w: Staged,
    bias: Staged | None,
    order: str = "rzn",
    f: Activation = sigmoid,
    g: Activation = tanh,
    resets_first: bool = False,
) -> Cell:
    """The gates are reset, update (`z`) and new. `resets_first` resets the state, and not its linear layer's result."""

    def cell(x: Staged, h: Staged) -> list[Staged]:
        given, kept = _gates(x, order), _gates(linear(h, w, bias), order)
        r, z = (f(given[gate] + kept[gate]) for gate in "rz")
        new = g(given["n"] + (_gates(linear(r * h, w, bias), order)["n"] if resets_first else r * kept["n"]))
        return [new + z * (h - new)]

    return cell


def lstm_cell(
    w: Staged,
    bias: Staged | None,
    order: str = "ifgo",
    f: Activation = sigmoid,
    g: Activation = tanh,
    h: Activation = tanh,
    peepholes: Staged | None = None,
    projection: Staged | None = None,
) -> Cell:
    """The gates are input, forget, candidate (`g`) and output. The peepholes' weights are in the order `iof`."""

    def cell(x: Staged, hidden: Staged, c: Staged) -> list[Staged]:
        gates = _gates(x + linear(hidden, w, bias), order)

        def opened(gate: str, c: Staged) -> Staged:
            return f(gates[gate] if peepholes is None else gates[gate] + _gates(peepholes, "iof")[gate] * c)

        c = opened("f", c) * c + opened("i", c) * g(gates["g"])
        hidden = opened("o", c) * h(c)
        return [hidden if projection is None else linear(hidden, projection), c]

    return cell


def recur(
    cell: Cell, x: Staged, states: Sequence[Staged], reverse: bool = False, lengths: Staged | None = None
) -> list[Staged]:
    """Runs over x [time, batch, gates]. Gives the outputs, then the last states. Past its length, an output is 0."""

    def step(*values: Staged) -> list[Staged]:
        *old, item = values
        new = cell(item, *old)
        return [*new, new[0]]

    def masked_step(*values: Staged) -> list[Staged]:
        *old, item, is_inside = values
        new = cell(item, *old)
        return [*(where(is_inside, *pair) for pair in zip(new, old, strict=True)), where(is_inside, new[0], 0)]

    if lengths is None:
        *last, outputs = scan(step, states, [x], reverse)
    else:
        is_inside = lengths[:, None] > np.arange(x.shape[0])[:, None, None]
        *last, outputs = scan(masked_step, states, [x, is_inside], reverse)
    return [outputs, *last]
