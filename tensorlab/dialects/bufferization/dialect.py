"""The dialect itself, and the attributes that it puts on functions and on other ops."""

from __future__ import annotations

from tensorlab.ir import Dialect, Op, own_effects, require

bufferization = Dialect("bufferization", "The way from tensors to memrefs, and the freeing of memory on that way.")
bufferization.is_partial = True

MANUAL = "bufferization.manual_deallocation"


def _verify_attribute(op: Op, name: str) -> None:
    require(name == MANUAL, f"cannot have '{name}', which is not an attribute of ops.")
    effects = {effect for effect, _ in own_effects(op)}
    require(effects & {"allocate", "free"}, f"neither allocates nor frees memory, so it cannot have '{name}'.")


bufferization.verify_attribute = _verify_attribute
