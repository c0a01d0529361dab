"""Where the ledger has got to, and the copy of that which shows when a backup has been restored."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

_BYTES = 128


@dataclass(frozen=True)
class Head:
    seq: int = 0
    """Of the last event."""
    hash: str = ""
    change: int = 0
    """It grows with anything that a console would show."""


@dataclass(frozen=True)
class HeadFile:
    path: Path

    def read(self) -> Head | None:
        try:
            return Head(**json.loads(self.path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write(self, head: Head) -> None:
        """In place, and within one sector: a disk writes that whole, and sooner than a new file."""
        self.path.touch()
        with self.path.open("r+b", buffering=0) as file:
            file.write(json.dumps({"seq": head.seq, "hash": head.hash}).encode().ljust(_BYTES))
            os.fsync(file.fileno())
