"""Running clean-ups on a nest, one countable step at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tensorlab.ir import Value
from tensorlab.loops import Body, Effect, Nest, verified


@dataclass
class Steps:
    """The rules of the changes that a clean-up has made. It asks before each one, so it can be stopped anywhere."""

    limit: int | None = None
    rules: list[str] = field(default_factory=list)

    def take(self, rule: str) -> bool:
        if allowed := len(self.rules) != self.limit:
            self.rules.append(rule)
        return allowed


Cleanup = Callable[[Body, Steps], Body]
"""It takes for granted that nothing after the body reads the locals that the body declares."""


def cleaned(nest: Nest, *cleanups: Cleanup, steps: Steps | None = None) -> Nest:
    """The clean-ups see the results as a last statement, which keeps alive what they read."""
    end = nest.function.body.terminator.replace(operands=[Value(result.type) for result in nest.results])
    body: Body = (*nest.body, Effect(end, nest.results))
    for cleanup in cleanups:
        body = verified(cleanup(body, steps or Steps()))
    return replace(nest, body=body[:-1], results=tuple(body[-1].expressions))
