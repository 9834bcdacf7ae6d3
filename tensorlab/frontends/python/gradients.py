"""What `with tl.custom_grad() as d:` binds, while the statements of the range are read."""

from __future__ import annotations

from dataclasses import replace

from tensorlab.frontends.python.code import Code, Draft
from tensorlab.frontends.python.values import Buffer, Object, View, describe
from tensorlab.frontends.python.views import in_memory, read
from tensorlab.ir import UnsupportedError


def version(code: Code, array: Object) -> View:
    if not isinstance(array, View):
        raise UnsupportedError(f"a version is one of an array, not of {describe(array)}. A variable keeps a number.")
    if array != array.buffer.whole:
        array = in_memory(code, read(code, array))
    memref = code.create("loop.mark_version", [array.buffer.memref], value_name=code.assignee).result
    return Buffer(memref, array.kind, array.shape, code.clock, is_version=True).whole


class Gradients:
    version = staticmethod(version)

    def __init__(self) -> None:
        self.block: Draft | None = None
        """What comes before the backward code, while that is read."""
        self.since = 0
        """When the backward code began, on the clock of `Code`."""
        self._buffers: dict[Buffer, Buffer] = {}

    @property
    def backward(self) -> bool:
        raise UnsupportedError("'.backward' is supported only as the test of a range's last statement, without else.")

    def of(self, code: Code, array: Object) -> View:
        if self.block is None:
            raise UnsupportedError("a gradient can be used only under the range's last statement, 'if d.backward:'.")
        if not isinstance(array, View) or array.kind.dtype.kind != "f":
            raise UnsupportedError(f"only an array of floats has a gradient here, and this is {describe(array)}.")
        if (source := array.buffer) not in self._buffers:
            if source.born > self.since:
                raise UnsupportedError("an array that the backward code makes has no gradient.")
            name = source.memref.name if source.memref.is_named else None
            with code.inside(self.block):
                op = code.create("loop.gradient", [source.memref], value_name=name and f"d{name}")
            self._buffers[source] = Buffer(op.result, source.kind, source.shape, self.since + 1)
        return replace(array, buffer=self._buffers[source])
