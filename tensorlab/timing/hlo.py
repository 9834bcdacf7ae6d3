"""Reading optimised HLO: whether XLA can see all that runs, and whether it made the same program twice."""

from __future__ import annotations

import hashlib
import re

_METADATA = re.compile(r', metadata=\{(?:"(?:\\.|[^"\\])*"|[^"}])*\}')
_NAME = re.compile(r"%[\w.\-]+")
_COMPUTATION = re.compile(r"^(ENTRY )?(%[\w.\-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_HOST_CALL = re.compile(r'custom_call_target="[^"]*callback')


def has_custom_call(hlo: str) -> bool:
    """XLA cannot see into one, such as native code or a routine of LAPACK, and leaves its work out of every count."""
    return ', custom_call_target="' in hlo


def digest_of(hlo: str) -> str | None:
    """It ignores names, metadata and order. `None` if the text does not tell what runs, as with a call into Python.

    Every name stands for the digest of its definition, which HLO prints before its uses.
    """
    if _HOST_CALL.search(hlo):
        return None
    digests: dict[str, str] = {}
    for is_entry, computation, body in _COMPUTATION.findall(_METADATA.sub("", hlo)):
        instructions = []
        for line in body.splitlines():
            head, _, definition = line.strip().partition(" = ")
            role, _, name = head.rpartition(" ")
            digests[name] = _hashed(_NAME.sub(lambda use: digests.get(use[0], use[0]), definition))
            instructions.append(role + digests[name])
        digests[computation] = _hashed(" ".join(sorted(instructions)))
        if is_entry:
            return digests[computation]
    return None


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
