"""Which function of a module is meant by `entry=`."""

from __future__ import annotations

from tensorlab.ir import Module, Op, RunError, UnsupportedError, suggestion
from tensorlab.ir.uses import symbols_used


def public_functions(module: Module) -> list[str]:
    return [
        name
        for name, op in module.symbols.items()
        if "function" in op.decl.traits and (op.attrs.get("sym_visibility") is None or op["sym_visibility"] == "public")
    ]


def _default_entry(module: Module) -> str | None:
    """The only public function or, of several, the only one that nothing calls."""
    public = public_functions(module)
    if len(public) > 1:
        used = {symbol.name for op in module.walk() for symbol in symbols_used(op)}
        public = [name for name in public if name not in used]
    return public[0] if len(public) == 1 else None


def find_entry(module: Module, entry: str | None, verb: str = "run") -> Op:
    """`verb` says what is to be done with the function, for the errors."""
    functions = {name: op for name, op in module.symbols.items() if "function" in op.decl.traits}
    if not functions:
        raise RunError(f"the module has no function to {verb}.")
    if entry is None:
        entry = "main" if "main" in functions else _default_entry(module)
    known = ", ".join(f"@{name}" for name in list(functions)[:20])
    if entry is None:
        how = "entry=, or --entry in a magic or a command" if verb == "run" else "entry="
        raise RunError(f"the module has no @main, so say which function to {verb} with {how}. It has {known}.")
    if (name := str(entry).removeprefix("@")) not in functions:
        raise RunError(f"the module has no function @{name}.{suggestion(name, functions) or f' It has {known}.'}")
    if not functions[name].regions[0].blocks:
        raise UnsupportedError(f"@{name} has no body to {verb}.", functions[name].location)
    return functions[name]
