"""Whether XLA made the same program twice: a digest of optimised HLO that ignores names, metadata and order."""

from __future__ import annotations

import hashlib
import re

_METADATA = re.compile(r', metadata=\{(?:"(?:\\.|[^"\\])*"|[^"}])*\}')
_NAME = re.compile(r"%[\w.\-]+")
_COMPUTATION = re.compile(r"^(ENTRY )?(%[\w.\-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_HOST_CALL = re.compile(r'custom_call_target="[^"]*callback')


def digest_of(hlo: str) -> str | None:
    """`None` if the text does not tell what runs, as when the program calls back into Python.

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
