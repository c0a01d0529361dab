"""Sending one message to an Apprise address."""

from typing import Any

import httpx

from signoff.channels.notices import as_markdown
from signoff.config import addresses
from signoff.errors import SignoffError
from signoff.text import one_line

SECONDS = 15


def send(address: str, title: str, body: str, seconds: float = SECONDS) -> None:
    """Send a message, blocking. Raises `SignoffError` unless the receiver has accepted it."""
    sender, form = addresses.sender(address), "text"
    if request := _chat_bot_request(sender[0], f"{title}\n{body}"):
        return _post(request, seconds, verify=sender[0].verify_certificate)
    # Teams takes nothing else, and Apprise's own conversion would break the links.
    if sender[0].resolve_format(form) == "markdown":
        body, form = as_markdown(body), "markdown"
    if not sender.notify(body, title, body_format=form, timeout=seconds):
        raise SignoffError("it did not answer, or did not take the message.")
    return None


def _chat_bot_request(service: Any, text: str) -> dict[str, Any] | None:
    """Build the request for a DingTalk, WeCom, Feishu or Lark bot, or None for any other.

    These report errors inside a 200, which Apprise takes for a success, so Apprise only parses
    their addresses.
    """
    plain = {"msgtype": "text", "text": {"content": text}}
    feishu = {"msg_type": "text", "content": {"text": text}}
    match service.secure_protocol:
        case "dingtalk":
            url = httpx.URL(service.notify_url.format(token=service.token))
            if service.secret:
                timestamp, signature = service.get_signature()
                url = httpx.URL(f"{url}&timestamp={timestamp}&sign={signature}")
            return {"url": url, "json": plain | {"at": {"atMobiles": service.targets}}}
        case "wecombot":
            return {"url": service.api_url, "json": plain}
        case "feishu":
            return {"url": service.notify_url.format(token=service.token), "json": feishu}
        case "lark":
            return {"url": service.webhook_url, "json": feishu}
    return None


def _post(request: dict[str, Any], seconds: float, *, verify: bool) -> None:
    try:
        reply = httpx.post(**request, timeout=seconds, verify=verify).raise_for_status().json()
    except (httpx.HTTPError, ValueError):  # its message would contain the address
        raise SignoffError("it did not answer, or did not take the message.") from None
    if code := reply.get("errcode", reply.get("code", "none")):
        why = one_line(str(reply.get("errmsg", reply.get("msg", ""))), 200)
        raise SignoffError(f"it refused the message with the code {code}: {why}")
