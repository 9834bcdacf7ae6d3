"""Text in and out."""

from __future__ import annotations

import os
from functools import lru_cache

from tensorlab.ir import Module, Node, Type, Value, verify
from tensorlab.ir.limits import without_collection
from tensorlab.syntax.abridging import AbridgingPrinter
from tensorlab.syntax.attribute_parser import AttributeParser
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.elements import Custom
from tensorlab.syntax.formats import compile_syntax
from tensorlab.syntax.parser import Parser
from tensorlab.syntax.printer import Printer
from tensorlab.syntax.resources import resources_of, spell_section
from tensorlab.syntax.sources import naming_the_printing, read_text, refuse_vhlo, source_of


def parse(text: str, *, filename: str | os.PathLike[str] | None = None) -> Module:
    """Reads MLIR's text, in custom or generic form, and verifies it. Errors mention `filename`."""
    refuse_vhlo(source := source_of(text, filename))
    with without_collection(), naming_the_printing(source):
        module = Parser(source).module()
        verify(module)
    return module


@lru_cache(maxsize=256)
def parse_type(text: str) -> Type:
    parser = AttributeParser(source_of(text))
    type = parser.type()
    if parser.peek():
        parser.expected("the end of the type")
    return type


def to_text(node: Node | Value, *, generic: bool = False, locations: bool = False, brief: bool = False) -> str:
    if isinstance(node, Module) and not brief and (resources := resources_of(node)):
        return AbridgingPrinter(resources, generic=generic, locations=locations).node(node) + spell_section(resources)
    return Printer(generic=generic, locations=locations, brief=brief).node(node)
