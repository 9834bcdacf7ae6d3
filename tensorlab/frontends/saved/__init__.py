"""A module as two files: text that MLIR's tools can read, and its large constants in a safetensors file beside it.

The text's module has the attribute `tensorlab.saved`, which names the other file and says how the entry is called.
Reading runs no code and imports nothing that the files name.
"""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tensorlab.frontends.saved.weights import SavingPrinter, Stored, write_weights
from tensorlab.ir import DictAttr, Error, IntegerAttr, Module, ParseError, StringAttr, UnsupportedError, i64
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.locations import Source
from tensorlab.rewrite.provisional import require_final_sizes
from tensorlab.syntax import AttributeParser, parse_source, resources_of, source_of, spell_section
from tensorlab.syntax.saving import destination, replacing, write
from tensorlab.syntax.weights import stamp_of, weights_of

FORMAT = 1

_HEADER = "tensorlab.saved"
_HEADER_TEXT = re.compile(r'tensorlab\.saved = (\{(?:"(?:[^"\\\n]|\\.)*+"|[^"{}])*+\})')
_OTHER_FORMATS = ".onnx", ".toy", ".safetensors", ".pt", ".pth"


def save(m: Module, path: str | os.PathLike[str]) -> None:
    """Writes a module as text that MLIR's tools can read. `load` gives it back, with its weights, layers and pytrees.

    Each weight, and each other constant of 1 KB or more, appears in the text as `dense_resource<name>`. Its data goes,
    under that name, into a safetensors file whose path is the text's with `.safetensors` added. A dtype that
    safetensors cannot give to NumPy is stored as bytes.

    The module's attribute `tensorlab.saved` holds the format's number (1), the name of the other file, a stamp, and the
    pytrees and names of the arguments and results. The safetensors file has the same stamp, and `load` refuses one with
    another.

    Example arguments and derivative rules written in Python are not saved. If saving fails, both files stay as they
    were.
    """
    if not isinstance(m, Module):
        raise Error(f"save takes a Module, then a file's name, but the first is a {type(m).__name__}.")
    require_final_sizes(m)
    file = destination(path, "program")
    if file.suffix.lower() in _OTHER_FORMATS:
        raise Error(f"save writes MLIR's text, which a {file.suffix} file does not hold. End the name with .mlir.")
    header, weights = _calling_convention(m), weights_of(m)
    if not weights:
        write(file, _text(m, header, SavingPrinter(weights)))
        return
    beside = _weights_file(file)
    header |= {"weights": beside.name, "stamp": stamp_of(weights)}
    with replacing(file) as text_draft, replacing(beside) as weights_draft:
        text_draft.write_bytes(_text(m, header, SavingPrinter(weights)))
        write_weights(weights_draft, weights, header["stamp"])


def _weights_file(file: Path) -> Path:
    """Not `model.safetensors`, which is where a model's folder already has its weights."""
    return file.with_name(f"{file.name}.safetensors")


def _text(m: Module, header: dict[str, str], printer: SavingPrinter) -> bytes:
    entries = {"format": IntegerAttr(FORMAT, i64), **{name: StringAttr(text) for name, text in header.items()}}
    text = printer.module(m.with_op(m.op.replace(attrs={_HEADER: DictAttr.of(entries)})) if header else m)
    return text.encode()


def _calling_convention(m: Module) -> dict[str, str]:
    if "pytrees" not in m.metadata:
        return {}
    from tensorlab.frontends.saved.calls import spell_convention  # JAX is loaded, since it made the pytrees.

    return {"call": spell_convention(m.metadata)}


def is_saved(text: str) -> bool:
    return _HEADER_TEXT.search(text) is not None


def read_mlir(text: str, *, filename: str | os.PathLike[str] | None = None) -> Module:
    """`parse`, and if `save` wrote the text, all that it kept. The weights are looked for beside `filename`."""
    source = source_of(text, filename)
    if not (found := _HEADER_TEXT.search(source.text)):
        return parse_source(source)
    try:
        header = _read_header(found[1])
        with ExitStack() as files:
            stored = None
            if "weights" in header:
                file = _find_weights(Path(source.name).expanduser(), header["weights"])
                stored = Stored(file, header["stamp"], files)
            module = parse_source(source, stored)
        if _HEADER not in module.op.attrs:  # It stood in a comment, or on another op.
            return module
        return Module(module.op.replace(attrs={_HEADER: None}), MappingProxyType(_metadata(header)))
    except Error as error:
        raise error.at(source.place(found.start())) from None


def _read_header(text: str) -> dict[str, Any]:
    try:
        header: dict[str, Any] = AttributeParser(Source("", text)).attribute().value
    except ParseError as error:
        raise ParseError(error.message) from None
    if (format := header.pop("format", None)) != FORMAT:
        raise UnsupportedError(f"this file has format {format}, and this release of tensorlab reads format {FORMAT}.")
    if not all(isinstance(text, str) for text in header.values()) or ("weights" in header) != ("stamp" in header):
        raise ParseError(f"{_HEADER} is not as tl.save wrote it.")
    return header


def _find_weights(file: Path, name: str) -> Path:
    """Both files may have been renamed, or the text may be what another tool made of the saved one."""
    candidates = [*([_weights_file(file)] if file.name else []), file.parent / Path(name).name]
    for candidate in candidates:
        if os.path.isfile(candidate):
            return candidate
    raise Error(f"the weights are in {name}, which is not beside this file. Keep the two files together.")


def _metadata(header: dict[str, Any]) -> dict[str, object]:
    if "call" not in header:
        return {}
    with uninterrupted():
        from tensorlab.frontends.saved.calls import read_convention  # Loads JAX.

    return read_convention(header["call"])
