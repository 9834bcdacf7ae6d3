"""`tensorlab lab`: copy the tutorials to a folder, and open them in JupyterLab.

The manual is copied too. The server listens on loopback only, and asks for the token in the address that it prints,
unless your own Jupyter configuration says otherwise. Some tutorials need Flax, which the extra `tutorials` installs.
"""

from __future__ import annotations

import argparse
import os
import stat
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from tensorlab.ir import Error
from tensorlab.syntax.saving import write

_PACKAGE = Path(__file__).parents[1]
_TUTORIALS = "notebooks/*.ipynb"
_COURSE = (_TUTORIALS, "notebooks/*.md", "notebooks/saved/*", "docs/*.md", "docs/pictures/*.png")
"""The manual comes too, since the tutorials link to it. So does the script that repeats the answers of `mlir-opt`."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default="tensorlab-tutorials", help="where to copy them; by default, tensorlab-tutorials")
    add("--port", type=int, metavar="N", help="the port to listen on; by default, the first free one from 8888")
    add("--no-browser", action="store_true", help="only print the address to open")
    parser.epilog = "Files that are already in the folder stay as they are. Delete one to get a fresh copy."


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    options = parser.parse_args(words)
    if options.port is not None and not 0 < options.port < 65536:
        parser.error("--port takes a number from 1 to 65535.")
    folder = Path(options.folder).expanduser().absolute()
    first = _copy_course(folder)
    print(f"The tutorials are in {folder}. Files that were already there are unchanged.", flush=True)
    if find_spec("flax") is None:
        print("Some of them need Flax, which is not installed. To get it: pip install flax", flush=True)

    flags = ["--ip=127.0.0.1", "--allow-root", f"--ServerApp.root_dir={folder}"]
    flags.append(f"--LabApp.default_url=/lab/tree/{first.as_posix()}")
    if options.port:
        flags += [f"--port={options.port}", "--port-retries=0"]
    if options.no_browser or not _has_screen():
        flags.append("--no-browser")

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(flags)  # type: ignore[no-untyped-call]
    return 0


def _copy_course(folder: Path) -> Path:
    """Copies the files that the folder lacks. Gives the path of the first tutorial inside it."""
    # A wheel carries the course inside the package. An editable install has it beside the package.
    source = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent
    try:
        for pattern in _COURSE:
            for original in source.glob(pattern):
                copy = folder / original.relative_to(source)
                if not os.path.lexists(copy):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    write(copy, original.read_bytes())
                    copy.chmod(copy.stat().st_mode | original.stat().st_mode & stat.S_IXUSR)
    except OSError as error:
        raise Error(f"cannot copy the tutorials to '{folder}': {error.strerror}. Name another folder.") from None
    return min(source.glob(_TUTORIALS)).relative_to(source)


def _has_screen() -> bool:
    """Without one, Python would start a text browser in the terminal, and JupyterLab does not work in those."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
