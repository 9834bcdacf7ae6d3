"""Writing a file where the user asks for one: all of it, or nothing."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    with _writing(file):
        if _is_stream(file):
            with file.open("ab") as stream:
                stream.write(content)
            return
    with replacing(file) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """An empty draft to fill, which then takes the file's place, owner and mode. A rename in one folder is atomic."""
    with _writing(file):
        if _is_stream(file):
            raise OSError(errno.EINVAL, os.strerror(errno.EISDIR) if file.is_dir() else "it is not a regular file")
        old, target = _status(file), file.resolve()
        if old and not os.access(file, os.W_OK):  # A rename would not ask.
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        draft = target.with_name(f".tensorlab-{secrets.token_hex(8)}")
        draft.touch(0o600 if old else 0o666, exist_ok=False)
    try:
        with _writing(file, (OSError,)):
            status = old or draft.stat()
            yield draft
            with draft.open("ab") as stream:
                os.fsync(stream.fileno())
            _inherit(draft, status)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _writing(file: Path, faults: tuple[type[Exception], ...] = (OSError, ValueError)) -> Iterator[None]:
    """A `ValueError` is for a name that no file can have."""
    try:
        yield
    except faults as error:
        raise Error(f"cannot write {file}: {getattr(error, 'strerror', error)}.") from None


def _is_stream(file: Path) -> bool:
    old = _status(file)
    return os.path.abspath(file).startswith(_DESCRIPTORS) or bool(old and not stat.S_ISREG(old.st_mode))


def _status(file: Path) -> os.stat_result | None:
    try:
        return file.stat()
    except FileNotFoundError:
        return None


def _inherit(draft: Path, status: os.stat_result) -> None:
    if os.name == "posix":
        for owner in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):  # Only root may give a file away, and some file systems have no owners.
                os.chown(draft, *owner)
        draft.chmod(stat.S_IMODE(status.st_mode))
