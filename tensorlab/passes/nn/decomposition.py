"""The `nn-decompose` pass."""

from __future__ import annotations

from tensorlab.dialects.nn.decompositions import DECOMPOSITIONS, decompose
from tensorlab.ir import Error, Module, suggestion
from tensorlab.rewrite import Log, rewrite_greedily, rule

_OPS = [name.removeprefix("nn.") for name in DECOMPOSITIONS]


def decompose_ops(module: Module, log: Log, *, ops: str = "") -> Module:
    """Replaces softmax, the norms, attention and grid sampling by their parts, and removes unused ops.

    `ops=softmax,layer_norm` chooses among them.
    """
    names = [name.removeprefix("nn.") for name in ops.split(",") if name] or _OPS
    for name in names:
        if name not in _OPS:
            hint = suggestion(name, _OPS) or f" It knows {', '.join(_OPS)}."
            raise Error(f"nn-decompose has no parts for '{name}'.{hint}")
    rules = [rule(f"nn.{name}", name=f"decompose-{name}")(decompose) for name in names]
    return rewrite_greedily(module, rules, log, erase="all")
