"""`python -m benchmarks [NAME …]` runs them all, or those named, and prints a Markdown table."""

import subprocess
import sys

NAMES = ("startup", "preview", "listing", "guard", "trail", "watch", "console", "load", "crash")

print("| Benchmark | Result |\n|---|---|", flush=True)
failed = False
for name in sys.argv[1:] or NAMES:
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}"], stdout=subprocess.PIPE, text=True
    )
    failed |= bool(done.returncode)
    for line in done.stdout.splitlines() + ["**It failed.**"] * bool(done.returncode):
        print(f"| {'' if line.startswith(' ') else f'`{name}`'} | {line.strip()} |", flush=True)
sys.exit(failed)
