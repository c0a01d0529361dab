"""`signoff up` against a bare `langgraph dev`: seconds until each is ready."""

import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks import table
from tests.support import stack

ROUNDS = 5


def seconds(start: Callable[[Path], AbstractContextManager[object]]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project, began = stack.project(Path(folder)), time.perf_counter()
        with start(project):
            return time.perf_counter() - began


def main() -> None:
    rounds = [(seconds(stack.langgraph_dev), seconds(stack.up)) for _ in range(ROUNDS)]
    bare, ours = map(statistics.median, zip(*rounds, strict=True))
    table.ratio(f"Until ready, median of {ROUNDS}", "`langgraph dev`", bare, ours, 2, "s")


if __name__ == "__main__":
    main()
