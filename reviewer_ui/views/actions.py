"""What a review asks: each call as it is proposed, with its consequences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import streamlit as st

from reviewer_ui import literal
from reviewer_ui.literal import Html, Part, notice, tag
from reviewer_ui.strings import t, translated
from reviewer_ui.views import diff
from signoff import Action, Review
from signoff.desk import Entry, Thread
from signoff.reviews import Preview
from signoff.rules.entries import entry_of
from signoff.text import hidden, one_line, texts_in, visible
from signoff.wording import plural

_MAIL_BODIES = ("body", "content", "text", "message")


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
    entry = entry_of(about) if isinstance(about, Review) else about
    return one_line(" · ".join(filter(None, [title(entry), entry.gist])), 70)


def draw(action: Action, thread: Thread, number: str = "") -> None:
    match list(action.args.items()):
        case [(name, str(sql))] if "sql" in f"{action.name} {name}".lower():
            literal.draw(heading(action, thread, number), literal.cut_notice(sql))
            st.code(visible(sql[: literal.LONGEST]), "sql", wrap_lines=True)
            literal.draw(_preview(action.preview))
        case _:
            literal.draw(heading(action, thread, number), _args(action), _preview(action.preview))


def heading(action: Action, thread: Thread, number: str = "") -> Part:
    lines = [line for line in action.note.split("\n") if not line.startswith("Warning: ")]
    note = "\n".join(lines).strip()
    return [
        tag("h3", number and tag("span.quiet", f"{number}  "), action.name),
        note and literal.value(note),
        _about(action),
        (notice("warning", translated(warning)) for warning in action.warnings),
        hiding(action.args),
        _rejections(action, thread),
    ]


def _about(action: Action) -> Part:
    """What the tool says of itself."""
    said = {name.replace("_", "").lower(): value for name, value in action.hints.items()}
    hints = {
        "readonlyhint": t("It says that it only reads."),
        "destructivehint": t("It says that it may delete or overwrite."),
        "idempotenthint": t("It says that repeating it changes nothing more."),
        "openworldhint": t("It says that it reaches outside systems."),
    }
    first, _, rest = action.about.strip().partition("\n")
    more = rest.strip() or len(first) > 200
    whole = tag("details", tag("summary.quiet", one_line(first, 200)), literal.value(action.about))
    return [
        whole if more else first and tag("p.quiet", first),
        (tag("p.quiet", words) for name, words in hints.items() if said.get(name) is True),
    ]


def cautions(review: Review, thread: Thread) -> Part:
    """What to beware of in the review as a whole."""
    forked = t("This thread is a fork. The same step may already have run in the original.")
    failed = t("This step failed, perhaps part-way. Approving tries it again.")
    if review.only_rejection:
        failed = t("This can only be rejected.")
    elif review.kind == "question":
        failed = t("This step failed, perhaps part-way. Answering tries it again.")
    return [
        review.error and notice("bad", failed, literal.value(translated(review.error))),
        (notice("warning", translated(warning)) for warning in review.warnings),
        notice("warning", forked) if thread.forked else None,
        review.agent
        and literal.fields({t("Subagent"): review.agent, t("Its task"): review.agent_task}),
    ]


def ending(review: Review, thread: Thread) -> Html | None:
    return tag("p.quiet", t("Rejecting this ends the run.")) if thread.ends_run(review) else None


def hiding(value: Any) -> Html | None:
    if not any(map(hidden, texts_in(value))):
        return None
    return notice("warning", t("This holds invisible characters. Each is marked with its code."))


def _rejections(action: Action, thread: Thread) -> Iterator[Html]:
    for earlier in thread.rejections(action)[-3:]:
        assert earlier.call
        reason = earlier.text and literal.value(earlier.text)
        if earlier.call.args == action.args:
            yield notice("warning", t("This very call was rejected before."), reason)
        else:
            args = tag(
                "details", tag("summary", t("Its arguments")), literal.fields(earlier.call.args)
            )
            yield notice("warning", t("An earlier call to this tool was rejected."), reason, args)


def _args(action: Action) -> Html:
    args = dict(action.args)
    body = next((name for name in _MAIL_BODIES if isinstance(args.get(name), str)), None)
    if body and {"to", "subject"} <= args.keys():
        text = args.pop(body)
        return tag("div.mail", literal.fields(args), literal.value(text))
    return literal.fields(args) if args else tag("p.quiet", t("It takes no arguments."))


def _preview(preview: Preview | None) -> Part:
    if not preview:
        return None
    summary = translated(preview.summary)
    counted = preview.rows is not None and preview.tables and not preview.parts[1:]
    if counted and preview.kind != "SELECT":
        facts = {"kind": preview.kind, "tables": ", ".join(preview.tables), "count": preview.rows}
        summary = t("{kind} on {tables}. Rows it would touch: {count:,}", **facts)
    partly = preview.sample and (preview.rows or 0) > len(preview.sample) and not preview.parts[1:]
    return [
        tag("div.summary", literal.value(summary)),
        preview.diff and diff.unified(preview.diff),
        _table(preview.sample, preview.after) if preview.sample else None,
        tag(
            "p.quiet",
            translated(
                plural(
                    "{count} of them is shown.", "{count} of them are shown.", len(preview.sample)
                )
            ),
        )
        if partly
        else None,
    ]


def _table(rows: Sequence[Mapping[str, Any]], changes: Sequence[Mapping[str, Any]]) -> Html:
    """Rows, with what would change in each struck through and followed by its new value."""
    columns = {name: None for row in rows for name in row}

    def cell(name: str, row: Mapping[str, Any], change: Mapping[str, Any]) -> Html:
        old = literal.pretty(row.get(name, ""))
        if name in change and change[name] != row.get(name):
            return tag("td", tag("del", old), " → ", tag("ins", literal.pretty(change[name])))
        return tag("td", old)

    lines = [tag("tr", (tag("th", name) for name in columns))]
    for number, row in enumerate(rows):
        change = changes[number] if number < len(changes) else {}
        lines.append(tag("tr", (cell(name, row, change) for name in columns)))
    return tag("div.table", tag("table", lines))


def pause(review: Review, thread: Thread) -> Part:
    """What there is to know of a question or a breakpoint, apart from its calls and results."""
    if review.kind == "question":
        asked = review.value
        shown = literal.fields(asked) if asked and isinstance(asked, dict) else literal.value(asked)
        return [tag("h3", t("Question")), hiding(asked), shown]
    facts = thread.facts(review)
    return [
        [
            [
                tag(
                    "p",
                    t("It may call {tool} again, with any edit that was approved:", tool=a.name),
                ),
                hiding(a.args),
                _args(a),
            ]
            for a in review.retried
        ],
        tag("p.quiet", t("Paused before the step: {nodes}", nodes=", ".join(review.next))),
        [hiding(facts), literal.fields(facts)] if facts else None,
    ]
