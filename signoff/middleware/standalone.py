"""Deciding a call with no service, as in a script: by `signoff.toml`, and by whoever resumes.

Nobody signs in there, so a rule that needs roles or several people cannot be met, and refuses.
"""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.store.base import BaseStore

from signoff import config
from signoff.errors import Invalid
from signoff.middleware.records import namespace
from signoff.reviews import Decision, Edit, Preview, Reject, Respond, Review, ballots, shapes
from signoff.reviews.arguments import edited_args
from signoff.reviews.choices import Choice
from signoff.reviews.json_values import Json
from signoff.reviews.masking import masked
from signoff.reviews.review import Ballot
from signoff.rules import Standing
from signoff.rules.calls import Permit, Proposed, skipping

Pause = Callable[[], tuple[Review, Any]]
"""Raises the pause, or gives its review and the answer to it."""

_ONE_AT_A_TIME = "Another call of this step waits for a person. Propose this one again after it."
_choosing = threading.Lock()


def decide(proposed: Proposed, pause: Pause, store: BaseStore, task_id: str) -> Permit:
    call, standing = proposed.call, _standing(proposed)
    # These notes can only make a call wait, and never let one run.
    waits = store.get(namespace(), f"paused {proposed.key}")
    if not waits:
        if refusal := _refusal(standing):
            return skipping(call, refusal)
        if standing.met:
            return Permit("run", args=call.args, proposed=call.args, preview=proposed.preview)
    if not _claim_pause(proposed, store, task_id):
        return skipping(call, Reject(_ONE_AT_A_TIME, cause="denial"))
    try:
        review, decision = _wait_for_decision(pause)
    except GraphInterrupt:
        seen = {"fingerprints": list(proposed.preview.fingerprints) if proposed.preview else []}
        store.put(namespace(), f"paused {proposed.key}", seen, index=False, ttl=None)
        raise
    if isinstance(decision, Reject | Respond):
        return skipping(call, decision, has_paused=True)
    args = call.args
    if isinstance(decision, Edit):
        standing = _standing(proposed, args := edited_args(review.actions[0], decision))
    if refusal := _refusal(standing):
        return skipping(call, refusal, has_paused=True)
    fingerprints = tuple(waits.value["fingerprints"] if waits else ())
    shown = proposed.preview or (Preview("") if fingerprints else None)
    return Permit("run", True, args, call.args, shown and replace(shown, fingerprints=fingerprints))


def _standing(proposed: Proposed, args: Json | None = None) -> Standing:
    """Work out what the rules require of the call. `args` are those of an edit."""
    given = get_config().get("metadata", {})
    review = proposed.as_review(str(given.get("graph_id") or given.get("lc_agent_name") or ""))
    review = replace(review, metadata=masked(_scalars_only(given), in_settings=True))
    if args is not None:
        edit = Choice((Edit.call(proposed.call.name, args),))
        review = ballots.review_as_shown(Ballot(review, edit), ())
    return config.load().policy.standing(review)


def _scalars_only(given: Json) -> Json:
    return {key: value for key, value in given.items() if isinstance(value, str | int | float)}


def _refusal(standing: Standing) -> Reject | None:
    for need in standing.needs:
        rule = need.rule
        if need.denied:
            return Reject(rule.deny, cause="denial")
        if need.error:
            return Reject(need.words, cause="denial")
        if rule.approvals > 1 or (rule.approvals and not rule.needs_any_reviewer):
            why = f"{need.words} Nobody can sign in here: serve the agent with `signoff up`."
            return Reject(why, cause="denial")
    return None


def _claim_pause(proposed: Proposed, store: BaseStore, task_id: str) -> bool:
    """Claim the task's one pause for this call, and return False if another has it.

    Among the calls of one `ToolNode`, LangGraph could hand one's answer to another.
    """
    place = namespace(), f"asks {task_id}"
    with _choosing:
        if first := store.get(*place):
            return bool(first.value["key"] == proposed.key)
        store.put(*place, {"key": proposed.key}, index=False, ttl=None)
    return True


def _wait_for_decision(pause: Pause) -> tuple[Review, Decision]:
    """Pause for a decision, and pause again after a malformed one."""
    while True:
        review, given = pause()
        with contextlib.suppress(Invalid):
            return review, shapes.check_answer(replace(review, shape="own"), given).decisions[0]
