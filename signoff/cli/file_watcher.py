"""Noticing that a project's code or configuration has changed."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import watchfiles

from signoff.cli import output

_NOT_SOURCE = {"site-packages", "node_modules"}


@contextlib.contextmanager
def watching(
    folders: Collection[Path], files: Collection[Path]
) -> Iterator[Callable[[], list[Path]]]:
    """Watch for changes, and yield a function that returns the paths changed since its last call.

    Only `files` and the Python files in `folders` count.
    """
    roots, named = {each.resolve() for each in folders}, {each.resolve() for each in files}

    def matters(path: Path) -> bool:
        within = (path.relative_to(root).parts for root in roots if path.is_relative_to(root))
        return path in named or (path.suffix == ".py" and any(map(_is_source, within)))

    def changed() -> list[Path]:
        try:
            return sorted(filter(matters, {Path(path) for _, path in next(batches, ())}))
        except (OSError, RuntimeError) as error:  # as when the system has no watches left
            output.warn(f"Changes to the project will not be noticed: {error}")
            return []

    # Unfiltered: while the database is written to, a filter would keep it from ever returning.
    batches = watchfiles.watch(
        *(path for path in roots | named if roots and path.exists()),
        watch_filter=None,
        debounce=300,
        rust_timeout=50,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    with contextlib.closing(batches):
        if not roots:
            batches.close()
        changed()  # the first call starts the watching
        yield changed


def _is_source(parts: tuple[str, ...]) -> bool:
    return not any(part.startswith(".") or part in _NOT_SOURCE for part in parts)
