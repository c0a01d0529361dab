"""`python -m benchmarks [NAME …]` runs them all, or those named, and prints one Markdown table."""

import subprocess
import sys

from benchmarks.table import HEAD

NAMES = ("startup", "preview", "listing", "search", "guard", "middleware", "trail", "notifications")
NAMES += ("console", "load", "crash", "gateway")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()!r}, only {', '.join(NAMES)}.")
print(HEAD, flush=True)
failed = False
for name in sys.argv[1:] or NAMES:
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        print(f"| `{name}` | **It failed.** | | | |", flush=True)
        failed = True
sys.exit(failed)
