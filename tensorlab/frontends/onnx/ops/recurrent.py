"""`RNN`, `GRU` and `LSTM`."""

from __future__ import annotations

from functools import partial

from tensorlab.frontends.networks.layers import linear
from tensorlab.frontends.networks.recurrent import Activation, gru_cell, lstm_cell, recur, rnn_cell
from tensorlab.frontends.networks.staged import Staged, clamp, stack, where
from tensorlab.frontends.onnx.table import Node, require_rank, row
from tensorlab.ir import UnsupportedError, require

_USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# Each activation is the op of the same name, with these attributes.
_PARAMETERS: dict[str, list[str]] = {
    **{name: [] for name in ("Relu", "Tanh", "Sigmoid", "Softsign", "Softplus")},
    **{name: ["alpha"] for name in ("LeakyRelu", "ThresholdedRelu", "Elu")},
    "HardSigmoid": ["alpha", "beta"],
}


def _activations(node: Node, names: list[str], **parameters: list[float]) -> list[Activation]:
    """Those that have an alpha or a beta take the next one that is left."""
    spellings, left = {name.lower(): name for name in _PARAMETERS}, {key: iter(parameters[key]) for key in parameters}

    def activation(given: str) -> Activation:
        if not (name := spellings.get(given.lower())):
            raise UnsupportedError(f"the activation '{given}' is not supported.")
        attributes = {key: value for key in _PARAMETERS[name] if (value := next(left[key], None)) is not None}
        return partial(node.call, name, **attributes)

    return [*map(activation, names)]


def _clipped(activation: Activation, limit: float | None) -> Activation:
    return activation if limit is None else lambda x: activation(clamp(x, -limit, limit))


@row("RNN", "GRU", "LSTM")
def recurrent(
    node: Node,
    x: Staged,
    w: Staged,
    r: Staged,
    bias: Staged | None = None,
    lengths: Staged | None = None,
    h: Staged | None = None,
    c: Staged | None = None,
    peepholes: Staged | None = None,
    *,
    direction: str,
    layout: int = 0,
    hidden_size: int | None = None,
    clip: float | None = None,
    linear_before_reset: int = 0,
    activations: list[str] | None = None,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
    rounding: Activation = lambda x: x,
) -> tuple[Staged, ...]:
    """The weights and the states have a row for each direction. With `layout`, the batch comes first.

    `rounding` is no attribute. It is what a quantised LSTM does to the input and the state before each product.
    """
    require_rank(3, X=x, W=w, R=r)
    (ways, gates, size), usual = r.shape, _USUAL[node.op_type]
    names = activations or usual * ways
    require(ways == 1 + (direction == "bidirectional"), f"R has {ways} directions, but the layer is {direction}.")
    require(len(names) >= ways * len(usual), f"it needs {ways * len(usual)} activations, not {len(names)}.")
    functions = _activations(node, names, alpha=activation_alpha or [], beta=activation_beta or [])
    x, w, r = rounding(x.moveaxis(layout, 0)), w.mT, r.mT
    zeros = x.graph.full((ways, x.shape[1], size), 0, x.dtype)
    states = [zeros if each is None else each.moveaxis(layout, 0) for each in (h, c)[: 1 + (node.op_type == "LSTM")]]

    def one_way(way: int) -> list[Staged]:
        inner, own = None if bias is None else bias[way, gates:], functions[way * len(usual) :][: len(usual)]
        f, *rest = [_clipped(each, clip) for each in own[:2]] + own[2:]
        if node.op_type == "RNN":
            cell = rnn_cell(r[way], inner, f)
        elif node.op_type == "GRU":
            cell = gru_cell(r[way], inner, "zrn", f, rest[0], resets_first=not linear_before_reset)
        else:
            cell = lstm_cell(r[way], inner, "iofg", f, rest[0], rest[1], None if peepholes is None else peepholes[way])
        inputs = linear(x, w[way], None if bias is None else bias[way, :gates])
        first, is_reversed = [each[way] for each in states], way == 1 or direction == "reverse"
        y, *last = recur(lambda x, h, *c: cell(x, rounding(h), *c), inputs, first, is_reversed, lengths)
        return [y, *(each if lengths is None else where(lengths[:, None] > 0, each, 0) for each in last)]

    outputs, *last = zip(*map(one_way, range(ways)), strict=True)
    return stack(outputs, 1).moveaxis(2, 0 if layout else 2), *(stack(each, layout) for each in last)
