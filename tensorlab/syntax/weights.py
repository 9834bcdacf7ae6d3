"""Text that names its large constants and does not hold them.

`print` writes such a text if they would run to megabytes. Its first line says so, with a stamp by which `parse` finds
them again for as long as they are in memory.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import count
from weakref import WeakValueDictionary

from tensorlab.ir import Attribute, DenseAttr, Module, Op, ParseError, ResourceAttr, ShapedType, counted
from tensorlab.ir.attributes import bare_or_quoted
from tensorlab.ir.buffers import bytes_of
from tensorlab.ir.locations import Source
from tensorlab.ir.uses import attributes_in
from tensorlab.syntax.abridging import AbridgingPrinter
from tensorlab.syntax.attribute_parser import StoredWeights
from tensorlab.syntax.resources import resources_of, spell_section

_LARGE = 1024
"""In bytes."""

_RESERVED = "__metadata__"
"""Of safetensors."""

_NOTICE = re.compile(r"// Left out: [^\n(]*\(stamp ([0-9a-f]{8})\)")

Weights = Mapping[str, DenseAttr]


def constants_in(ops: Iterable[Op]) -> dict[DenseAttr, None]:
    """Each one once, in program order."""
    return dict.fromkeys(attr for attr in attributes_in(ops) if isinstance(attr, DenseAttr))


def written_bytes(attrs: Iterable[Attribute]) -> int:
    """How many a complete text spells out. A blob is whole even if all its elements are the same."""
    constants = [each for each in attrs if isinstance(each, DenseAttr)]
    return sum((each.blob if isinstance(each, ResourceAttr) else each).data.nbytes for each in constants)


def weights_of(module: Module) -> Weights:
    """By a name that is the constant's own, if it has one that no other took."""
    constants = constants_in([module.op])
    kept = {blob.name for attr, blobs in resources_of(module).items() if attr not in constants for blob in blobs}
    taken, weights = {_RESERVED, *kept}, {}
    numbers = count()
    for attr in sorted(constants, key=lambda attr: not isinstance(attr, ResourceAttr)):
        if isinstance(attr, ResourceAttr) or attr.data.nbytes >= _LARGE:
            name = stem = attr.blob.name if isinstance(attr, ResourceAttr) else "constant"
            while name in taken or not name.isprintable():
                name = f"{stem if stem.isprintable() else 'constant'}_{next(numbers)}"
            taken.add(name)
            weights[name] = attr
    return weights


def stamp_of(weights: Weights) -> str:
    """A checksum, so that a text is not read with the weights of another."""
    total = 0
    for attr in weights.values():
        total = zlib.crc32(bytes_of(attr.data).data, total)
    return f"{total:08x}"


class NamingPrinter(AbridgingPrinter):
    """Writes the name of each weight in place of its elements."""

    def __init__(self, weights: Weights, *, locations: bool = False) -> None:
        super().__init__((), locations=locations)
        self.names_of: dict[Attribute, str] = {attr: name for name, attr in weights.items()}

    def attribute(self, attr: Attribute) -> str:
        if isinstance(attr, DenseAttr) and attr in self.names_of:
            return f"dense_resource<{bare_or_quoted(self.names_of[attr])}> : {attr.type}"
        return super().attribute(attr)

    def module(self, module: Module) -> str:
        """With the blobs that are no weights: those of attributes that we do not look into."""
        inline = {attr: blobs for attr, blobs in resources_of(module).items() if attr not in self.names_of}
        return self.node(module) + spell_section(inline) * bool(inline)


_left_out: WeakValueDictionary[tuple[str, str, ShapedType], DenseAttr] = WeakValueDictionary()


class _Abridged(str):
    """Holds on to what it leaves out, so that it can be parsed after its module has gone."""

    weights: Weights

    def __reduce__(self) -> tuple[object, ...]:
        return str, (self[:],)


def without_weights(module: Module) -> str:
    stamp = stamp_of(weights := weights_of(module))
    _left_out.update({(stamp, name, attr.type): attr for name, attr in weights.items()})
    amount = f"{counted(len(weights), 'weight')}, {written_bytes(weights.values()) / 1e6:,.1f} MB"
    notice = f"// Left out: {amount} (stamp {stamp}). tl.save(m, path) and m.text() keep them.\n"
    text = _Abridged(notice + NamingPrinter(weights).module(module))
    text.weights = weights
    return text


def left_out_of(source: Source) -> StoredWeights | None:
    """What `print` left out of this text. A file is never completed from memory, or it would seem to be whole."""
    if not (notice := _NOTICE.search(source.text)):
        return None

    def find(name: str, type: ShapedType) -> Attribute:
        if os.path.isfile(source.name) or (weight := _left_out.get((notice[1], name, type))) is None:
            raise ParseError(
                f"print left out the weights of this text, and '{name}', a {type}, is not at hand. Write the module "
                "with tl.save. To read the text without its weights, delete the line that starts with '// Left out'."
            )
        return weight

    return find
