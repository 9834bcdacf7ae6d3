import errno
import os
import stat

import pytest

import tensorlab as tl
from tensorlab.cli import main
from tensorlab.syntax.saving import write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")
TEXT = "func.func @main(%x: f32) -> f32 { return %x : f32 }"


@pytest.fixture
def full_disk(monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)


@pytest.mark.parametrize("saved", [lambda m: m.graph(), lambda m: tl.trace(m, "cse")], ids=["graph", "trace"])
def test_a_failed_save_leaves_the_old_file_and_no_other(saved, tmp_path, full_disk):
    subject = saved(tl.parse(TEXT))
    (file := tmp_path / ("a.dot" if hasattr(subject, "svg") else "a.html")).write_text("old")
    with pytest.raises(tl.Error, match="No space left"):
        subject.save(file)
    assert file.read_text() == "old" and [*tmp_path.iterdir()] == [file]


def test_lab_leaves_no_part_of_a_tutorial_which_it_would_never_replace(tmp_path, full_disk, capsys):
    assert main(["lab", str(tmp_path)]) == 1 and "No space left" in capsys.readouterr().err
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_a_link_and_a_mode_are_kept(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to("file")
    write(link, b"first")
    file.chmod(0o640)
    write(link, b"second")
    assert link.is_symlink() and file.read_bytes() == b"second" and stat.S_IMODE(file.stat().st_mode) == 0o640


def test_a_new_file_has_the_usual_mode(tmp_path):
    write(tmp_path / "ours", b"")
    (tmp_path / "usual").write_bytes(b"")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe, b"text")
        assert reader.read() == b"text" and pipe.is_fifo()


def test_a_stream_that_leads_to_a_file_is_added_to(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"before ")
        write(tmp_path / f"/dev/fd/{log.fileno()}", b"text")
        log.write(b" after")
    assert (tmp_path / "log").read_bytes() == b"before text after"
