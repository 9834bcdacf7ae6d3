"""Runs the benchmarks one after another, and writes what each prints into the page that shows it.

A page marks the place with `<!-- core.py -->` and `<!-- end -->`. Arguments choose benchmarks, as in `core.py`.
"""

import re
import subprocess
import sys
import time
from pathlib import Path

from tables import MISSED

HERE = Path(__file__).parent
PAGES = HERE.parent / "docs/performance.md", HERE / "README.md"
PLACE = re.compile(r"^<!-- (?P<command>\w+\.py.*?) -->\n(?P<figures>(?s:.*?))^<!-- end -->", re.MULTILINE)


def publish(page, command):
    """Gives the exit status. The page keeps its old figures if the benchmark fails."""
    script, *arguments = command.split()
    start = time.perf_counter()
    done = subprocess.run([sys.executable, HERE / script, *arguments], stdout=subprocess.PIPE, text=True)
    print(f"{done.stdout}\n{command} took {time.perf_counter() - start:.0f} s.\n", flush=True)
    if done.returncode in (0, MISSED):
        text = page.read_text(encoding="utf-8")
        place = next(each for each in PLACE.finditer(text) if each["command"] == command)
        figures = f"\n{done.stdout.strip()}\n\n"
        page.write_text(text[: place.start("figures")] + figures + text[place.end("figures") :], encoding="utf-8")
    return done.returncode


def main(names):
    places = [(page, each["command"]) for page in PAGES for each in PLACE.finditer(page.read_text(encoding="utf-8"))]
    if unknown := set(names) - {command.split()[0] for _, command in places}:
        sys.exit(f"No page shows {', '.join(sorted(unknown))}.")
    chosen = [(page, command) for page, command in places if not names or command.split()[0] in names]
    statuses = {command: publish(page, command) for page, command in chosen}
    for command, status in statuses.items():
        if status:
            print(command, "is short of its target." if status == MISSED else "failed.")
    sys.exit(any(status not in (0, MISSED) for status in statuses.values()))


if __name__ == "__main__":
    main(sys.argv[1:])
