"""The table in `docs/performance.md`, a row at a time."""

import sys
from pathlib import Path

HEAD = "| Benchmark | Measures | Baseline | Signoff | Target |\n|---|---|---|---|---|"


def row(what: str, baseline: str, ours: str, target: str = "", held: bool = True) -> None:
    verdict = target if held else f"{target}: **missed**"
    print(f"| `{Path(sys.argv[0]).stem}` | {what} | {baseline} | {ours} | {verdict} |", flush=True)


def ratio(what: str, against: str, base: float, ours: float, most: float, unit: str = "ms") -> None:
    shown = f"{amount(ours, unit)}, {ours / base:.2f}×"
    row(what, f"{against}: {amount(base, unit)}", shown, f"{most:g}×", ours <= most * base)


def amount(value: float, unit: str = "ms") -> str:
    return f"{value:,.{int(value < 50)}f} {unit}"
