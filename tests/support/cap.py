import contextlib
import signal
import warnings

import psutil
import pytest


@contextlib.contextmanager
def capped(megabytes=1000, seconds=120):
    """This process may take that much more memory and processor time."""
    if not hasattr(process := psutil.Process(), "rlimit"):
        warnings.warn("This runs with no cap: only Linux can set one.", stacklevel=1)
        yield
        return
    caps = {
        psutil.RLIMIT_DATA: process.memory_info().data + megabytes * 10**6,
        psutil.RLIMIT_CPU: int(sum(process.cpu_times()[:2])) + seconds,
    }
    before = {kind: process.rlimit(kind) for kind in caps}
    handler = signal.signal(signal.SIGXCPU, lambda *_: pytest.fail(f"It took over {seconds} s."))
    try:
        for kind, most in caps.items():
            process.rlimit(kind, (most, before[kind][1]))
        yield
    finally:
        for kind, limits in before.items():
            process.rlimit(kind, limits)
        signal.signal(signal.SIGXCPU, handler)
