"""The inputs for one decision. A function draws one, and returns a function that reads it."""

import re
from collections.abc import Callable, Sequence

from reviewer_ui import safe_html, session
from reviewer_ui.forms import schemas
from reviewer_ui.forms.drafts import Draft
from reviewer_ui.forms.fields import ABSENT, InvalidFields, text_box
from reviewer_ui.i18n import t
from reviewer_ui.outbox import Outbox
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.views import actions, diff
from signoff import Action, Approve, Edit, Invalid, Reject, Respond
from signoff.desk import Thread
from signoff.reviews import Decision, DecisionType, Message
from signoff.reviews.arguments import edited_args
from signoff.reviews.decisions import identical

Reader = Callable[[], Decision | None]


def read_all(readers: Sequence[Reader | None]) -> list[Decision]:
    """Read the decisions. Every reader is tried, so that all the errors show at once."""
    decisions, flawed = [], False
    for read in filter(None, readers):
        try:
            decisions.append(read())
        except InvalidFields:
            flawed = True
    if flawed:
        raise InvalidFields
    if not any(decisions):
        raise nothing_changed_error()
    return [decision for decision in decisions if decision]


def nothing_changed_error() -> Invalid:
    return Invalid(t("Nothing was changed. Change a value, or go back."))


def reason_or_answer(
    draft: Draft, thread: Thread, position: int, chosen: DecisionType | None
) -> Reader | None:
    """Draw the input for a rejection's reason or an answer. Returns None if none is chosen."""
    if chosen == "reject":
        return reason(draft, thread, str(position))
    if chosen == "respond":
        return _answer(draft, position)
    return Approve if chosen == "approve" else None


def reason(draft: Draft, thread: Thread, name: str) -> Reader:
    review = draft.review
    # Agent Inbox's format has no place for a reason. At a breakpoint it stays in the conversation.
    reaches_agent = review.kind == "breakpoint" or not thread.ends_run(review)
    heard = review.actions and review.shape != "inbox" and reaches_agent
    label = t("Reason (the agent will read it)") if heard else t("Reason (for the record)")
    if draft.reject_all or not review.actions[1:]:
        safe_html.draw(actions.ends_run_note(review, thread))
    box = text_box(label, "", draft.key(f"reason-{name}"))
    return lambda: Reject(box() or "")


def _answer(draft: Draft, position: int) -> Reader:
    name, schema = f"answer-{position}", draft.review.schema
    fields = draft.fields(name)
    text = {"type": "string", "pattern": r"\S"}
    start = schemas.defaults(schema or {}) or (schema or {}).get("default", ABSENT)
    start = next(iter(session.per_tab(Outbox).failed_answers(draft.review)), start)
    fields.draw(t("Your answer"), start, schema or ({} if fields.as_json else text))
    if draft.review.kind == "question":
        draft.json_button(name)
    return lambda: Respond(fields.read())


def edit(draft: Draft, position: int) -> Reader:
    action, name = draft.review.actions[position], f"args-{position}"
    fields = draft.fields(name)
    fields.draw(action.name, action.args, (action.schema or {}) | {"type": "object"})
    draft.json_button(name)

    def read() -> Edit:
        args = fields.read()
        if identical(args, action.args):
            raise nothing_changed_error()
        return Edit.call(action.name, args)

    return read


def replacement(draft: Draft, result: Message) -> Reader:
    """Draw the box for replacing a tool's result."""
    call = result.call
    assert call
    label = t("Result of {tool}", tool=safe_html.label(call.name))
    box = text_box(label, result.text, draft.key(f"result-{result.id}-{call.id}"))
    return lambda: None if (text := box()) is None else Edit.result(text, call.id)


def confirmation(action: Action, thread: Thread, number: str, decision: Decision) -> None:
    """Draw an action with the decision that is about to be sent."""
    match decision:
        case Edit():
            args = edited_args(action, decision)
            added = [name for name in args if name not in action.args and not action.schema]
            unknown = t(
                "If the tool does not take {names}, it may fail or ignore that. Either way, "
                "this review is used up.",
                names=", ".join(added),
            )
            safe_html.draw(
                tag("h2", number and tag("span.quiet", f"{number}  "), action.name),
                actions.hidden_text_warning(args),
                diff.arguments(action.args, args),
                notice("warning", unknown) if added else None,
                (
                    notice("warning", t("{name} was a mail address, and no longer is.", name=name))
                    for name, was in action.args.items()
                    if _has_addresses(was) and args.get(name) and not _has_addresses(args[name])
                ),
                notice("warning", t("The edited call has no preview.")) if action.preview else None,
            )
            return
        case Approve():
            told = notice("info", t("To be approved"))
        case Reject():
            told = notice(
                "info", t("To be rejected"), decision.reason and safe_html.value(decision.reason)
            )
        case Respond():
            told = notice("info", t("To be answered"), safe_html.value(decision.value))
    actions.draw(action, thread, number)
    safe_html.draw(told)


def _has_addresses(value: object) -> bool:
    """Whether it is one mail address or several, and nothing else."""
    parts = re.split("[,;]", value) if isinstance(value, str) else value
    pattern = r"\s*([^@<>]*<[^@\s]+@[^@\s]+>|[^@\s]+@[^@\s]+)\s*"
    is_list = isinstance(parts, list) and parts
    return bool(is_list) and all(re.fullmatch(pattern, str(each)[:400]) for each in is_list or ())
