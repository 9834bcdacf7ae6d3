"""Rebuilds `prebuilt/`, which is committed so that installing tensorlab needs no Node.

The work is done in a temporary folder, which keeps npm's files out of the tree.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
PREBUILT = HERE / "prebuilt"
STAMP = PREBUILT / "source.sha256"


def sources() -> list[Path]:
    return [HERE / "package.json", HERE / "tsconfig.json", *sorted(HERE.glob("src/*.ts"))]


def source_hash() -> str:
    """Builds of the same source differ, so it is the source that tells whether one is stale."""
    texts = [(path.name, path.read_text(encoding="utf-8")) for path in sources()]
    return hashlib.sha256(ascii(texts).encode()).hexdigest()


def describe_core(folder: Path) -> None:
    """Tells the builder that JupyterLab provides every dependency, in any version that our own range allows."""
    dependencies = json.loads((HERE / "package.json").read_text())["dependencies"]
    core = {"dependencies": dependencies, "jupyterlab": {"singletonPackages": list(dependencies)}}
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text(json.dumps(core))


def build(folder: Path) -> None:
    npm = shutil.which("npm") or sys.exit("Building the extension needs Node 20 or later, with npm.")
    (folder / "src").mkdir(exist_ok=True)
    for path in sources():
        shutil.copy(path, folder / path.relative_to(HERE))
    describe_core(folder / "core")
    subprocess.run([npm, "install", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=folder, check=True)
    subprocess.run([npm, "run", "build"], cwd=folder, check=True)
    shutil.rmtree(PREBUILT, ignore_errors=True)
    shutil.copytree(folder / PREBUILT.name, PREBUILT)
    STAMP.write_text(f"{source_hash()}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch))
