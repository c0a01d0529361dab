"""The ledger's latest position, and a copy of it in a file, which reveals a restored backup."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

_BYTES = 128


@dataclass(frozen=True)
class Head:
    seq: int = 0
    """The number of the last event."""
    hash: str = ""
    change: int = 0
    """A counter that grows with any change that a console would show."""


@dataclass(frozen=True)
class HeadFile:
    path: Path

    def read(self) -> Head | None:
        try:
            return Head(**json.loads(self.path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write(self, head: Head) -> None:
        """Overwrite the file in place, within one sector.

        A disk writes that atomically, and faster than a new file.
        """
        self.path.touch()
        with self.path.open("r+b", buffering=0) as file:
            file.write(json.dumps({"seq": head.seq, "hash": head.hash}).encode().ljust(_BYTES))
            os.fsync(file.fileno())
