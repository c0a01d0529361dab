"""One rule."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

from pydantic import Field, StrictBool, TypeAdapter

from signoff.reviews.json_values import Json, digest
from signoff.rules import value_parsers
from signoff.rules.chats import Channels
from signoff.rules.people import REVIEWER
from signoff.rules.stages import EscalationTable, StageTable, any_of
from signoff.rules.value_parsers import needs_people
from signoff.translatable import joined, stored, words

MOST_STAGES = 20


@dataclass(frozen=True)
class RuleTable(StageTable):
    """The keys of a `[[rule]]`. pydantic reads them from the file, and sends them to clients."""

    graph: value_parsers.Pattern = ""
    tool: value_parsers.Pattern = ""
    node: value_parsers.Pattern = ""
    deny: value_parsers.Text = ""
    stage: Annotated[tuple[StageTable, ...], Field(max_length=MOST_STAGES), needs_people()] = ()
    self_approval: Annotated[StrictBool, needs_people(unless=(True,))] = False
    expires: value_parsers.Seconds | None = None
    grant: value_parsers.Seconds | None = None
    on_message: value_parsers.OnMessage = "withdraw"
    notify_args: StrictBool = True
    cards: Channels = ()


@dataclass(frozen=True)
class Rule(RuleTable):
    number: int = 0
    """Its place in the configuration. 0 is the rule for what no other matches."""

    @property
    def label(self) -> str:
        if not self.number:
            return stored("the default rule")
        if self.name:
            return stored("rule {number} ({name})", number=self.number, name=self.name)
        return stored("rule {number}", number=self.number)

    @property
    def summary(self) -> str:
        """The rule in words, for the trail, where its number may later name another rule."""
        parts = ("graph", "tool", "node", "when")
        where = [f"{part} {getattr(self, part)}" for part in parts if getattr(self, part)]
        people = joined(map(_summary, self.stage or [replace(self, when="")]), " → ")
        people = (
            words("denied") if self.deny else people if self.approvals else words("no approval")
        )
        needs = joined([people, *where], ", ")
        return words("{rule}: {needs}", rule=self.label, needs=needs)

    @property
    def needs_any_reviewer(self) -> bool:
        """Whether it has no stages, and names no other role and no person."""
        return self.roles == (REVIEWER,) and not (self.stage or self.people or self.escalate)

    @cached_property
    def tables(self) -> dict[tuple[str | int, ...], StageTable | EscalationTable]:
        """Itself, its stages and their escalations, each by where it stands within the rule."""
        stages: dict[tuple[str | int, ...], StageTable] = {(): self}
        stages |= {("stage", number): each for number, each in enumerate(self.stage, 1)}
        later = {(*at, "escalate"): each.escalate for at, each in stages.items() if each.escalate}
        return {**stages, **later}

    @cached_property
    def expressions(self) -> list[str]:
        """Each `when` and `people` in it."""
        keys = (getattr(each, key, "") for each in self.tables.values() for key in _EXPRESSIONS)
        return list(filter(None, keys))

    @property
    def addresses(self) -> list[str]:
        return [address for each in self.tables.values() for address in each.notify]

    @property
    def named_roles(self) -> set[str]:
        return {role for each in self.tables.values() for role in each.roles}

    @property
    def keys(self) -> Json:
        """The keys that differ from their defaults, without the addresses, which are secrets."""
        given = _KEYS.dump_python(self, mode="json", exclude_defaults=True, exclude={"number"})
        return dict(given)

    @cached_property
    def mark(self) -> str:
        """A hash that differs once the rule is changed, but not when it is renamed or moved."""
        return digest(self.keys | {"name": "", "cards": ""})[:16]


_KEYS, _EXPRESSIONS = TypeAdapter(Rule), ("when", "people")


def _summary(stage: StageTable) -> str:
    count = words(
        "{count} × {roles}", count=stage.approvals, roles=any_of([stage.people, *stage.roles])
    )
    return words("{count} if {when}", count=count, when=stage.when) if stage.when else count
