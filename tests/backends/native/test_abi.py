"""The structs in `runtime/xla.ll` are laid out as in the header that jaxlib ships."""

import ctypes
import re
from pathlib import Path

import jax.ffi
import pytest
from llvmlite import binding as llvm

from tensorlab.backends.native.engine import engine, runtime_source

HEADER = re.sub(r"//.*", "", Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text())


def members(name):
    return re.search(rf"struct {name} \{{(.*?)\}}", HEADER, re.DOTALL)[1].split(";")[:-1]


def c_type(text):
    """Whatever is neither a pointer, a 64-bit number nor a struct is an `int` or an enum."""
    if "*" in text or "STRUCT_FIELD" in text or text.split()[0] in ("size_t", "int64_t"):
        return ctypes.c_int64
    if f"struct {text.split()[0]} {{" not in HEADER:
        return ctypes.c_int32
    fields = [(f"field{at}", c_type(member)) for at, member in enumerate(members(text.split()[0]))]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


def offsets_in(name, count):
    struct = llvm.parse_assembly(f"{runtime_source()}\n@it = external global %{name}", llvm.create_context())
    layout = struct.get_global_variable("it").global_value_type
    return [engine().machine.target_data.get_element_offset(layout, at) for at in range(count)]


@pytest.mark.parametrize(
    ("ours", "theirs", "count"),
    [
        ("Version", "Api_Version", 4),
        ("Metadata", "Metadata", 4),
        ("Buffer", "Buffer", 4),
        ("Buffers", "Args", 5),
        ("Buffers", "Rets", 5),
        ("CallFrame", "CallFrame", 7),
        ("Api", "Api", 5),
        ("ErrorArgs", "Error_Create_Args", 4),
        ("ScheduleArgs", "ThreadPool_Schedule_Args", 5),
        ("ThreadsArgs", "ThreadPool_NumThreads_Args", 4),
    ],
)
def test_offsets(ours, theirs, count):
    c_struct = c_type(f"XLA_FFI_{theirs}")
    assert offsets_in(ours, count) == [getattr(c_struct, f"field{at}").offset for at in range(count)]


def test_the_engine_may_be_started_twice():
    """As it is by two threads at once, or again after an interrupt."""
    assert engine.__wrapped__() is engine()


def test_the_metadata_follows_the_start_of_its_extension():
    start = c_type(members("XLA_FFI_Metadata_Extension")[0])
    whole = c_type("XLA_FFI_Metadata_Extension")
    assert offsets_in("MetadataExtension", 4) == [0, start.field1.offset, start.field2.offset, whole.field1.offset]


def test_the_functions_that_are_called_by_number():
    functions = re.findall(r"FIELD\(XLA_FFI_(\w+)\)", "".join(members("XLA_FFI_Api")))
    assert [functions[at] for at in (0, 11, 12)] == ["Error_Create", "ThreadPool_Schedule", "ThreadPool_NumThreads"]
