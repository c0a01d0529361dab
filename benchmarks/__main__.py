"""`python -m benchmarks` prints the main table, and `python -m benchmarks NAME …` all of theirs."""

import subprocess
import sys

from benchmarks.table import HEAD

# For each benchmark, words from those of its rows that are in the main table.
MAIN = {
    "startup": ["Until ready"],
    "listing": ["a page of"],
    "guard": ["a raw answer", "the desk's decision", "no pause, median"],
    "middleware": ["A turn"],
    "notifications": ["from a pause"],
    "console": ["to the next card", "a decision until the buttons", "cold load"],
    "load": ["a click", "a service's decision", "the server's memory"],
    "growth": ["on disk"],
}
NAMES = (*MAIN, "trail", "search", "preview", "crash", "gateway")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()!r}, only {', '.join(NAMES)}.")
print(HEAD, flush=True)
failed, details = False, []
for name in sys.argv[1:] or MAIN:
    ran = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}"], stdout=subprocess.PIPE, text=True
    )
    for row in ran.stdout.splitlines():
        if sys.argv[1:] or any(words in row for words in MAIN[name]):
            print(row, flush=True)
        else:
            details.append(row)
    if ran.returncode:
        print(f"| `{name}` | **It failed.** | | | |", flush=True)
        failed = True
if details:
    print("", HEAD, *details, sep="\n")
sys.exit(failed)
