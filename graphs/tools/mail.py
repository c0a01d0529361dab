"""Sending mail."""

import asyncio
import re
import ssl
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.charset import BASE64, Charset
from email.header import Header
from email.message import Message
from email.mime.text import MIMEText
from email.utils import formataddr, formatdate, make_msgid
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import aiosmtplib
from email_validator import EmailNotValidError, validate_email
from langchain.messages import ToolCall
from langchain.tools import ToolException, tool

from graphs.settings import GraphSettings
from signoff.errors import Invalid
from signoff.pasted import LOOPBACK
from signoff.settings import private_home
from signoff.text import folded
from signoff.translatable import stored

TIMEOUT_SECONDS = 30
MOST_RECIPIENTS = 100
LONGEST_HEADER = 10_000

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
# No "@" in a name: "boss@example.com <other@example.net>" reads as one address and is another.
_RECIPIENT = re.compile(r'"?([^<>@"]*)"? *<([^<>]*)>')
# The validator refuses reserved domains such as `localhost` and `corp.local`, which an office's own
# server may take. So each address is validated with this appended.
_ORDINARY_SUFFIX = ".com"


@dataclass(frozen=True)
class _Mailbox:
    name: str
    typed: str
    address: str
    """The address in ASCII, as it is sent."""


@tool
async def send_email(to: str, subject: str, body: str) -> str:
    """Send a plain-text email. `to` is an email address, or several separated by commas."""
    settings = GraphSettings()
    server = _parse_smtp_url(settings.smtp_url.get_secret_value()) if settings.smtp_url else None
    login = (server or {}).get("username") or ""
    sender = settings.mail_from or (login if "@" in login else "signoff@localhost")
    recipients, senders = _parse_addresses("to", to), _parse_addresses("SIGNOFF_MAIL_FROM", sender)
    message = _compose(senders[0], recipients, _check_header("subject", subject), body)
    addresses = [recipient.address for recipient in recipients]
    if server is None:
        path = await asyncio.to_thread(_save_to_outbox, message)
        return (
            f"No mail server is configured (SIGNOFF_SMTP_URL), so the mail to "
            f"{', '.join(addresses)} was not sent. It was saved in the local outbox: {path}"
        )
    return await _send(message, senders[0].address, addresses, server)


def doubts(call: ToolCall, state: Mapping[str, Any]) -> Iterator[str]:
    """Yield warnings for the reviewer about a mail's recipients.

    A weak model writes a name for an address, or makes one up.
    """
    try:
        recipients = _parse_addresses("to", str(call["args"].get("to", "")))
    except ToolException:
        yield stored("The recipient is not an email address, so this mail cannot be sent as it is.")
        return
    if any(not recipient.typed.isascii() for recipient in recipients):
        yield stored("A recipient's domain has letters outside ASCII. It may imitate another.")
    # Read only up to this turn: this runs again at the resume, when other calls may have ended.
    messages = state["messages"]
    turn = max(n for n, message in enumerate(messages) if message.type == "ai")
    if messages[turn].response_metadata.get("model_name") == "demo":  # it knows the sample data
        return
    heard = folded("\n".join(m.text for m in messages[:turn] if m.type in ("human", "tool")))
    whole = (rf"(?<![\w.+-]){re.escape(folded(to.typed))}(?!\.?[\w-])" for to in recipients)
    if not all(re.search(address, heard, re.ASCII) for address in whole):
        yield stored("A recipient was neither given by the user nor looked up. It may be made up.")


def _check_header(name: str, text: str) -> str:
    if re.search("[\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ToolException(f"{name} holds a newline or a control character. Nothing was sent.")
    if len(text) > LONGEST_HEADER:
        raise ToolException(f"{name} is over {LONGEST_HEADER} characters. Nothing was sent.")
    return text


def _parse_addresses(name: str, text: str) -> list[_Mailbox]:
    listed = re.findall('(?:"[^"]*"|[^,;，；、])+', _check_header(name, text))
    parts = [part.strip() for part in listed if part.strip()]
    if len(parts) > MOST_RECIPIENTS:
        raise ToolException(f"{name} has over {MOST_RECIPIENTS} addresses. Nothing was sent.")
    return [_parse_mailbox(name, part) for part in parts or [""]]


def _parse_mailbox(header: str, text: str) -> _Mailbox:
    named = _RECIPIENT.fullmatch(text)
    name, typed = (named[1].strip(), named[2]) if named else ("", text)
    try:
        if "=?" in text:
            raise EmailNotValidError("A mail reader would decode its =? to something else.")
        valid = validate_email(
            typed + _ORDINARY_SUFFIX, check_deliverability=False, allow_smtputf8=False
        )
    except EmailNotValidError as error:
        raise ToolException(
            f"{header}: {text!r} is not an email address such as name@example.com. {error} "
            "Nothing was sent."
        ) from None
    return _Mailbox(name, typed, str(valid.ascii_email).removesuffix(_ORDINARY_SUFFIX))


def _compose(sender: _Mailbox, recipients: list[_Mailbox], subject: str, body: str) -> Message:
    # Base 64 keeps the body exact. Importing Apprise changes the default for the whole process.
    exact: Any = Charset("utf-8")
    exact.body_encoding = BASE64
    message = MIMEText(body, "plain", exact)
    message["From"] = formataddr((sender.name, sender.address))
    message["To"] = ", ".join(formataddr((to.name, to.address)) for to in recipients)
    # Encoded whole, or a mail reader would decode an "=?…?=" in it to words that nobody approved.
    plain = subject.isascii() and "=?" not in subject and len(subject) < 70
    message["Subject"] = subject if plain else Header(subject, "utf-8", header_name="Subject")  # type: ignore[assignment]
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=sender.address.partition("@")[2])
    return message


def _save_to_outbox(message: Message) -> Path:
    try:
        outbox = private_home() / "outbox"
    except Invalid as error:
        raise ToolException(f"The mail could not be saved: {error}") from None
    path = outbox / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}.eml"
    try:
        outbox.mkdir(exist_ok=True)
        path.write_bytes(message.as_bytes())
    except OSError as error:
        raise ToolException(f"The mail could not be saved in {outbox}: {error.strerror}.") from None
    return path


def _parse_smtp_url(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
        usable = (
            parts.scheme in _PORTS and parts.hostname and "@" not in url.partition(parts.netloc)[2]
        )
    except (ValueError, KeyError):
        usable = False
    if not usable:
        raise ToolException(
            "SIGNOFF_SMTP_URL must look like smtp+starttls://user:password@host:587 (or smtp://, "
            "smtps://), with / ? # in the password percent-encoded. Nothing was sent."
        )
    logs_in_remotely = bool(parts.username or parts.password) and parts.hostname not in LOOPBACK
    return {
        "hostname": parts.hostname,
        "port": port,
        "username": unquote(parts.username) if parts.username else None,
        "password": unquote(parts.password) if parts.password else None,
        "use_tls": parts.scheme == "smtps",
        "start_tls": parts.scheme == "smtp+starttls"
        or (parts.scheme == "smtp" and logs_in_remotely),
    }


async def _send(message: Message, sender: str, addresses: list[str], server: dict[str, Any]) -> str:
    where = f"The mail server at {server['hostname']}:{server['port']}"
    trust = await asyncio.to_thread(ssl.create_default_context)
    smtp = aiosmtplib.SMTP(**server, tls_context=trust, timeout=TIMEOUT_SECONDS)
    connected = False
    try:
        async with smtp:
            connected = True
            refused, _ = await smtp.sendmail(sender, addresses, message.as_bytes())
    except aiosmtplib.SMTPAuthenticationError:
        raise ToolException(
            f"{where} refused the login. Check SIGNOFF_SMTP_URL. Nothing was sent."
        ) from None
    except (aiosmtplib.SMTPResponseException, aiosmtplib.SMTPRecipientsRefused) as error:
        raise ToolException(f"{where} refused the mail: {error}. Nothing was sent.") from None
    except (aiosmtplib.SMTPException, OSError) as error:
        if "STARTTLS extension not supported" in str(error):
            raise ToolException(
                f"{where} offers no STARTTLS, and a password is never sent in clear. Turn on TLS "
                "there, or use smtps:// in SIGNOFF_SMTP_URL. Nothing was sent."
            ) from None
        fate = "It may have been sent: do not send it again." if connected else "Nothing was sent."
        raise ToolException(f"{where} failed: {error}. {fate}") from None
    taken = ", ".join(address for address in addresses if address not in refused)
    others = "".join(f" It was refused for {to}: {why.message}." for to, why in refused.items())
    return f"The mail was sent to {taken}.{others}"
