"""The `nn-decompose` pass."""

from __future__ import annotations

from tensorlab.dialects.nn.decompositions import DECOMPOSITIONS, decompose
from tensorlab.ir import Error, Module, suggestion
from tensorlab.rewrite import Log, rewrite_greedily, rule

_RULES = {
    name.removeprefix("nn."): rule(name, name=f"decompose-{name.removeprefix('nn.')}")(
        lambda op, builder: decompose(op, builder)
    )
    for name in DECOMPOSITIONS
}


def decompose_ops(module: Module, log: Log, *, ops: str = "") -> Module:
    """Replaces softmax, the norms, attention and grid sampling by their parts, and removes unused ops.

    `ops=softmax,layer_norm` chooses among them.
    """
    names = [name.removeprefix("nn.") for name in ops.split(",") if name] or list(_RULES)
    for name in names:
        if name not in _RULES:
            hint = suggestion(name, _RULES) or f" It knows {', '.join(_RULES)}."
            raise Error(f"nn-decompose has no parts for '{name}'.{hint}")
    return rewrite_greedily(module, [_RULES[name] for name in names], log, erase="all")
