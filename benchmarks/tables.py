"""What every benchmark prints: Markdown tables, and whether it reached its target."""

import sys

MISSED = 3
"""The exit status of a benchmark whose figures are right, but short of their target."""


def row(*cells):
    """A float has two decimals."""
    print("| " + " | ".join(f"{x:.2f}" if isinstance(x, float) else str(x) for x in cells) + " |", flush=True)


def heading(*titles, left=1):
    """The columns after the first `left` hold figures."""
    print()
    row(*titles)
    print("|" + "---|" * left + "--:|" * (len(titles) - left), flush=True)


def finish(is_met, target):
    if not is_met:
        print(f"Short of the target: {target}.", file=sys.stderr)
        sys.exit(MISSED)
