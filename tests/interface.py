"""Lists the public interface. Run as a script, it adds what is new to `interface.txt`, and leaves removals to you.

A listing maps each public thing to a set of facts about it, chosen so that a compatible change only adds facts.
"""

import inspect
from pathlib import Path

from support.public_objects import PUBLIC, WORDS, examples

import tensorlab as tl
from tensorlab import cli
from tensorlab.backends.running import BACKENDS
from tensorlab.dialects.flow.sections import FUNCTION_ATTRS
from tensorlab.dialects.tile.dialect import SPACES
from tensorlab.ir.attr_kinds import NAMED_KINDS
from tensorlab.ir.constraints import NAMED_CONSTRAINTS
from tensorlab.ir.dialect import find_dialect
from tensorlab.ir.host import host
from tensorlab.ir.traits import EFFECTS, TRAITS
from tensorlab.notebook import options

STORED = Path(__file__).with_name("interface.txt")
OWN_DIALECTS = ("flow", "loop", "nn", "tile", "toy")
PRIVATE_PARAMETERS = ("location", "pair", "safe", "verify_in")


def parameter_facts(function):
    """Positions, names and defaults. The required ones are one fact, so that another is a change."""
    parameters = inspect.signature(function).parameters.values()
    facts, required = set(), []
    for at, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts.add("*" if each.kind is each.VAR_POSITIONAL else "**")
            continue
        place = "" if each.kind is each.KEYWORD_ONLY else f"{at}:"
        if each.default is each.empty:
            required.append(place + each.name)
        elif each.name not in PRIVATE_PARAMETERS:
            facts.add(f"{place}{each.name}={each.default!r}")
    return facts | {f"({', '.join(required)})"}


def names():
    for name in tl.__all__:
        thing = getattr(tl, name)
        if inspect.isclass(thing) and issubclass(thing, tl.Error):
            yield f"tl.{name}", {"is a tl.Error"}
        else:  # Nodes come from a builder or the parser, so their constructors are private.
            yield f"tl.{name}", set() if thing in (tl.Module, tl.Op) else parameter_facts(thing)


def members():
    found = examples()
    for label, public in PUBLIC.items():
        for name in public.members.split():
            if name not in dir(found[label]):
                yield f"{label}.{name} is listed, but does not exist", set()
            elif inspect.isfunction(inspect.getattr_static(type(found[label]), name, None)):
                yield f"{label}.{name}", parameter_facts(getattr(found[label], name))
            else:
                yield f"{label}.{name}", set()


def magics():
    choices = {"--show": options.SHOWS, "--check": options.CHECKS, "--lang": options.READERS, "--backend": BACKENDS}
    for flag in options.OPTIONS:
        yield f"%tensorir {flag}", set(choices.get(flag, ()))


def commands():
    for name, parser in cli.parsers_of(cli.COMMANDS)[1].items():
        for action in parser._actions[1:]:  # The first is --help.
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"tensorlab {name} {flag}", set(action.choices or ())


def passes():
    for name, each in tl.passes().items():
        settings = [p for p in inspect.signature(each.run).parameters.values() if p.kind is p.KEYWORD_ONLY]
        yield f"pass {name}", {f"{p.name.replace('_', '-')}={p.default!r}" for p in settings}


def op_facts(decl):
    """The names of its parts, which builders and rules use, and its keywords, which may be stored by position."""
    groups = {"operand": decl.operands, "result": decl.results, "region": decl.regions}
    facts = {f"{noun} {at}:{slot.name}{slot.arity}" for noun in groups for at, slot in enumerate(groups[noun])}
    for name, slot in decl.attrs.items():
        facts.add(name + "?" * slot.optional if slot.default is None else f"{name}={slot.kind.unwrap(slot.default)!r}")
        facts.update(f"{name} {at}:{case}" for at, case in enumerate(getattr(slot.kind, "cases", ())))
    return facts


def dialects():
    for name, decl in tl.ops().items():
        if name.partition(".")[0] in OWN_DIALECTS:
            yield f"op {name}", op_facts(decl)
    for dialect in host().dialects:
        if dialect not in OWN_DIALECTS:
            yield f"dialect {dialect}", set(find_dialect(dialect).ops)
    known = {"trait": TRAITS, "effect": EFFECTS, "constraint": NAMED_CONSTRAINTS, "kind": NAMED_KINDS}
    for noun, words in WORDS.items():
        yield f"words {noun}", set(words).intersection(known[noun])
    for name, cases in {**FUNCTION_ATTRS, "space": SPACES}.items():
        yield f"words {name}", set(cases)


def current():
    return dict([*names(), *members(), *magics(), *commands(), *passes(), *dialects()])


def stored():
    rows = [line.split(" | ") for line in STORED.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    return {name: set(facts) for name, *facts in rows}


def lacking(wanted, listing):
    """What the first listing has and the second has not, as lines."""
    return [
        " | ".join([name, *sorted(facts - listing.get(name, set()))])
        for name, facts in sorted(wanted.items())
        if name not in listing or not facts <= listing[name]
    ]


if __name__ == "__main__":
    old, new = stored(), current()
    print(*lacking(new, old), sep="\n")
    merged = {name: old.get(name, set()) | new.get(name, set()) for name in old | new}
    heading = "# The public interface. `python tests/interface.py` adds to it. A removal needs a step in CHANGELOG.md."
    STORED.write_text("\n".join([heading, *lacking(merged, {}), ""]), encoding="utf-8")
