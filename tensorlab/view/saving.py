"""Writing a file where the user asks for one."""

from __future__ import annotations

import os
from pathlib import Path

from tensorlab.ir import Error


def destination(path: object, subject: str) -> Path:
    """The file that a path names, with `~` expanded. Asked first, so that a wrong path wastes no drawing."""
    if not isinstance(path, str | os.PathLike):
        raise Error(f"a {subject} is saved under a file's name, not {type(path).__name__}.")
    return Path(os.path.expanduser(os.fsdecode(path)))


def write(file: Path, content: bytes) -> None:
    try:
        file.write_bytes(content)
    except (OSError, ValueError) as error:  # The second is for a name that no file can have.
        raise Error(f"cannot write {file}: {getattr(error, 'strerror', error)}.") from None
