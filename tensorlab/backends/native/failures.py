"""How a failure travels from machine code, through XLA's error, to a located `RunError`."""

from __future__ import annotations

import hashlib
import re

from tensorlab.ir import Location, RunError

_locations: dict[str, Location] = {}
"""By the tag in a message. Compiled code is never unloaded, so neither are these."""


def message_of(message: str, location: Location, details: int) -> bytes:
    """A format for C's `printf`. It names the place itself, for a caller under `jit`, who sees XLA's error."""
    place = str(location) if location.line else "?"
    tag = hashlib.sha256(f"{place}{location.quote()}".encode(errors="replace")).hexdigest()[:12]
    _locations[tag] = location
    text = f"{message[:300]} [at {place[-120:]}, #{tag}]".replace("%", "%%").replace("{}", "%lld", details)
    return text.encode(errors="replace").replace(b"\0", b" ") + b"\0"


def error_of(error: Exception) -> RunError:
    found = re.search(r"ABORTED: (.*) \[at .*, #(\w{12})\]", str(error), re.DOTALL)
    if found and found[2] in _locations:
        return RunError(found[1], _locations[found[2]])
    return RunError(f"XLA could not run the program: {str(error).splitlines()[0]}")
