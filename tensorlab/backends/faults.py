"""How whatever goes wrong while an op runs becomes an error about that op."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.ir import Error, Op, RunError, UnsupportedError


class UndefinedError(RunError):
    """The program's behaviour is undefined on these arguments, which is not the same as a failed assertion."""


class CrashError(RunError):
    """An op's meaning raised an exception of Python's: the fault is not the program's. It is the `__cause__`."""


class BudgetError(RunError):
    """The program ran more ops than the caller allowed."""


def fill(message: str, details: Sequence[object]) -> str:
    """A message without details may be a program's own text, whose braces mean nothing."""
    return message.format(*details) if details else message


def needs_reference(what: str) -> UnsupportedError:
    return UnsupportedError(f'{what}, which JAX cannot trace. Use backend="reference".')


def blame(op: Op, error: Exception) -> Error:
    """The error as a sentence about the op, at its location, unless it is already about another."""
    if isinstance(error, Error) and error.names_op:
        return error.at(op.location)
    named: Error
    if isinstance(error, Error):
        kind = type(error) if isinstance(error, RunError | UnsupportedError) else RunError
        joint = " cannot run:" if error.message.startswith("tensorlab ") else ""
        named = kind(f"'{op.name}'{joint} {error.message}", error.location)
    elif isinstance(error, RecursionError):
        named = RunError(f"'{op.name}' is too deep inside calls and regions. Does a recursion never end?")
    else:
        first_line = str(error).strip().partition("\n")[0]
        hint = " (use machine.xp, and its where for a choice)" if "Tracer" in type(error).__name__ else ""
        named = CrashError(f"'{op.name}' could not run: {type(error).__name__}: {first_line}{hint}")
        named.__cause__ = error
    named.names_op = True
    return named.at(op.location)
