"""The layer that a node belongs to, from the names and notes that exporters leave."""

from __future__ import annotations

import re
from itertools import pairwise

import onnx

from tensorlab.ir import UNKNOWN, Location
from tensorlab.ir.locations import FileLocation

_FRAME = re.compile(r'^\s*File "([^"\n]+)", line (\d{1,9})', re.MULTILINE)


def layer_of(node: onnx.NodeProto, previous: str) -> str:
    """As in `encoder/layer.0/dense`. `previous` is that of the node before."""
    notes = {entry.key: str(entry.value) for entry in node.metadata_props}
    if stack := notes.get("pkg.torch.onnx.name_scopes"):  # As in "['', 'encoder', 'encoder.layer.0', 'linear']".
        return _relative(re.findall(r"'([^']*)'", stack)[:-1])
    if re.fullmatch(rf"node_{re.escape(node.op_type)}_\d+", str(node.name)):  # PyTorch's optimiser has made it.
        return previous
    *outer, last = str(node.name).split("/")
    is_automatic = outer and re.fullmatch(rf"{re.escape(node.op_type)}(_\w*)?", last)
    return _relative(outer if is_automatic else [*outer, last])


def _relative(names: list[str]) -> str:
    """Each name may repeat that of the layer around it."""
    return "/".join(name.removeprefix(f"{outer}.") for outer, name in pairwise(["", *names]) if name)


def source_of(node: onnx.NodeProto) -> Location:
    """The line of Python that the node was exported from."""
    stack = "".join(str(entry.value) for entry in node.metadata_props if entry.key == "pkg.torch.onnx.stack_trace")
    frames = _FRAME.findall(stack)
    return FileLocation(frames[-1][0], int(frames[-1][1]), 1) if frames else UNKNOWN
