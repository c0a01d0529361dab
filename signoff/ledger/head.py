"""Where the ledger has got to, and the copy of that which shows when a backup has been restored."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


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
        draft = self.path.with_suffix(".new")
        with draft.open("w") as file:
            json.dump({"seq": head.seq, "hash": head.hash}, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
