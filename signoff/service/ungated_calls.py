"""Finding the calls that ran past a rule, in a graph that has no gate for them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from signoff.ledger import key_values, trail
from signoff.ledger.database import Transaction
from signoff.reviews import Call, Review, ballots, comparison
from signoff.reviews.events import Event
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Policy, Rule, conditions
from signoff.rules.matching import matches_pattern
from signoff.runtime import delivery, runs
from signoff.runtime.thread_rows import Row, pause_location, version_of
from signoff.runtime.threads import active_run
from signoff.service import alarms
from signoff.service.context import Service
from signoff.service.tasks import with_task

_MOST_ENTRIES = 5000


async def check(service: Service, policy: Policy, row: Row) -> None:
    """Raise an alarm for each call of a thread's present task that ran past a rule.

    It looks only at a thread whose run has ended.
    """
    graph, thread_id = pause_location(row).graph, row["thread_id"]
    rules = [each for each in policy.rules if matches_pattern(each.graph, graph) and not each.node]
    if policy.stands_aside or not any(map(_restricts_a_tool, rules)):
        return
    thread, rows = await delivery.read(service.client, thread_id, Notes())
    if active_run(rows) or thread.version != version_of(row):  # its last run may be of another task
        return
    ran = [call for call in comparison.ran_in_last_task(thread.said) if _can_be_judged(call, rules)]
    if ran and (task := runs.task_of(rows)):
        blank = Review("", thread_id, graph, datetime.now(UTC), "actions", ())
        blank = with_task(Notes(), rows, row["metadata"]).on(blank, ())
        begun = datetime.fromisoformat(task["created_at"])
        review = ballots.attach_requesters(blank, row["metadata"])
        await service.ledger.write(_record, replace(policy, people=()), review, ran, begun)


def _restricts_a_tool(rule: Rule) -> bool:
    """Whether a rule denies a tool or needs approvals for it.

    A rule that names no tool is for whatever pauses.
    """
    return bool(rule.tool and (rule.deny or rule.approvals))


def _can_be_judged(call: Call, rules: Sequence[Rule]) -> bool:
    """Whether a rule restricts the call and none needs its preview.

    A call that no gate asked about has no preview.
    """
    fitting = [rule for rule in rules if matches_pattern(rule.tool, call.name)]
    by_preview = any(conditions.uses(rule.when, "preview") for rule in fitting)
    return any(map(_restricts_a_tool, fitting)) and not by_preview


def _record(
    tx: Transaction, policy: Policy, blank: Review, ran: Sequence[Call], begun: datetime
) -> None:
    if begun < datetime.fromisoformat(key_values.get(tx, "rules since") or begun.isoformat()):
        return  # the rules may have been others, or none, when it ran
    every = trail.page(tx, {"thread_id": blank.thread_id}, None, _MOST_ENTRIES, None).items
    if any(each.kind in ("debugging", "erased") and each.at >= begun for each in every):
        return  # it is on the trail already, or may have been
    for call in comparison.undecided(
        ran, [each for each in every if _may_account_for_call(each, begun)]
    ):
        review = alarms.review_of_call(blank, call)
        if any(_restricts_a_tool(need.rule) for need in policy.standing(review).needs):
            alarms.raise_rule_bypassed(tx, policy, review, call)


def _may_account_for_call(entry: Event, begun: datetime) -> bool:
    """Whether a trail entry can account for a call of this task.

    An earlier task's decision cannot, unless it is of this very call.
    """
    of_this_task = entry.at >= begun and entry.outcome in ("applied", "admitted", "noticed")
    of_this_task &= entry.kind not in ("grant", "revocation", "escalation")
    return of_this_task or any(action.call_id for action in entry.actions)
