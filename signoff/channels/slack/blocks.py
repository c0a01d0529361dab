"""Rendering a card for Slack. Untrusted text goes only into `plain_text`, which has no markup."""

import json
import re
from datetime import UTC, datetime

from signoff.channels.cards import Card
from signoff.channels.notices import escape_untrusted
from signoff.reviews.json_values import Json
from signoff.text import span

APPROVE, REJECT, REASON = "approve", "reject", "reason"
TOO_LONG = "It is too long to be shown whole here."
_LONGEST_SECTION, _MOST_BLOCKS = 3000, 50
_LONGEST_MESSAGE = 11_000  # about 13,000 has been refused


def fit_to_limits(card: Card) -> Card:
    """Return the card, or only its link if Slack would refuse it or might alter its text."""
    texts = [_labelled(*each) for each in card.content]
    blocks = _blocks(card)
    fits = len(blocks) <= _MOST_BLOCKS and all(_length(each) <= _LONGEST_SECTION for each in texts)
    if not fits or _length(json.dumps(blocks, ensure_ascii=False)) > _LONGEST_MESSAGE:
        return card.link_only(TOO_LONG)
    if any(re.search("&(amp|lt|gt);", each) for each in texts):
        return card.link_only("Slack could show its text otherwise than it is.")
    return card


def message(card: Card) -> Json:
    """Build the Slack message for a card. `text` is what a notification shows."""
    state = "waits for a decision" if card.waits else "no longer waits"
    return {"text": f"{escape_untrusted(card.title, 120)} {state}", "blocks": _blocks(card)}


def private(words: str) -> Json:
    """Build a plain message for the person who clicked."""
    return {"text": escape_untrusted(words, 300), "blocks": [_section(words[:1400])]}


def reason_form(review_id: str, channel: str) -> Json:
    box = {"type": "plain_text_input", "action_id": REASON, "multiline": True}
    label = _plain("Reason (the agent may read it)")
    return {
        "type": "modal",
        "callback_id": REJECT,
        "private_metadata": json.dumps([review_id, channel]),
        "title": _plain("Reject"),
        "submit": _plain("Reject"),
        "blocks": [
            {"type": "input", "block_id": REASON, "label": label, "element": box, "optional": True}
        ],
    }


def _blocks(card: Card) -> list[Json]:
    blocks: list[Json] = [{"type": "header", "text": _plain(card.title[:75] or "-")}]
    texts = [card.asked_by, *(_labelled(*each) for each in card.content)]
    blocks += map(_section, filter(None, texts))
    if said := [*card.status, *card.told]:
        blocks.append({"type": "context", "elements": [_plain(each) for each in said[:10]]})
    if card.deadline:
        blocks.append({"type": "context", "elements": [_deadline(card.deadline)]})
    link = "Edit or answer in the console" if card.can_approve else "Open in the console"
    buttons = [
        _button(APPROVE, "Approve", value=card.review_id, style="primary")
        if card.can_approve
        else {},
        _button(REJECT, "Reject…", value=card.review_id) if card.can_reject else {},
        _button("open", link, url=card.link),
    ]
    if card.can_approve or card.can_reject:
        return [*blocks, {"type": "actions", "elements": list(filter(None, buttons))}]
    return [*blocks, {"type": "context", "elements": [_markup(f"<{card.link}|{link}>")]}]


def _labelled(label: str, text: str) -> str:
    """Format "label: text". Later lines are marked, so a value cannot pose as another argument."""
    return f"{label}: {text}".replace("\n", "\n│ ")


def _deadline(at: datetime) -> Json:
    """Build the line with the deadline, which Slack shows in each reader's time zone."""
    left = span(max(1, (at - datetime.now(UTC)).total_seconds()))
    time = f"<!date^{int(at.timestamp())}^{{date_short_pretty}} {{time}}|{at:%Y-%m-%d %H:%M %Z}>"
    return _markup(f"It expires {time}: {left} left when this was written.")


def _button(action: str, label: str, **more: str) -> Json:
    return {"type": "button", "action_id": action, "text": _plain(label), **more}


def _section(text: str) -> Json:
    return {"type": "section", "text": _plain(text)}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _markup(ours: str) -> Json:
    return {"type": "mrkdwn", "text": ours, "verbatim": True}


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
