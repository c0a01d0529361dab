"""The index finds just what reading every review would."""

import itertools
import random
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from signoff import Action, Approve, Review, config
from signoff.ledger import reviews, search
from signoff.ledger.search import Search
from signoff.protocol import Query, WindowRequest
from signoff.reviews import ballots
from signoff.reviews.choices import Choice
from signoff.reviews.review import Vote
from signoff.rules import Person, Policy, Rights, audience
from signoff.service.review_labels import build_queued_review
from signoff.text import folded

SINCE = datetime(2027, 1, 1, tzinfo=UTC)
TEXTS = [
    "给张三发一封会议邀请邮件",
    "Quarterly ＲＥＰＯＲＴ for 李四",
    "100% of a_b\0c",
    "Müller",
    "x",
]


def review_of(*calls, graph="g", seconds=0, requesters=()):
    actions = tuple(Action(name, {"n": value}, ("approve", "reject")) for name, value in calls)
    thread, since = str(uuid.uuid4()), SINCE + timedelta(seconds=seconds)
    return Review(
        f"{thread}.{'0' * 16}", thread, graph, since, "actions", actions, requesters=requesters
    )


async def store(ledger, waiting, policy=None):
    rows = [
        build_queued_review(each, policy or Policy(), governed=True, forked=False)
        for each in waiting
    ]
    await ledger.write(lambda tx: [reviews.put(tx, row) for row in rows])


async def found(ledger, sought, limit=100):
    ids, cursor = [], None
    while True:
        page = await ledger.read(search.page, sought, cursor and int(cursor), limit)
        ids += [review.id for review in page.items]
        if not (cursor := page.next):
            return ids


async def test_any_part_of_a_word_is_found_in_chinese_too(ledger):
    waiting = [replace(review_of(("t", text)), thread_id="") for text in TEXTS]
    await store(ledger, waiting)
    parts = {
        text[n : n + size] for text in TEXTS for size in (1, 2, 3, 7) for n in range(len(text))
    }

    for part in [*parts, "report 李", "三一", "a%b", "邀请 李四", '" OR *', "mül"]:
        words = folded(part).replace("\0", " ").split()
        having = [
            r.id
            for r, text in zip(waiting, TEXTS, strict=True)
            if all(w in folded(f"g t {text}") for w in words)
        ]

        assert await found(ledger, Search(Query(part))) == having, part


async def test_pages_and_counts_keep_their_order_under_every_filter(ledger):
    kinds = itertools.product(("g", "h"), ("pay", "mail"), ("ann", "bo"), (2, 1, 1))
    waiting = [
        review_of((tool, 1), graph=g, seconds=s, requesters=(who,)) for g, tool, who, s in kinds
    ]
    await store(ledger, waiting)
    await ledger.write(reviews.close, waiting.pop(), "approved")
    waiting.sort(key=lambda review: review.since)

    for graph, tool, asker in itertools.product(("", "g"), ("", "pay", "none"), (None, "bo")):
        sought = Search(Query(graph=graph, tool=tool), asker and (asker,))
        visible = [r for r in waiting if asker in (None, *r.requesters)]
        ids = [r.id for r in visible if graph in ("", r.graph) and tool in ("", r.title)]
        window = await ledger.read(
            search.window, sought, WindowRequest(1, 2, find="".join(ids[-1:]), choices=True)
        )

        assert await found(ledger, sought, limit=2) == ids
        assert ([each.id for each in window.entries], window.count) == (ids[1:3], len(ids))
        assert (window.total, window.found) == (len(visible), len(ids) - 1 if ids else None)
        assert (window.graphs, window.tools) == (("g", "h"), ("mail", "pay"))
    assert await found(ledger, Search(Query(f" {waiting[3].id} "))) == [waiting[3].id]


PEOPLE = {
    "ann": ["dba"],
    "bo": ["dba", "reviewer"],
    "cy": ["reviewer"],
    "root": ["admin"],
    "nobody": [],
}
RULES = """
[[rule]]
tool = "drop"
roles = ["dba"]
approvals = 2
[[rule]]
tool = "own"
self_approval = true
[[rule]]
tool = "broken"
when = "args.missing > 1"
roles = ["dba"]
[[rule]]
tool = "free"
approvals = 0
[oidc]
issuer = "https://login.example.com"
audience = "signoff"
"""


async def test_the_reviews_for_a_person_are_those_that_their_rights_say(ledger):
    users = "".join(f"[users.{name}]\nroles = {roles}\n" for name, roles in PEOPLE.items())
    policy, chance = config.parse(users + RULES, Path("signoff.toml")).policy, random.Random(1)
    outsiders = [Person(f"sub{n}", ("dba",), False, id=f"id{n}", aliases=("ann",)) for n in (1, 2)]
    everyone, waiting = [*policy.people, *outsiders], []
    for _ in range(120):
        tools = chance.choices(
            ["drop", "drop", "mail", "own", "broken", "free", "ask_user"], k=chance.choice([1, 2])
        )
        asker, voter = chance.sample(everyone, 2)
        review = review_of(*((tool, 1) for tool in tools), requesters=(asker.name,))
        review = replace(review, profiles=tuple(p for p in (asker, voter) if p.id))
        if chance.random() < 0.6:
            vote = Vote(voter.name, None if voter.listed else voter.roles, voter.key)
            ballot = ballots.ballot_of(review).cast(vote, Choice((Approve(),) * review.count), True)
            review = ballots.review_as_shown(ballot, [])
        waiting.append(review)
    await store(ledger, waiting, policy)

    for you in everyone:
        awaited = [r.id for r in waiting if Rights(replace(policy, you=you), r, SINCE).awaited]

        assert (
            await found(ledger, Search(Query(), audience=audience.labels_for_person(you)))
            == awaited
        ), you.name
        assert awaited
