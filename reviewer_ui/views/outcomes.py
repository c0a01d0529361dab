"""Render the outcomes of decisions. Success is shown only once the server has confirmed it."""

from collections.abc import Iterator
from dataclasses import replace

from reviewer_ui import safe_html, session
from reviewer_ui.i18n import format_clock_time, t, translated, verb
from reviewer_ui.outbox import SentDecision
from reviewer_ui.safe_html import Html, Part, notice, tag
from reviewer_ui.views import actions, conversation, problems
from signoff import Edit, Reject, Respond, Review, RunFailed
from signoff.desk import Record
from signoff.reviews import Action, Decision, Message, ballots
from signoff.reviews.attribution import acts_of
from signoff.reviews.choices import Choice
from signoff.reviews.decided import as_decided
from signoff.reviews.decisions import identical
from signoff.text import one_line


def outcome(sent: SentDecision, *, brief: bool = False) -> Html:
    """Render a sent decision's status. `brief` is for when its review is no longer on screen."""
    what = actions.brief(_as_sent(sent))
    done = t("You {did}: {what}", did=_decision_verb(sent), what=what)
    results = [result for result in _results(sent) if result.call]
    if sent.stage == "sending":
        return notice("info", t("Sending: {what}", what=what))
    if sent.only_saved:
        again = t("That changed what is asked, so it needs a new decision.")
        return notice("info", t("Your edit was saved."), tag("p", again))
    if sent.stage == "refused":
        assert sent.error
        headline = t("Not applied: {what}", what=what)
        return notice("bad", headline, problems.cause(sent.error), _typed_details(sent))
    if sent.counted:
        waits = t("Nothing has run yet: it needs another approval.")
        return notice("good", t("Counted: {what}", what=what), tag("p", waits))
    if sent.error:
        failed = isinstance(sent.error, RunFailed)
        then = t("Then the agent failed.") if failed else t("What came of it is not known.")
        why = [problems.cause(sent.error), problems.server_log_hint() if failed else None]
        return notice("bad", done, tag("p", then), why, _typed_details(sent))
    if failures := [result for result in results if result.status == "failed"]:
        told = ([tag("p", conversation.what_happened(f)), _result_text(f)] for f in failures)
        return notice("bad", done, told, _typed_details(sent))
    if sent.stage == "taken":
        return notice("good", done, tag("p", t("The agent is working…")))
    own = _own_results(sent, results)
    answer = next((m.text for m in sent.results[-1:] if m.role == "agent" and not m.calls), "")
    if brief:
        link = tag("a", t("Open"), href=f"./?review={sent.review.id}", target="_blank")
        then = " · ".join(map(_result_summary, own[:3])) or t("It was applied.")
        said = answer and t("Agent: {words}", words=one_line(answer, 200))
        return notice("good", done, tag("p", then), tag("p", link, said and f" · {said}"))
    whole = map(_full_result, own)
    last = answer and [tag("p.who", t("Agent")), safe_html.value(answer)]
    given = [{t("Answer"): d.value} for d in sent.decisions if isinstance(d, Respond)]
    applied = [map(safe_html.fields, given), tag("p", t("It was applied."))]
    return notice("good", done, whole if own else applied, last)


def _full_result(result: Message) -> Part:
    if (said := conversation.result_text(result)) == one_line(said, 100):
        return tag("p", _result_summary(result))
    return [tag("p", conversation.what_happened(result)), _result_text(result)]


def _result_text(result: Message) -> Part:
    return (text := conversation.result_text(result)) and safe_html.value(text, 4)


def statuses() -> dict[str, str]:
    return {
        "waiting": t("Waiting"),
        "approved": t("Approved"),
        "rejected": t("Rejected"),
        "answered": t("Answered"),
        "expired": t("Expired"),
        "withdrawn": t("Withdrawn"),
        "closed": t("Closed"),
    }


def recorded(record: Record) -> Part:
    """Render the recorded outcome of a review, whoever decided it."""
    if not (entry := record.decision):
        return None
    results, who = record.results or {}, map(entry.shown, entry.approvers or [entry.by])
    told = {t("By"): ", ".join(map(translated, who)), t("When"): format_clock_time(entry.at)}
    told[t("Reason")] = "\n".join({translated(each.reason): None for each in entry.actions}).strip()
    for number, each in enumerate(results.get("tool_results", ()), 1):
        label = {"ok": t("Result of {tool}", tool=each["name"])}
        label["failed"] = t("{tool} failed", tool=each["name"])
        if name := label.get(each["status"]):
            told[f"{name} ({number})" if name in told else name] = each["text"]
    told[t("Agent")] = results.get("answer") or ""
    return safe_html.fields({name: safe_html.value(text, 4) for name, text in told.items() if text})


def _decision_verb(sent: SentDecision) -> str:
    types = tuple(each.type for each in sent.decisions)
    rights = session.rights(sent.review) if set(types) == {"reject"} else None
    return verb(("withdraw",) if rights and rights.withdraws else types)


def _results(sent: SentDecision) -> tuple[Message, ...]:
    if not sent.results:
        return ()
    calls = [result.call for result in sent.results if result.call]
    choice = ballots.resolve(sent.review, Choice(tuple(sent.decisions)))
    return as_decided(sent.results, acts_of(sent.review, choice.decisions, [""], calls))


def _own_results(sent: SentDecision, results: list[Message]) -> list[Message]:
    """Pick the results of this review's calls, or failing that all the successful ones.

    The run also brings the results of calls that were decided in other reviews.
    """
    pairs = list(zip(sent.review.actions, sent.decisions, strict=False))

    def is_own(result: Message, action: Action, decision: Decision) -> bool:
        args = action.args
        if isinstance(decision, Edit):
            args = decision.args if decision.tool else args | decision.args
        call = result.call
        same = call and call.name == action.name and identical(call.args, args)
        return bool(same) and result.stopped == isinstance(decision, Reject)

    own = [result for result in results if any(is_own(result, *pair) for pair in pairs)]
    return own or [result for result in results if result.status == "ok"]


def _as_sent(sent: SentDecision) -> Review:
    """Return the review with its arguments as edited, and without what others have rejected."""
    pairs = zip(sent.review.actions, sent.decisions, strict=False)
    edits = {
        n: replace(a, args=d.args)
        for n, (a, d) in enumerate(pairs)
        if isinstance(d, Edit) and d.tool
    }
    rejected = sent.review.ballot.rejected if sent.review.ballot else {}
    numbered = ((n, a) for n, a in enumerate(sent.review.actions) if n not in rejected)
    return replace(sent.review, actions=tuple(edits.get(n, a) for n, a in numbered))


def _result_summary(result: Message) -> str:
    said = one_line(conversation.result_text(result), 100)
    return conversation.what_happened(result) + (said and f": {said}")


def _typed_details(sent: SentDecision) -> Part:
    typed = list(_typed_values(sent))
    return tag("details", tag("summary", t("What you typed")), typed) if typed else None


def _typed_values(sent: SentDecision) -> Iterator[Html]:
    for decision in sent.decisions:
        match decision:
            case Edit(text=str(text)) | Reject(reason=text) if text:
                yield safe_html.value(text)
            case Edit():
                yield safe_html.fields(decision.args | decision.values)
            case Respond():
                yield safe_html.value(decision.value)
