"""A review in brief: enough for a row of the queue, or for a notification."""

from dataclasses import dataclass, replace
from datetime import datetime

from signoff.reviews import Review, ballots, summaries
from signoff.reviews.review import Kind
from signoff.rules.standing import Standing
from signoff.text import folded, hidden, one_line, texts_in

SEARCHED = 2000
_QUESTION_KEYS = ("question", "message", "prompt")


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    """The review's id. For a breakpoint, of which a thread has one at most, the thread's id."""
    id: str
    thread_id: str
    graph: str
    since: datetime
    kind: Kind
    tools: tuple[str, ...]
    """The tools about to run, or else those whose results are about to be read."""
    has_run: bool
    next: tuple[str, ...]
    gist: str
    rows: int | None
    """How many things it would touch, where previews say."""
    warnings: tuple[str, ...]
    failed: bool
    hides: bool
    """Whether it holds characters that cannot be seen."""
    requester: str
    proposer: str
    forked: bool = False
    approvals: tuple[int, int] = (0, 1)
    """How many it has, and how many it needs, where they are counted."""
    deadline: datetime | None = None
    step: tuple[int, int] = (1, 1)
    """Which stage's turn it is, and how many there are."""
    turn: tuple[str, ...] = ()
    """The people and the roles whose turn it is, where a rule has stages or names people."""
    escalated: bool = False
    stuck: bool = False
    """Whether its rule names too few people who could approve it."""
    comments: int = 0


def key_of(review: Review) -> str:
    return review.thread_id if review.kind == "breakpoint" else review.id


def entry_of(review: Review, standing: Standing | None = None) -> Entry:
    texts = _texts(review)
    sizes = [a.preview.rows for a in review.actions if a.preview and a.preview.rows is not None]
    entry = Entry(
        key=key_of(review),
        id=review.id,
        thread_id=review.thread_id,
        graph=review.graph,
        since=review.since,
        kind=review.kind,
        tools=_tools(review),
        has_run=any(result.call for result in review.results) and not review.actions,
        next=review.next,
        gist=one_line(_gist(review, texts), 120),
        rows=sum(sizes) if sizes else None,
        warnings=_warnings(review),
        failed=bool(review.error),
        hides=any(map(hidden, texts)),
        requester="".join(review.requesters[:1]),
        proposer=ballots.ballot_of(review).proposer,
        comments=len(review.comments),
    )
    if not standing:
        return entry
    waiting = standing.waiting
    counts = [(len(n.approved), len(n.approved) + n.missing) for n in waiting or standing.needs]
    furthest = max(counts, key=lambda count: (count[1] - count[0], count[1]), default=(0, 1))
    singled_out = [n.deciders for n in waiting if n.rule.stage or n.rule.people or n.escalated]
    return replace(
        entry,
        approvals=furthest,
        deadline=standing.deadline,
        step=min((need.step for need in waiting if need.rule.stage), default=(1, 1)),
        turn=tuple({name: None for each in singled_out for name in each.people + each.roles}),
        escalated=any(need.escalated for need in waiting),
        stuck=standing.lacks_named_people,
    )


def searched_text(review: Review) -> str:
    """Return what a search looks in: the review's names and the start of its text, folded."""
    names = [review.thread_id[-12:], review.graph, *_tools(review), *review.next]
    names += [*_warnings(review), *review.requesters, review.request]
    return folded("\n".join(names) + "\n" + "\n".join(_texts(review))[:SEARCHED])


def _tools(review: Review) -> tuple[str, ...]:
    read = tuple(result.call.name for result in review.results if result.call)
    return tuple(action.name for action in review.actions or review.retried) or read


def _texts(review: Review) -> list[str]:
    values = [v for action in review.actions or review.retried for v in action.args.values()]
    own = texts_in(values or [result.text for result in review.results] or review.value)
    return [*own, review.state_gist]


def _gist(review: Review, texts: list[str]) -> str:
    if review.kind == "question" and isinstance(asked := review.value, dict):
        wording = [name for name in _QUESTION_KEYS if isinstance(asked.get(name), str)][:1]
        facts = {name: value for name, value in asked.items() if name not in wording}
        texts = [*(asked[name] for name in wording), summaries.gist(facts) or review.state_gist]
    return " · ".join(text[:200] for text in texts[:20] if text)


def _warnings(review: Review) -> tuple[str, ...]:
    return tuple({each: None for action in review.actions for each in action.warnings})
