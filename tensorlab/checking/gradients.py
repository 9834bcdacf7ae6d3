"""Two programs with the same results train differently if their derivative rules differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

import numpy as np

from tensorlab.analysis.sources import sources
from tensorlab.checking.arrays import is_inexact
from tensorlab.checking.observation import Arguments, Subject
from tensorlab.dialects._roles import ROLE
from tensorlab.ir import Module, Op, structural_key
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array


def _is_own_rule(op: Op) -> bool:
    """Whether the op has a derivative other than the true one. JAX's rules for its own functions give the true one."""
    if "decomposed" in op.decl.traits:
        return op["name"] == "jax.lax.stop_gradient" or "rule" in op["composite_attributes"]
    return ROLE.get(op.decl) == "backward"


def _is_transparent(call: Op) -> bool:
    """The gradient does not come from the decomposition of one of JAX's functions."""
    return "decomposed" not in call.decl.traits or not call["name"].startswith("jax.")


def _rules(subject: Subject) -> Counter[Hashable]:
    """Each with what tells it from another, and from itself in another place."""
    module = subject.module
    if not any(map(_is_own_rule, module.walk())):
        return Counter()
    functions = module.metadata.get("derivative_rules", {})
    makers = {value: op.name for op in module.walk() for value in op.results}

    def identity(op: Op) -> Hashable:
        if "decomposed" not in op.decl.traits:
            return structural_key(op.regions[0])
        rule = functions.get((op["name"], op["composite_attributes"].get("rule")))
        return op["name"], id(rule), *((makers.get(value), value.type) for value in op.operands)

    flow = sources(module, subject.signature.function, enters=_is_transparent)
    return Counter((identity(op), *masks) for op, masks in flow if _is_own_rule(op))


def have_other_rules(a: Subject, b: Subject) -> bool:
    return _rules(a) != _rules(b)


def gradient_of(subject: Subject, args: Arguments, seed: int) -> Module:
    """The program that gives, for each float argument, the gradient of a random weighted sum of the outputs."""
    with loading_jax():
        import jax

        from tensorlab.backends.jax.x64 import needs_x64
        from tensorlab.backends.running import entry_of
        from tensorlab.frontends import from_jax

    moving = [at for at, arg in enumerate(args) if is_inexact(arg)]
    function = entry_of(subject.module, subject.signature.name).on("jax")
    space = subject.with_destinations(args)[len(args) :]

    def weighted(*leaves: Array) -> Array:
        results, written, _ = function([*leaves, *space])
        results = [*results, *(written.get(len(args) + at, each) for at, each in enumerate(space))]
        outputs = [*results, *(written.get(at, leaves[at]) for at in subject.signature.memrefs if at < len(args))]
        rng, floats = np.random.default_rng(seed), filter(is_inexact, jax.tree.leaves(outputs))
        return sum((each * rng.standard_normal(each.shape, np.float32)).real.sum() for each in floats) + np.float32(0)

    with jax.enable_x64(any(needs_x64(arg.dtype) for arg in args)):
        return from_jax(jax.grad(weighted, moving), *(jax.ShapeDtypeStruct(np.shape(x), x.dtype) for x in args))
