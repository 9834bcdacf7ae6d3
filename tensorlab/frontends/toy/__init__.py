"""The Toy language of MLIR's tutorial: `parser` reads its source into an `ast`, from which `generator` makes IR."""

from __future__ import annotations

import os
from types import MappingProxyType

from tensorlab.frontends.toy.generator import generate
from tensorlab.frontends.toy.parser import ToyParser
from tensorlab.ir import Module
from tensorlab.syntax import source_of


def from_toy(source: str, *, filename: str | os.PathLike[str] | None = None) -> Module:
    """A Toy program as a module in the `toy` dialect. Its syntax tree is in `module.metadata["ast"]`.

    Errors mention `filename`.
    """
    program = ToyParser(source_of(source, filename)).program()
    return Module(generate(program).op, MappingProxyType({"ast": program}))
