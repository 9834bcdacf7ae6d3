"""Text in and out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache

from tensorlab.ir import Block, Module, Node, Op, Region, Type, Value, verify
from tensorlab.ir.limits import MAX_PRINTED_BYTES, MAX_SPELLED_BYTES, without_collection
from tensorlab.ir.locations import Source
from tensorlab.ir.uses import attributes_in
from tensorlab.syntax.abridging import AbridgingPrinter
from tensorlab.syntax.attribute_parser import AttributeParser, StoredWeights
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.elements import Custom
from tensorlab.syntax.formats import compile_syntax
from tensorlab.syntax.parser import Parser
from tensorlab.syntax.printer import Printer
from tensorlab.syntax.resources import resources_among, resources_of, spell_section
from tensorlab.syntax.sources import naming_the_printing, read_text, refuse_vhlo, source_of
from tensorlab.syntax.weights import left_out_of, without_weights, written_bytes


def parse(text: str, *, filename: str | os.PathLike[str] | None = None) -> Module:
    """Reads the text of MLIR 22, in custom or generic form, and verifies it.

    Ops, types and attributes that tensorlab does not have are kept as written. Windows line ends, non-breaking and
    zero-width spaces, and a Markdown fence around the whole text are accepted, as they are in Toy and in rules. A word
    processor's curly quote, dash or arrow is an error that names the character.

    Not read: bytecode, VHLO, resources of dialects other than `builtin`, StableHLO ops on quantised types, and a use
    above its definition at the top level of a module.

    Read and printed, but neither folded nor run: scalable vectors, `sparse<...>` constants, elided weights, integers
    wider than 64 bits, `tf32`, `f80` and `f128`. Six-bit floats run only on `reference`, in the ops that NumPy
    computes.

    Args:
        filename: The name by which errors refer to the text.
    """
    return parse_source(source_of(text, filename))


def parse_source(source: Source, stored: StoredWeights | None = None) -> Module:
    refuse_vhlo(source)
    with without_collection(), naming_the_printing(source):
        module = Parser(source, stored or left_out_of(source)).module()
        verify(module)
    return module


@lru_cache(maxsize=256)
def parse_type(text: str) -> Type:
    parser = AttributeParser(source_of(text))
    type = parser.type()
    if parser.peek():
        parser.expected("the end of the type")
    return type


def printed(node: Node | Value) -> str:
    """What `str` gives: the text, but without large constants if they would swamp it."""
    attrs = attributes_in(_ops_of(node))
    named = resources_among(attrs)
    if written_bytes(named) > MAX_PRINTED_BYTES or written_bytes(attrs) > MAX_SPELLED_BYTES:
        return without_weights(node) if isinstance(node, Module) else to_text(node, brief=True)
    return to_text(node) if isinstance(node, Module) and named else Printer().node(node)


def _ops_of(node: Node | Value) -> Sequence[Op]:
    match node:
        case Module(op=op) | (Op() as op):
            return [op]
        case Region():
            return [op for block in node.blocks for op in block.ops]
    return node.ops if isinstance(node, Block) else []


def to_text(node: Node | Value, *, generic: bool = False, locations: bool = False, brief: bool = False) -> str:
    if isinstance(node, Module) and not brief and (resources := resources_of(node)):
        return AbridgingPrinter(resources, generic=generic, locations=locations).node(node) + spell_section(resources)
    return Printer(generic=generic, locations=locations, brief=brief).node(node)
