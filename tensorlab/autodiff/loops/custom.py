"""The user's gradients, as statements.

Each `loop.gradient` has become a local of its own, and a marked copy that says whose gradient it stands for.
"""

from __future__ import annotations

from collections.abc import Mapping

from tensorlab.autodiff.loops.tapes import zeros
from tensorlab.dialects.loop.versions import BACKWARD, CUSTOM_GRAD
from tensorlab.ir import UnsupportedError
from tensorlab.loops import Body, Buffer, Declare, Effect, Scope, Statement, declared_in, walk
from tensorlab.loops.rewriting import Copier, expand
from tensorlab.loops.statements import buffers_in

MARKER = "loop.gradient_of"
SCALAR = "loop.scalar_read"
"""Marks an op at the start of a range that takes a float from outside it, and holds words for that float."""


def is_range(statement: Statement) -> bool:
    return isinstance(statement, Scope) and statement.op.name == CUSTOM_GRAD


def is_backward(statement: Statement) -> bool:
    return isinstance(statement, Scope) and statement.op.name == BACKWARD


def is_marker(statement: Statement) -> bool:
    return isinstance(statement, Effect) and MARKER in statement.op.attrs


def is_scalar_marker(statement: Statement) -> bool:
    return isinstance(statement, Effect) and SCALAR in statement.op.attrs


def without_scalar_markers(body: Body) -> Body:
    return expand(body, lambda each: () if is_scalar_marker(each) else (each,))


def without_ranges(body: Body) -> Body:
    """The statements as the forward pass runs them."""
    return expand(body, lambda each: () if is_backward(each) else each.bodies[0] if is_range(each) else (each,))


def _placeholders(body: Body) -> dict[Buffer, Buffer]:
    """For each, the buffer whose gradient it stands for."""
    pairs = (buffers_in(each.expressions) for each in walk(body) if is_marker(each))
    return {placeholder: source for source, placeholder in pairs}


def watched(body: Body) -> frozenset[Buffer]:
    """The buffers whose gradients the user's code can read."""
    return frozenset(_placeholders(body).values())


def overruled(scope: Scope, adjoints: Mapping[Buffer, Buffer]) -> frozenset[Buffer]:
    """The buffers whose gradients the user's code writes, and the range's locals, which have none."""
    for buffer in scope.writes - declared_in(scope.body):
        if buffer.is_variable and buffer in adjoints and buffer not in watched(scope.body):
            message = f"a custom gradient cannot read the gradient of the scalar '{buffer}'. Keep that in an array."
            raise UnsupportedError(message, scope.location)
    return declared_in(scope.body) | supplied(scope)


def supplied(scope: Statement) -> frozenset[Buffer]:
    """The buffers whose gradients the user's code writes."""
    code = tuple(each for backward in filter(is_backward, scope.bodies[0]) for each in backward.bodies[0])
    written = {buffer for each in code if not is_marker(each) for buffer in each.writes}
    return frozenset(source for local, source in _placeholders(code).items() if local in written)


def user_code(backward: Scope, adjoints: Mapping[Buffer, Buffer]) -> Body:
    """The gradient of a buffer that needs none is a local that starts at zero."""
    bound = {local: adjoints[source] for local, source in _placeholders(backward.body).items() if source in adjoints}
    code: list[Statement] = []
    for each in backward.body:
        if is_marker(each):
            code += [zeros(local) for local in each.writes if local not in bound]
        elif not (isinstance(each, Declare) and each.buffer in bound):
            code.append(each)
    return Copier(buffers=bound).body(code)
