"""The pages on the Python interface, from docstrings."""

import inspect
import re
from functools import cached_property
from itertools import groupby

from sphinx.pycode import ModuleAnalyzer
from support.public_objects import PUBLIC, examples

import tensorlab as tl
from reference.markup import paragraphs
from tensorlab.ir import Attribute, Location, Type
from tensorlab.ir.machine import Machine

_ARGUMENTS = re.compile(r"^Args:\n((?: .*\n?)+)", re.MULTILINE)
_HOOKS = ("visit_", "leave_", "mutate_")
_FAMILIES = {"Attribute": Attribute, "Location": Location, "Machine": Machine, "Type": Type}
"""The example of each is of one subclass, whose docstring says too little."""


def docstring(thing):
    """Docstrings are Markdown, but for the lines under `Args:`."""

    def as_list(arguments):
        return re.sub(r"^    (\*{0,2}\w[\w, *]*):", r"- `\1`:", arguments[1], flags=re.MULTILINE)

    return _ARGUMENTS.sub(as_list, inspect.getdoc(thing) or "")


def signature(function):
    """Without the annotations, most of which name private types."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def directive(kind, name, *texts, depth=0):
    fence = "`" * (6 - depth)
    return f"{fence}{{py:{kind}}} {name}\n\n{paragraphs(*texts)}\n{fence}"


def field_text(cls, name):
    """The string under a field in the source."""
    for base in cls.__mro__:
        if base.__module__.startswith("tensorlab"):
            notes = ModuleAnalyzer.for_module(base.__module__).find_attr_docs()
            if lines := notes.get((base.__name__, name)):
                return "\n".join(lines)
    return ""


def members(cls, label):
    names = PUBLIC[label].members.split() if label in PUBLIC else []
    for name in [*names, *(name for name in vars(cls) if name.startswith(_HOOKS))]:
        member = getattr(cls, name, None)
        if cls is not tl.Module and name in ("graph", "widget") and member is getattr(tl.Module, name):
            yield directive("method", f"{name}(...)", f"As {{py:meth}}`Module.{name}`.", depth=1)
        elif inspect.isfunction(member) or inspect.ismethod(member):
            yield directive("method", name + signature(member), docstring(member), depth=1)
        elif isinstance(member, property | cached_property):
            yield directive("attribute", name, docstring(member), depth=1)
        else:
            yield directive("attribute", name, field_text(cls, name), depth=1)


def name_entry(name):
    thing = getattr(tl, name)
    if not inspect.isclass(thing):
        return directive("function", name + signature(thing), docstring(thing))
    if issubclass(thing, Exception):
        return directive("exception", name, docstring(thing), *members(thing, f"tl.{name}"))
    is_built = inspect.isfunction(thing.__init__) and thing not in (tl.Module, tl.Op)
    arguments = signature(thing.__init__) if is_built else ""
    return directive("class", name + arguments, docstring(thing), *members(thing, f"tl.{name}"))


def names_page():
    entries = [
        paragraphs(f"## {'Classes' if is_class else 'Functions'}", *map(name_entry, names))
        for is_class, names in groupby(sorted(tl.__all__, key=str.swapcase), lambda name: name[0].isupper())
    ]
    introduction = "The public names of `import tensorlab as tl`, which [later releases keep](../interface.md)."
    return paragraphs("# Functions and classes", introduction, *entries)


def object_entry(label, cls):
    about = docstring(_FAMILIES.get(label, cls))
    return directive("class", label.replace(" ", "_"), about, f"From: {PUBLIC[label].source}.", *members(cls, label))


def objects_page():
    found = {label: type(example) for label, example in examples().items() if not label.startswith("tl.")}
    entries = [object_entry(label, cls) for label, cls in sorted(found.items())]
    introduction = "What the [functions](python.md) return. These classes cannot be imported from `tl`."
    return paragraphs("# Returned objects", introduction, *entries)
