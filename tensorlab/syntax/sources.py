"""Getting clean text from files and strings, as people save and paste them."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorlab.ir import Error, ParseError, UnsupportedError
from tensorlab.ir.locations import FileLocation, Source

_FENCE = re.compile(r"\A\s*+((?P<mark>`{3,}+|~{3,}+)[^`\n]*+)\n.*((?P=mark))\s*+\Z", re.DOTALL)
_WRAPPING = re.compile(r"\n[ \t]*+(```|~~~|%%tensorir)")
_ODD_SPACE = re.compile(r"""("(?:[^"\\\n]|\\.)*+")|([\u200b\u2060\ufeff])|([\u2028\u2029])|[^\S\0-\x7f]""")
_VHLO_OP = re.compile(r'^[ \t]*+(?:%[^=\n]*+= *+)?"?(vhlo\.\w+_v\d+)', re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|//.*')
_UNREADABLE = {
    "--mlir-print-skip-regions": re.compile(r"\{\.\.\.\}"),
    "--mlir-pretty-debuginfo": re.compile(r' (?:\[unknown\]|(?!\[?\d++:)[^\s":]++:\d++:\d++)(?:[,)]|$)'),
}
_DESERIALIZE = (
    "import sys; from jaxlib.mlir import ir; from jaxlib.mlir.dialects import stablehlo; "
    "print(stablehlo.deserialize_portable_artifact(ir.Context(), sys.stdin.buffer.read()))"
)


def source_of(text: str, name: str | os.PathLike[str] | None = None) -> Source:
    """The text without a byte-order mark, foreign line ends, odd spaces or a Markdown fence. Line numbers are kept."""
    if isinstance(text, bytes):
        _refuse_bytecode(text, os.fspath(name or "this"))
    if not isinstance(text, str):
        hint = " To read a file, use tl.load." if isinstance(text, os.PathLike) else ""
        raise Error(f"expected the text of a program, not {type(text).__name__}.{hint}")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = _ODD_SPACE.sub(lambda found: found[1] or ("" if found[2] else "\n" if found[3] else " "), text)
    if fence := _FENCE.match(text):
        text = text[: fence.start(1)] + text[fence.end(1) : fence.start(3)]
    source = Source(os.fspath(name) if name else "", text)
    if found := _WRAPPING.search(f"\n{text}"):
        what = "the first line of a notebook cell" if found[1] == "%%tensorir" else "a Markdown fence"
        raise ParseError(f"this is {what}. Give the program alone.", source.place(found.start(1) - 1))
    return source


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        data = Path(path).expanduser().read_bytes()
    except (OSError, ValueError, TypeError) as error:
        raise Error(f"cannot read {str(path)[:200]!r}: {getattr(error, 'strerror', None) or error}.") from None
    return decode(data, str(path))


def decode(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark: the encodings that JSON has too."""
    _refuse_bytecode(data, name)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        place = FileLocation(name, error.object.count(b"\n", 0, error.start) + 1, 1)
        message = f"this is not {error.encoding.upper()} text. Save the file with the UTF-8 encoding."
        raise ParseError(message, place) from None


# Formats that another tool must convert.


def _refuse_bytecode(data: bytes, name: str) -> None:
    """After the magic number and a version comes the name of the program that wrote it."""
    if data.startswith(b"ML\xefR"):
        what, command = "MLIR bytecode", "mlir-opt --allow-unregistered-dialect"
        if b"StableHLO_v" in data[:24]:
            what, command = "a portable StableHLO artifact, in VHLO bytecode", f'python -c "{_DESERIALIZE}"'
        file = path if os.path.isfile(path := os.path.expanduser(name)) else "FILE"
        command += f" < {shlex.quote(file)} > {shlex.quote(f'{file}.mlir')}"
        raise UnsupportedError(f"{name} is {what}. Turn it into text with:\n  {command}")
    if re.match(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", data):  # A version, then another of its fields.
        raise UnsupportedError(f"{name} is an ONNX model. Give it a name that ends in .onnx, or use tl.from_onnx.")
    if re.match(rb"PK\x03\x04.{26}[^\0]*/data\.pkl|\x80\x02\x8a\x0a|.{4}\0{4}\{\"", data, re.DOTALL):
        advice = "Load them into their model, and pass that to tl.from_torch. After tl.save, open the .mlir file."
        raise UnsupportedError(f"{name} holds weights, but no program. {advice}")


def refuse_vhlo(source: Source) -> None:
    """VHLO could be kept as foreign ops, but then a program that can run would not."""
    if "vhlo." in source.text and (found := _VHLO_OP.search(source.text)):
        command = "stablehlo-opt --vhlo-to-version=target=current --vhlo-legalize-to-stablehlo FILE"
        message = f"this is VHLO, the versioned form of StableHLO. Convert it with: {command}"
        raise UnsupportedError(message, source.place(found.start(1)))


# Text that MLIR prints, but does not read.


@contextmanager
def naming_the_printing(source: Source) -> Iterator[None]:
    """Gives an error inside it the real cause, if that is how the text was printed."""
    try:
        yield
    except Error as error:
        place = error.location.place if error.location else None
        line = _STRING_OR_COMMENT.sub('""', place.source_line()) if place else ""
        for flag, sign in _UNREADABLE.items():
            if sign.search(line):
                message = f"this was printed with {flag}, which no tool can read back. Print it without that flag."
                raise ParseError(message, error.location) from None
        if source.text.count("// -----// IR Dump ") > 1:
            hint = "This is a log of several dumps: open it with tl.load_trace, tensorlab check or tensorlab view."
            raise type(error)(f"{error.message} {hint}", error.location) from None
        raise
