"""Render errors in words that a reviewer understands."""

import contextlib
from collections.abc import Iterator

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import t, translated
from reviewer_ui.last_approval import CountChanged
from reviewer_ui.safe_html import Html, notice, tag
from signoff import Refused, SignoffError, Stale, Unreachable
from signoff.translatable import Text, parts_of


def problem(error: SignoffError) -> Html:
    match error:
        case Unreachable():
            address = tag("p.quiet", session.desk().desk.url)
            advice = t(
                "If it runs on this machine, start it with `signoff up`. This page keeps trying."
            )
            return notice("bad", t("The server is not answering."), tag("p", advice), address)
        case Stale():
            return notice("warning", t("This review no longer waits."), cause(error))
        case Refused():
            return notice("bad", t("The server does not permit that."), cause(error))
    return notice("bad", t("That did not work."), cause(error))


def server_log_hint() -> Html:
    """Render a pointer to the server's log, since a server hides the text of most errors."""
    where = t("The server's log has the details. Under `signoff up`: .signoff/logs/server.log")
    return tag("p.quiet", where)


def cause(error: SignoffError) -> Html:
    match error:
        case Stale() if joined := parts_of(str(error)):
            said = translated(joined[0][0])  # the rest is for a terminal
        case Stale() if not isinstance(str(error), Text):
            said = t("It was answered, or it has changed.")
        case CountChanged():
            said = t(
                "Someone else approved meanwhile, so yours would be the last approval. "
                "Approve again to run it."
            )
        case _:
            said = translated(str(error))
    return safe_html.value(said)


@contextlib.contextmanager
def catch_and_show() -> Iterator[None]:
    """Catch a `SignoffError` in the block, and draw it."""
    try:
        yield
    except SignoffError as error:
        safe_html.draw(problem(error))
