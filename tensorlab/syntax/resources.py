"""The section `{-# ... #-}` that ends a file, and holds the bytes of each `dense_resource<name>`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np

from tensorlab.ir import Attribute, Error, Module, OpaqueAttr, UnsupportedError
from tensorlab.ir.attributes import Blob, bare_or_quoted
from tensorlab.ir.numbers import ResourceAttr
from tensorlab.ir.uses import attributes_in
from tensorlab.syntax.scanner import Scanner

OPENER, _CLOSER = "{-#", "#-}"
REFERENCE = re.compile(r'dense_resource\s*<\s*([\w$.]+|"(?:[^"\\\n]|\\.)*")\s*>')


def read_section(scanner: Scanner) -> list[Blob]:
    """The blobs in the section that comes next. External resources are notes for tools, and are skipped as comments."""
    blobs: list[Blob] = []

    def dialect() -> None:
        start = scanner.position
        if (name := _key(scanner)) != "builtin":
            message = f"tensorlab does not read the resources of the dialect '{name}'."
            raise UnsupportedError(message, scanner.location(start))
        blobs.extend(scanner.bracketed("{", lambda: _blob(scanner), "}"))

    def tool() -> None:
        _key(scanner)
        scanner.bracketed("{", lambda: (_key(scanner), scanner.next()), "}")

    def group() -> None:
        readers = {"dialect_resources": dialect, "external_resources": tool}
        read = readers[scanner.choice(readers)]
        scanner.expect(":")
        scanner.bracketed("{", read, "}")

    scanner.bracketed(OPENER, group, _CLOSER)
    return blobs


def _key(scanner: Scanner) -> str:
    name = scanner.key("a resource's name")
    scanner.expect(":")
    return name


def _blob(scanner: Scanner) -> Blob:
    name, literal = _key(scanner), scanner.peek()
    try:
        raw = bytes.fromhex(literal[3:-1]) if literal.startswith('"0x') else b""
    except ValueError:
        raw = b""
    alignment = int.from_bytes(raw[:4], "little")
    if len(raw) < 4 or alignment.bit_count() > 1:
        scanner.fail("a resource is a string in hexadecimal: four bytes of alignment, a power of two, then the data.")
    scanner.next()
    return Blob(name, alignment, np.frombuffer(raw, np.uint8)[4:])


def resources_of(module: Module) -> dict[Attribute, tuple[Blob, ...]]:
    """The attributes that are written with the names of blobs. A constant whose name is taken is not among them."""
    return resources_among(attributes_in([module.op]))


def resources_among(attrs: Collection[Attribute]) -> dict[Attribute, tuple[Blob, ...]]:
    found: dict[Attribute, tuple[Blob, ...]] = {a: a.blobs for a in attrs if isinstance(a, OpaqueAttr) and a.blobs}
    named: dict[str, Blob] = {}
    for blob in chain.from_iterable(found.values()):
        if named.setdefault(blob.name, blob) is not blob:
            raise Error(f"this module has two different resources named {bare_or_quoted(blob.name)}.")
    for attr in attrs:
        if isinstance(attr, ResourceAttr) and named.setdefault(attr.blob.name, attr.blob) is attr.blob:
            found[attr] = (attr.blob,)
    return found


def spell_section(resources: Mapping[Attribute, tuple[Blob, ...]]) -> str:
    entries = ",\n".join(f"      {blob}" for blob in dict.fromkeys(chain.from_iterable(resources.values())))
    return f"\n{OPENER}\n  dialect_resources: {{\n    builtin: {{\n{entries}\n    }}\n  }}\n{_CLOSER}\n"
