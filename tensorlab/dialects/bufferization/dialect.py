"""The dialect itself, and the attributes that it puts on functions and on other ops."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.ir import Attribute, Dialect, Op, StringAttr, own_effects, require, suggestion
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.layouts import StridedLayout

bufferization = Dialect("bufferization", "The way from tensors to memrefs, and the freeing of memory on that way.")
bufferization.is_partial = True

MANUAL = "bufferization.manual_deallocation"


def _verify_attribute(op: Op, name: str) -> None:
    require(name == MANUAL, f"cannot have '{name}', which is not an attribute of ops.")
    effects = {effect for effect, _ in own_effects(op)}
    require(effects & {"allocate", "free"}, f"neither allocates nor frees memory, so it cannot have '{name}'.")


_OF_ARGUMENTS: dict[str, tuple[str, Callable[[Attribute], bool]]] = {
    "bufferization.writable": ("true or false", lambda value: str(value) in ("true", "false")),
    "bufferization.buffer_layout": ("a layout", lambda value: isinstance(value, AffineMap | StridedLayout)),
    "bufferization.access": (
        "none, read, write or read-write",
        lambda value: isinstance(value, StringAttr) and value.string in ("none", "read", "write", "read-write"),
    ),
}


def _verify_argument_attribute(name: str, value: Attribute) -> None:
    require(name in _OF_ARGUMENTS, f"cannot give an argument '{name}'.{suggestion(name, _OF_ARGUMENTS)}")
    wanted, is_valid = _OF_ARGUMENTS[name]
    require(is_valid(value), f"needs {wanted} for '{name}', not {value}.")


bufferization.verify_attribute = _verify_attribute
bufferization.verify_argument_attribute = _verify_argument_attribute
