"""The notifications about a review: when each is due, and its text."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from signoff.reviews.json_values import digest
from signoff.rules import Rule
from signoff.rules.queue_entries import Entry
from signoff.text import one_line, span, visible

REMIND_AT = 0.8
# Teams takes 1,000 characters, and WeCom 2,048 bytes.
_MOST_BYTES = 900
# The full-width twin of each sign with which a chat makes a mention, a link or markup.
_INERT = {ord(sign): ord(sign) + 0xFEE0 for sign in "@#<>[]&*~`|\\{}"}
_DOT = re.compile(r"(?<=[^\s.])(?:\.(?=[^\W\d])|。(?=[A-Za-z])|[.。](?=\d+[.。]\d))")


@dataclass(frozen=True, slots=True)
class Notice:
    entry: Entry
    with_arguments: bool = True
    reminder: bool = False
    alarm: str = ""
    """For an alarm, what has happened without a decision."""


def schedule_notices(
    entry: Entry, rules: Sequence[Rule], turn: str
) -> Iterator[tuple[str, datetime, Notice]]:
    """Yield a review's announcement and any reminder, each as (mark, due time, notice).

    `turn` differs for each later stage and each escalation.
    """
    name = entry.key if entry.kind != "breakpoint" else f"{entry.key} {entry.since.timestamp()}"
    name += entry.id if entry.proposer else ""
    notice = Notice(entry, all(rule.notify_args for rule in rules))
    yield digest(name + turn)[:16], datetime.now(UTC), notice
    if entry.deadline:
        at = entry.since + (entry.deadline - entry.since) * REMIND_AT
        yield digest(f"{name} reminder")[:16], at, replace(notice, reminder=True)


def hash_address(address: str) -> str:
    """Hash an address for the ledger, since the address itself is a secret."""
    return digest(address)[:32]


def escape_untrusted(text: str, width: int) -> str:
    """Make untrusted text one line that no chat or mail program turns into a mention or a link."""
    plain = visible(one_line(unicodedata.normalize("NFKC", text[: width * 4]), width))
    plain = _DOT.sub("［.］", plain.translate(_INERT))
    return re.sub(r"(?<=[A-Za-z]):(?=\S)|:(?=/)", "：", plain)


def to_send_next(due: Mapping[str, Notice]) -> dict[str, Notice]:
    """Pick the notices for the next message. Alarms go first, in a message of their own."""
    return {mark: notice for mark, notice in due.items() if notice.alarm} or dict(due)


def message(notices: Sequence[Notice], console_url: str) -> tuple[str, str]:
    """Write a message's title and body. Several reviews become a digest."""
    if (first := notices[0]).alarm:
        more = [f"And {len(notices) - 1:,} more: {console_url}/"] if notices[1:] else []
        link = f"{console_url}/threads?thread={first.entry.thread_id}"
        lines = [escape_untrusted(first.alarm, 300), link, *more]
        return f"A thread of {escape_untrusted(first.entry.graph, 40)} needs attention", "\n".join(
            lines
        )
    # A review that is announced late needs no reminder as well.
    firsts = list({n.entry.key: n for n in sorted(notices, key=lambda n: not n.reminder)}.values())
    if len(firsts) == 1:
        entry = firsts[0].entry
        lead = "Reminder: " if firsts[0].reminder else "Escalated: " * entry.escalated
        lines = [f"{_request_phrase(entry, 80)}."]
        if entry.gist and firsts[0].with_arguments:
            lines.append(escape_untrusted(entry.gist, 120))
        lines += [f"Rows it would touch: {entry.rows:,}"] if entry.rows is not None else []
        lines += (
            [f"{escape_untrusted(entry.proposer, 40)} has proposed an edit."]
            if entry.proposer
            else []
        )
        lines += [f"It is{_turn_phrase(entry, 120)}."] if entry.turn else []
        lines += ["Its rule names too few people who could approve it."] * entry.stuck
        lines += [f"It expires in {_time_left(entry)}."] if entry.deadline else []
        title = f"{lead}{_subject(entry, 80)} waits for a decision"
        return title, "\n".join([*lines, _link(entry, console_url)])
    lines = []
    for notice in sorted(firsts, key=lambda notice: (notice.reminder, notice.entry.since))[::-1]:
        soon = f", expires in {_time_left(notice.entry)}" if notice.reminder else ""
        soon += ", escalated" * notice.entry.escalated
        soon += f",{_turn_phrase(notice.entry, 40)}" if notice.entry.turn else ""
        line = f"{_request_phrase(notice.entry, 40)}{soon}: {_link(notice.entry, console_url)}"
        if lines and len("\n".join([*lines, line, console_url]).encode()) > _MOST_BYTES:
            lines.append(f"And {len(firsts) - len(lines):,} more: {console_url}/")
            break
        lines.append(line)
    return f"{len(firsts):,} reviews wait for a decision", "\n".join(lines)


def as_markdown(body: str) -> str:
    """Convert a body to Markdown. Its only links are ours, and its only markup is `_`."""
    marked = re.sub(r"(https?://\S+)|_", lambda m: f"[Open]({m[1]})" if m[1] else r"\_", body)
    return marked.replace("\n", "\n\n")


def _subject(entry: Entry, width: int) -> str:
    names = ", ".join(entry.tools or entry.next) or f"a {entry.kind}"
    return escape_untrusted(f"the result of {names}" if entry.has_run else names, width)


def _request_phrase(entry: Entry, width: int) -> str:
    who = escape_untrusted(entry.requester, 40) or "Someone"
    return f"{who} asks for {_subject(entry, width)} ({escape_untrusted(entry.graph, 40)})"


def _turn_phrase(entry: Entry, width: int) -> str:
    number, count = entry.step
    stage = f" (stage {number} of {count})" if count > 1 else ""
    return f" with {escape_untrusted(', '.join(entry.turn), width)}{stage}"


def _time_left(entry: Entry) -> str:
    assert entry.deadline
    return span(max(1, (entry.deadline - datetime.now(UTC)).total_seconds()))


def _link(entry: Entry, console_url: str) -> str:
    return f"{console_url}/?review={entry.id}"
