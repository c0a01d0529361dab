"""An action: one tool call that a review proposes."""

import re
from dataclasses import dataclass, field

from signoff.reviews.decisions import DecisionType
from signoff.reviews.json_values import Json
from signoff.reviews.preview import Preview


@dataclass(frozen=True)
class Action:
    """A proposed tool call."""

    name: str
    args: Json
    allowed: tuple[DecisionType, ...]
    description: str = ""
    preview: Preview | None = None
    schema: Json | None = field(default=None, repr=False)
    """The JSON Schema of `args`, where the pause gives one."""
    about: str = ""
    """What the tool says of itself, where the pause gives that."""
    hints: Json = field(default_factory=dict)
    """An MCP tool's annotations, such as `destructive_hint`. Its server may claim anything."""

    @property
    def note(self) -> str:
        """What the description adds. The middleware's default only repeats the name and args."""
        note = self.description.partition(f"\n\nTool: {self.name}\nArgs: ")[0]
        note = note.removesuffix(self.preview.short if self.preview else "").strip()
        return "" if note == "Tool execution requires approval" else note

    @property
    def warnings(self) -> tuple[str, ...]:
        """The preview's, and the lines of the note that begin with `Warning:`."""
        noted = re.findall(r"^Warning: (.+)", self.note, re.MULTILINE)
        return (*noted, *(self.preview.warnings if self.preview else ()))
