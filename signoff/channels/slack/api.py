"""Calling Slack through its own SDK. Everything here blocks."""

import functools
import importlib.util
import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from signoff import pasted
from signoff.config import addresses
from signoff.errors import Invalid, SignoffError, Unreachable
from signoff.reviews.json_values import Json
from signoff.rules.chats import Slack
from signoff.settings import ServerSettings
from signoff.text import one_line

if TYPE_CHECKING:
    from slack_sdk import WebClient
    from slack_sdk.socket_mode import SocketModeClient

_SECONDS = 10
# The SDK would log whole messages, and a socket's address.
_silent = logging.Logger("signoff.slack", logging.CRITICAL + 1)
_ADVICE = {
    "channel_not_found": "Check its id, and invite the app to it.",
    "not_in_channel": "Invite the app to the channel.",
    "missing_scope": "Give the app the manifest's scopes, and install it again.",
    "is_archived": "Name another channel.",
}


class SlackRefused(SignoffError):
    """Slack answered with an error, which it mostly does inside a 200."""

    def __init__(self, method: str, error: str, wait: float = 0) -> None:
        super().__init__(f"Slack refused {method}: {error}. {_ADVICE.get(error, '')}".strip())
        self.error, self.wait = error, wait


def call(slack: Slack, method: str, *, as_app: bool = False, **body: Any) -> Json:
    """Call a Web API method, with the bot's token or, if `as_app`, the app's."""
    client = _client(slack.app_token if as_app else slack.bot_token)
    from slack_sdk.errors import SlackApiError, SlackClientError

    try:  # a method that reads takes no JSON
        sent: Any = {"params" if method.endswith(".info") else "json": body}
        return dict(client.api_call(method, **sent).data)  # type: ignore[arg-type]
    except SlackApiError as error:
        reply = error.response
        headers = {name.lower(): value for name, value in getattr(reply, "headers", {}).items()}
        after = str(headers.get("retry-after", ""))
        said = one_line(str(reply.get("error") or "no reason"), 60)
        raise SlackRefused(method, said, int(after) if after.isdecimal() else 0) from None
    except (OSError, SlackClientError, ValueError):
        raise Unreachable(f"Slack did not answer {method}.") from None


@functools.lru_cache(4)
def workspace(slack: Slack) -> str:
    """Return the id of the workspace that the bot is installed in."""
    return str(call(slack, "auth.test")["team_id"])


def is_signed(slack: Slack, body: bytes, headers: Mapping[str, str]) -> bool:
    """Whether Slack signed this request, within the last five minutes."""
    _require_sdk()
    from slack_sdk.signature import SignatureVerifier

    verifier = SignatureVerifier(_secret(slack.signing_secret))
    return verifier.is_valid_request(body, headers)


def connect(slack: Slack, take: Callable[[Json], None]) -> "SocketModeClient":
    """Open a Socket Mode connection, which the caller must close.

    Each interactive payload is passed to `take`, and acknowledged once that has returned.
    """
    web = _client(slack.bot_token)
    from slack_sdk.socket_mode import SocketModeClient

    greeted = None

    def on_request(client: Any, request: Any) -> None:
        if request.type == "interactive":
            take(request.payload)
        client.send_socket_mode_response({"envelope_id": request.envelope_id})

    def on_frame(frame: str) -> None:
        """Close a socket when Slack says to. By then, the SDK may have opened the next one.

        Left to itself, the SDK reads no new socket until the old one has been idle for 3 s.
        """
        nonlocal greeted
        match json.loads(frame).get("type"):
            case "hello":
                greeted = client.current_session
            case "disconnect" if greeted:
                greeted.close()

    address = call(slack, "apps.connections.open", as_app=True)["url"]
    client = SocketModeClient(_secret(slack.app_token), _silent, web)
    client.socket_mode_request_listeners.append(on_request)
    client.on_message_listeners.append(on_frame)
    client.wss_uri = address
    try:
        client.connect()
    except Exception:
        client.close()
        raise Unreachable("Slack's socket could not be opened.") from None
    return client


def find_setup_problems(slack: Slack, channels: Collection[str]) -> Iterator[str]:
    """Yield what is wrong with the credentials and the channels. Raises `Unreachable`."""
    for key, method in (("bot_token", "auth.test"), ("app_token", "apps.connections.open")):
        try:
            if getattr(slack, key):
                call(slack, method, as_app=key == "app_token")
        except SlackRefused as error:
            yield f"{key}: {error} Copy it again from the app's page."
            return
    for channel in channels:
        try:
            about = call(slack, "conversations.info", channel=id_of(channel))["channel"]
            if about.get("is_archived") or not about.get("is_member"):
                flaw = "is_archived" if about.get("is_archived") else "not_in_channel"
                yield f"{channel}: {flaw}. {_ADVICE[flaw]}"
        except SlackRefused as error:
            yield f"{channel}: {error}"


def id_of(channel: str) -> str:
    return channel.removeprefix("slack:")


def _client(token: str) -> "WebClient":
    _require_sdk()
    from slack_sdk import WebClient

    base = pasted.address(ServerSettings().slack_api_url, "SLACK_API_URL") + "/"
    # Its own retry of a lost reply could post a card twice.
    return WebClient(_secret(token), base, _SECONDS, logger=_silent, retry_handlers=[])


def _secret(typed: str) -> str:
    return pasted.key(addresses.expand_variables(typed), "A secret under [slack]")


def _require_sdk() -> None:
    if not importlib.util.find_spec("slack_sdk"):
        raise Invalid("[slack] needs Slack's SDK. Install Signoff with its extra: signoff[slack]")
