"""Parsing what Slack sends when someone presses a button or submits the form."""

import json
from dataclasses import dataclass
from typing import Any

from signoff.channels.cards import Click
from signoff.channels.slack.blocks import APPROVE, REASON, REJECT
from signoff.reviews.json_values import digest


@dataclass(frozen=True)
class WantsToReject:
    """A press of Reject. It decides nothing yet: the person is asked for a reason."""

    click: Click
    trigger: str


def read(payload: Any) -> Click | WantsToReject | None:
    """Parse a button press or a submitted form. None for anything else, such as the link."""
    match payload:
        case {
            "type": "block_actions",
            "user": {"id": str()},
            "container": {"channel_id": str(channel)},
            "trigger_id": str(trigger),
            "actions": [{"action_id": str(action), "value": str(review_id)}],
        } if action in (APPROVE, REJECT):
            click = _click(payload, trigger, channel, review_id, approves=action == APPROVE)
            return click if click.approves else WantsToReject(click, trigger)
        case {
            "type": "view_submission",
            "user": {"id": str()},
            "view": {"id": str(form), "private_metadata": str(about), "state": {"values": values}},
        }:
            review_id, channel = json.loads(about)
            reason = str(values[REASON][REASON].get("value") or "")
            return _click(payload, form, channel, review_id, approves=False, reason=reason)
    return None


def _click(payload: Any, mark: str, channel: str, review_id: str, **decision: Any) -> Click:
    """Build a `Click`. Its id comes from `mark`, which is the same only for a replay."""
    user, team = payload["user"], str((payload.get("team") or {}).get("id", ""))
    workspaces = team, str(user.get("team_id", team))
    identity = digest(["slack", user["id"], mark])[:32]
    return Click(identity, f"slack:{channel}", user["id"], workspaces, str(review_id), **decision)
