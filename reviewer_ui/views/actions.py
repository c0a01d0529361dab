"""Render what a review asks: each call as it is proposed, with its consequences."""

from collections.abc import Iterator
from typing import Any

from reviewer_ui import safe_html
from reviewer_ui.i18n import t, translated
from reviewer_ui.safe_html import Html, Part, notice, tag
from reviewer_ui.views import cards, markdown, problems
from signoff import Action, Review
from signoff.desk import Entry, Thread
from signoff.reviews import Call
from signoff.reviews.decisions import identical
from signoff.rules.queue_entries import entry_of
from signoff.text import as_text, hidden, one_line, texts_in


def title(about: Entry | Review) -> str:
    entry = entry_of(about) if isinstance(about, Review) else about
    tools = ", ".join(entry.tools)
    if entry.has_run:
        return t("Result of {tool}", tool=tools)
    if entry.kind == "question":
        return t("Question")
    return tools or (
        t("Before {step}", step=", ".join(entry.next)) if entry.next else t("Breakpoint")
    )


def brief(about: Entry | Review) -> str:
    """Describe a review in one short line."""
    entry = entry_of(about) if isinstance(about, Review) else about
    return one_line(" · ".join(filter(None, [title(entry), entry.gist])), 70)


def draw(action: Action, thread: Thread, number: str = "") -> None:
    safe_html.draw(heading(action, thread, number), cards.card(action))


def heading(action: Action, thread: Thread | None, number: str = "") -> Part:
    lines = [line for line in action.note.split("\n") if not line.startswith("Warning: ")]
    note = "\n".join(lines).strip()
    return [
        tag("h2", number and tag("span.quiet", f"{number}  "), action.name),
        note and markdown.render_markdown(note),
        _tool_description(action),
        (notice("warning", translated(warning)) for warning in action.warnings),
        hidden_text_warning(action.args),
        _rejections(action, thread) if thread else None,
    ]


def _tool_description(action: Action) -> Part:
    """Render the tool's own description and hints."""
    said = {name.replace("_", "").lower(): value for name, value in action.hints.items()}
    hints = {
        "readonlyhint": t("It says that it only reads."),
        "destructivehint": t("It says that it may delete or overwrite."),
        "idempotenthint": t("It says that repeating it changes nothing more."),
        "openworldhint": t("It says that it reaches outside systems."),
    }
    first, _, rest = action.about.strip().partition("\n")
    more = rest.strip() or len(first) > 200
    whole = tag(
        "details", tag("summary.quiet", one_line(first, 200)), safe_html.value(action.about)
    )
    return [
        whole if more else first and tag("p.quiet", first),
        (tag("p.quiet", words) for name, words in hints.items() if said.get(name) is True),
    ]


def cautions(review: Review, thread: Thread) -> Part:
    """Render the errors, warnings and background of the review as a whole."""
    forked = t("This thread is a fork. The same step may already have run in the original.")
    failed = t("This step failed, perhaps part-way. Approving tries it again.")
    if review.only_rejection:
        failed = t("This can only be rejected.")
    elif review.kind == "question":
        failed = t("This step failed, perhaps part-way. Answering tries it again.")
    return [
        review.error
        and notice(
            "bad", failed, safe_html.value(translated(review.error)), problems.server_log_hint()
        ),
        (notice("warning", translated(warning)) for warning in review.warnings),
        notice("warning", forked) if thread.forked else None,
        background(review, thread),
    ]


def background(review: Review, thread: Thread | None) -> Part:
    """Render which agent asks and why, and with which context and state."""
    name, task = thread.subagent(review) if thread else (review.agent, review.agent_task)
    told: dict[str, Any] = {t("Subagent"): name, t("Its task"): name and safe_html.value(task, 4)}
    if thread and (said := thread.explanation(review)):
        told[t("The agent says")] = safe_html.value(said, 4)
    told[t("Context")] = review.context
    if thread and review.kind == "actions":
        told |= {t("State"): thread.facts(review)}
    return safe_html.fields({label: each for label, each in told.items() if each})


def ends_run_note(review: Review, thread: Thread) -> Html | None:
    return tag("p.quiet", t("Rejecting this ends the run.")) if thread.ends_run(review) else None


def hidden_text_warning(value: Any) -> Html | None:
    """Render a warning if the value holds invisible characters."""
    if not any(map(hidden, texts_in(value))):
        return None
    return notice("warning", t("This holds invisible characters. Each is marked with its code."))


def _rejections(action: Action, thread: Thread) -> Iterator[Html]:
    for earlier in thread.rejections(action)[-3:]:
        assert earlier.call
        reason = earlier.text and safe_html.value(earlier.text)
        since = [
            tag("p", t("Since then, this ran: {call}", call=_summarize_call(each.call)))
            for each in thread.ran_since(earlier)[-3:]
            if each.call
        ]
        if earlier.call.args == action.args:
            yield notice("warning", t("This very call was rejected before."), reason, since)
        else:
            args = tag(
                "details", tag("summary", t("Its arguments")), safe_html.fields(earlier.call.args)
            )
            yield notice(
                "warning", t("An earlier call to this tool was rejected."), reason, args, since
            )


def _summarize_call(call: Call) -> str:
    return one_line(" · ".join([call.name, *map(as_text, call.args.values())]), 200)


def pause(review: Review, thread: Thread | None) -> Part:
    """Render a question or a breakpoint, apart from its calls and results."""
    facts = thread.facts(review) if thread else {}
    if isinstance(asked := review.value, dict):  # a question often repeats its state
        facts = {k: v for k, v in facts.items() if not (k in asked and identical(v, asked[k]))}
    state = [hidden_text_warning(facts), safe_html.fields(facts)] if facts else None
    if review.kind == "question":
        return [
            tag("h2", t("Question")),
            hidden_text_warning(review.value),
            safe_html.document(review.value),
            [tag("p.who", t("State")), state] if state else None,
        ]
    retried = (
        [
            tag("p", t("It may call {tool} again, with any edit that was approved:", tool=a.name)),
            hidden_text_warning(a.args),
            cards.arguments(a),
        ]
        for a in review.retried
    )
    where = tag("p.quiet", t("Paused before the step: {nodes}", nodes=", ".join(review.next)))
    return [retried, where, state]
