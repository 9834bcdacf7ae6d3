"""Writing a file where the user asks for one: all of it, or nothing."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from tensorlab.ir import Error

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
"""These may lead to a regular file, but mean the open stream, which a new file of the same name would not be."""


def destination(path: object, subject: str) -> Path:
    """The file that a path names, with `~` expanded. Asked first, so that a wrong path wastes no drawing."""
    if not isinstance(path, str | os.PathLike):
        raise Error(f"a {subject} is saved under a file's name, not {type(path).__name__}.")
    return Path(os.path.expanduser(os.fsdecode(path)))


def write(file: Path, content: bytes) -> None:
    """If this fails or is interrupted, the file is as it was. A link is followed, and a device or pipe written to."""
    try:
        old = _status(file)
        if os.path.abspath(file).startswith(_DESCRIPTORS) or (old and not stat.S_ISREG(old.st_mode)):
            with file.open("ab") as stream:
                stream.write(content)
        elif old and not os.access(file, os.W_OK):  # A rename would not ask.
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        else:
            _replace(file.resolve(), content, old)
    except (OSError, ValueError) as error:  # The second is for a name that no file can have.
        raise Error(f"cannot write {file}: {getattr(error, 'strerror', error)}.") from None


def _status(file: Path) -> os.stat_result | None:
    try:
        return file.stat()
    except FileNotFoundError:
        return None


def _replace(file: Path, content: bytes, old: os.stat_result | None) -> None:
    """A rename within one folder is atomic."""
    draft = file.with_name(f".tensorlab-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if old and os.name == "posix":
                for owner in (-1, old.st_gid), (old.st_uid, -1):
                    with suppress(OSError):  # Only root may give a file away, and some file systems have no owners.
                        os.chown(draft, *owner)
                draft.chmod(stat.S_IMODE(old.st_mode))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
