"""`python -m signoff.exit_with_parent MODULE …` runs the module for as long as its parent lives."""

import os
import runpy
import sys
import threading


def _exit_when_closed(pipe: int) -> None:
    os.read(pipe, 1)  # the parent never writes, and however it ends, its end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_when_closed, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
