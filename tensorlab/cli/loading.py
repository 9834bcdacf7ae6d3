"""`--load`: importing the user's Python, which declares dialects and passes."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from tensorlab.ir import Error
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.locations import FileLocation
from tensorlab.syntax.sources import read_text


def import_user_code(name: str) -> None:
    """A file may import its neighbours, and a module may lie in the current folder."""
    path = Path(name).expanduser()
    name = path.name if (path / "__init__.py").is_file() else name  # A package, whose parent is then searched.
    is_file = name.endswith(".py") or path.is_file() or not all(word.isidentifier() for word in name.split("."))
    text = read_text(name) if is_file else None
    sys.path.append(str(path.absolute().parent))  # Last, so that a `signal.py` there hides nothing that we import.
    try:
        if text is None:
            import_module(name)
        else:
            _execute(text, path)
    except SyntaxError as error:
        place = FileLocation(error.filename or name, error.lineno or 0, error.offset or 1)
        raise Error(f"cannot load {name}: {error.msg}.", place) from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and text is None and f"{name}.".startswith(f"{error.name}."):
            raise Error(f"cannot load {name}: there is no such file or module.") from None
        if isinstance(error, Error) and error.location:  # It is in a rule or a program, which the user's line holds.
            error = Error(str(error)).with_traceback(error.__traceback__)
        raise from_user_code(name, error) from None


def _execute(text: str, path: Path) -> None:
    """A file that is both loaded and imported by another runs once, or its dialect would be replaced."""
    known = sys.modules.get(path.stem)
    spec = find_spec(path.stem) if path.stem.isidentifier() and not known else None
    origin = getattr(known, "__file__", None) or (spec and spec.origin)
    is_importable = bool(origin) and Path(str(origin)).resolve() == path.resolve()
    if not (known and is_importable):
        module = ModuleType(path.stem if is_importable else str(path))
        module.__file__, sys.modules[module.__name__] = str(path), module
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
