"""Libraries of shape functions, which say what shapes an op gives for the shapes that it takes."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_function, declare_return, verify_return, verify_visibility
from tensorlab.dialects.shape.dialect import shape
from tensorlab.ir import ArrayAttr, Op, SymbolRefAttr, VerifyError, require, suggestion, symbols_in

LIBRARIES = "shape.lib"
"""The attribute in which a module names its libraries."""


def _verify_library(op: Op) -> None:
    verify_visibility(op)
    require(len(op.regions[0].blocks) <= 1, "takes one block.")


shape.op(
    "function_library",
    "Holds shape functions, and maps the names of ops to them.",
    attrs={"sym_name": "symbol-name", "sym_visibility?": "string", "mapping": "dict"},
    regions={"body?": None},
    traits="symbol symbol_table isolated no_terminator default_dialect",
    syntax="$sym_name attr-dict-with-keyword $body `mapping` $mapping",
    verify=_verify_library,
)
declare_function(shape, "A function that computes shapes.", "default_dialect")
declare_return(shape, "return", "Leaves a `shape.func` with its results.", "func", verify_in=verify_return)


def libraries_of(table: Op) -> list[Op]:
    """The libraries that a module names."""
    attr, symbols, libraries = table.attrs.get(LIBRARIES), symbols_in(table), []
    for name in attr.items if isinstance(attr, ArrayAttr) else [attr] if attr else []:
        if not isinstance(name, SymbolRefAttr):
            raise VerifyError(f"needs symbols in '{LIBRARIES}', not {name!r}.")
        library = symbols.get(name.name)
        for inner in name.nested:
            library = library and symbols_in(library).get(inner)
        if library is None:
            raise VerifyError(f"names the library {name}, which is not defined.{suggestion(name.name, symbols, '@')}")
        require(library.name == "shape.function_library", f"names {name}, which is not a shape.function_library.")
        libraries.append(library)
    return libraries


def _verify_attribute(op: Op, name: str) -> None:
    if name != LIBRARIES:
        return
    require("symbol_table" in op.decl.traits, f"holds no symbols, so it cannot have '{LIBRARIES}'.")
    mapped: set[str] = set()
    for library in libraries_of(op):
        for op_name in library["mapping"]:
            require(op_name not in mapped, f"has more than one shape function for '{op_name}'.")
            mapped.add(op_name)


shape.verify_attribute = _verify_attribute
