"""Render an entry of the trail, as a row or in full."""

from itertools import islice

import streamlit as st

from reviewer_ui import browser, safe_html
from reviewer_ui.i18n import format_clock_time, t, translated
from reviewer_ui.safe_html import Html, Part, tag
from reviewer_ui.views import diff
from reviewer_ui.views.cards import past_call
from signoff import translatable
from signoff.desk import Event
from signoff.reviews.decisions import identical
from signoff.reviews.events import DecidedAction
from signoff.reviews.review import Move
from signoff.text import one_line, texts_in


def periods() -> dict[int, str]:
    return {1: t("Last 24 hours"), 7: t("Last 7 days"), 30: t("Last 30 days")}


def kinds() -> dict[str, str]:
    return {
        "decision": t("Decision"),
        "vote": t("Vote"),
        "state edit": t("State edit"),
        "expiry": t("Expiry"),
        "standing approval": t("Standing approval"),
        "denial": t("Denial"),
        "unapproved": t("Not as decided"),
        "withdrawal": t("Withdrawal"),
        "cancellation": t("Cancellation"),
        "repair": t("Repair"),
        "attempt": t("Attempt"),
        "debugging": t("Debugging"),
        "configuration": t("Change of users or rules"),
        "restore": t("Restore from a backup"),
        "comment": t("Comment"),
        "escalation": t("Escalation"),
        "grant": t("Grant"),
        "revocation": t("End of a grant"),
        "webhook": t("Webhook"),
        "erasure": t("Erasure"),
        "erased": t("Erased"),
    }


def decisions() -> dict[str, str]:
    return {
        "approve": t("Approved"),
        "edit": t("Edited"),
        "reject": t("Rejected"),
        "respond": t("Answered"),
        "withdrawal": t("Withdrawn"),
        "expiry": t("Expired"),
        "denial": t("Denied"),
    }


def outcomes() -> dict[str, str]:
    return {
        "applied": t("Applied"),
        "counted": t("Counted"),
        "lost": t("Came too late"),
        "refused": t("Refused"),
        "failed": t("Failed"),
        "admitted": t("Let through"),
        "noticed": t("Needs attention"),
    }


def _action_label(action: DecidedAction) -> str:
    if action.decision in kinds():  # a grant or an escalation, which decides nothing of it
        return action.name
    return f"{_verb(action.decision, action.outcome)} {action.name}"


def _with_arguments(action: DecidedAction) -> str:
    given = action.approved if action.outcome == "edit" else action.seen
    values = list(given.values()) if isinstance(given, dict) else given
    return " · ".join(
        [_action_label(action), *(text[:120] for text in islice(texts_in(values), 20))]
    )


def _detail(event: Event) -> str:
    return (
        event.detail
        if event.kind == "comment"
        else translated(translatable.load(event.wording or event.detail))
    )


def _verb(decision: str, outcome: str = "") -> str:
    causes = {"expiry": t("Expired"), "withdrawal": t("Withdraw"), "denial": t("Denied")}
    if outcome == "denial" or (decision == "reject" and outcome in causes):
        return causes[outcome]
    words = {"approve": t("Approve"), "edit": t("Edit"), "reject": t("Reject")}
    return {**words, "respond": t("Respond"), "unapproved": t("Not approved:")}.get(
        decision, t("Rejected before:")
    )


def _actor_name(event: Event) -> str:
    if event.self_declared and event.by:
        return t("{who} (self-declared)", who=event.by)
    return event.shown(event.by) or t("Another client")


def _title(event: Event) -> str:
    kind = kinds().get(event.kind, event.kind)
    return kind if event.kind == "erased" else f"{kind} · {_actor_name(event)}"


def row(event: Event) -> Html:
    outcome = outcomes().get(event.outcome, event.outcome)
    gist = ", ".join(map(_with_arguments, event.actions[:5])) or _detail(event)
    asked = event.requester and t("asked by {who}", who=event.shown(event.requester))
    amiss = event.outcome in ("lost", "refused", "failed", "noticed")
    byline = " · ".join(filter(None, [asked, event.graph, "" if amiss else outcome]))
    doubt = [t("Outcome unknown")] * event.unknown
    texts = (one_line(_title(event), 80), format_clock_time(event.at), one_line(gist, 120), byline)
    warnings = (*[outcome] * amiss, *doubt)
    return browser.row(event.id, f"?thread={event.thread_id}", texts, warnings)


def draw(event: Event) -> None:
    thread = event.thread_id and safe_html.thread_link(event.thread_id, event.thread_id)
    facts = {
        t("Outcome"): outcomes().get(event.outcome, event.outcome),
        t("Details"): _detail(event) or t("The task was stopped.") * event.stopped,
        t("What was sent"): event.sent,
        t("The run ended with"): t("success") if event.result == "success" else event.result,
        t("When"): format_clock_time(event.at, exact=True),
        t("Agent"): event.graph,
        t("Subagent"): event.agent,
        t("Requester"): " ← ".join(map(event.shown, [event.requester, *event.via])),
        t("Recorded as"): event.by if event.shown(event.by) != event.by else "",
        t("Rule"): "\n".join(map(_rule, event.rules)),
        t("Stage"): ", ".join(map(str, event.stages)),
        t("Grant"): ", ".join(event.grants),
        t("Thread"): thread and tag("p", thread),
    }
    safe_html.draw(
        tag("h2.title", _title(event)), safe_html.fields({k: v for k, v in facts.items() if v})
    )
    for action in (each for each in event.actions if each.decision not in kinds()):
        with st.container(border=True):
            safe_html.draw(tag("h2", _action_label(action)), _render_action(action, event))
    if event.state:
        with st.container(border=True):
            edits = {k: diff.values(v["before"], v["after"]) for k, v in event.state.items()}
            heading = (
                t("What changed") if event.kind == "configuration" else t("Changes to the state")
            )
            by = event.state_by and tag(
                "p.quiet", t("Edited by {who}", who=event.shown(event.state_by))
            )
            safe_html.draw(tag("h2", heading), by, safe_html.fields(edits))


def _render_action(action: DecidedAction, event: Event) -> Part:
    proposed, outcome = action.proposed, action.outcome
    last = action.approved if outcome == "edit" else action.seen
    said = {t("Answer"): action.approved} if outcome == "respond" else {}
    said |= {t("Reason"): action.reason} if action.reason else {}
    said |= {t("Preview"): translated(action.preview)} if action.preview else {}
    said |= {t("Rows shown"): f"{action.rows:,}"} if action.rows is not None else {}
    said |= {t("Counted from"): ", ".join(map(event.shown, action.by))} if action.by else {}
    told = tag("div.notice", safe_html.fields(said)) if said else None
    moves = action.history if action.history[1:] else ()
    unchanged = isinstance(proposed, dict) and (last is None or identical(proposed, last))
    content = past_call(action.name, proposed) if unchanged else _content(proposed, last)
    return [content, told, [_move(move, action, event) for move in moves]]


def _move(move: Move, action: DecidedAction, event: Event) -> Part:
    did = _verb(move.decision, action.outcome)
    heading = tag("p.quiet", f"{format_clock_time(move.at)} · {event.shown(move.by)} · {did}")
    if move.decision == "respond":
        return [heading, safe_html.value(move.value)]
    return [heading, _content(move.saw, move.value) if move.decision == "edit" else None]


def _content(before: object, after: object) -> Part:
    if isinstance(after, dict) and not identical(before, after):
        return diff.arguments(before if isinstance(before, dict) else {}, after)
    if before is None:
        return None
    return safe_html.document(before)


def _rule(summary: str) -> str:
    """Translate the rule's label. What follows it quotes the configuration."""
    label, colon, needs = summary.partition(": ")
    return f"{translated(label)}{colon}{needs}"
