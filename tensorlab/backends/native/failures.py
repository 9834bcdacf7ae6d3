"""How a failure travels from machine code, as text, to a located `RunError`."""

from __future__ import annotations

import hashlib
import re

from tensorlab.ir import Location, Module, RunError


def _place(location: Location) -> str:
    """A cell has a new number each time that it runs. Code is never unloaded, so it must not differ by that."""
    return re.sub(r"\Acell \d+, ", "", str(location)) if location.line else "?"


def _tag(location: Location) -> str:
    return hashlib.sha256(f"{_place(location)}{location.quote()}".encode(errors="replace")).hexdigest()[:12]


def message_of(message: str, location: Location, details: int) -> bytes:
    """A format for C's `printf`. It names the place itself, for a caller under `jit`, who sees XLA's error."""
    text = f"{message[:300]} [at {_place(location)[-120:].replace(' [at ', ' ')}, #{_tag(location)}]"
    return text.replace("%", "%%").replace("{}", "%lld", details).encode(errors="replace").replace(b"\0", b" ") + b"\0"


def error_of(text: str, module: Module) -> RunError:
    """The text ends as `message_of` made it."""
    message, tag = text.rpartition(" [at ")[0], text[-13:-1]
    return RunError(message, next((op.location for op in module.walk() if _tag(op.location) == tag), None))
