"""Statistics on the team's decisions, computed from the trail."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, tzinfo

from signoff.reviews.events import DecidedAction, Event
from signoff.reviews.json_values import Json

RESULTS = (
    "approve",
    "edit",
    "reject",
    "respond",
    "expiry",
    "withdrawal",
    "standing approval",
    "denial",
)
# Fewer approvals than this say little about a tool.
ENOUGH = 5


@dataclass
class Numbers:
    zone: tzinfo
    by_tool: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_day: dict[date, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    waits: list[float] = field(default_factory=list)
    """How many seconds each review that people decided had waited."""
    _calls: dict[tuple[str, str], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    _approved: dict[tuple[str, str], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """For each graph and tool, the arguments that people approved, as JSON."""

    def add(self, event: Event) -> None:
        """Count an event. Each action counts once, when its review is settled."""
        by_people = event.kind in ("decision", "state edit")
        if event.outcome != "applied" or not (by_people or event.kind in RESULTS):
            return
        if by_people and event.since and event.actions:
            self.waits.append(max(0.0, (event.at - event.since).total_seconds()))
        for action in event.actions:
            result = _result(event, action)
            self.by_tool[action.name][result] += 1
            self.by_day[event.at.astimezone(self.zone).date()][result] += 1
            if _is_call(action):
                self._calls[event.graph, action.name]["edit" if event.state else result] += 1
                if result == "approve":
                    written = json.dumps(action.proposed, sort_keys=True)
                    self._approved[event.graph, action.name][written] += 1

    def wait(self, share: float) -> float | None:
        """The time within which that share of the reviews was decided."""
        if len(self.waits) < 2:
            return next(iter(self.waits), None)
        return statistics.quantiles(self.waits, n=100, method="inclusive")[round(share * 100) - 1]

    def never_changed(self) -> list[tuple[str, str, int]]:
        """Each graph and tool that people only ever approved as proposed, and how often."""
        found = [
            (*where, counts["approve"])
            for where, counts in self._calls.items()
            if counts["approve"] >= ENOUGH and counts.keys() - {"withdrawal"} == {"approve"}
        ]
        return sorted(found, key=lambda each: -each[2])

    def approved_arguments(self, graph: str, tool: str) -> Iterator[Json]:
        """Each set of arguments once, the commonest first."""
        return (json.loads(written) for written, _ in self._approved[graph, tool].most_common())


def _result(event: Event, action: DecidedAction) -> str:
    """Choose the result under which an action is counted.

    An action that someone rejected stays so, whatever then became of its review.
    """
    by_rule = event.kind == "standing approval" and action.outcome not in ("reject", "denial")
    return event.kind if by_rule else action.outcome


def _is_call(action: DecidedAction) -> bool:
    return isinstance(action.proposed, dict)
