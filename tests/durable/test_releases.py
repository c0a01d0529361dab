"""What each release stored opens whole. `scripts/keep-release` adds one; none is ever changed."""

import json

import pytest

from signoff import Approve, Respond, Stale
from tests.releases import samples
from tests.support import stack, world
from tests.support.team import Team

pytestmark = pytest.mark.slow

# For each review: who decides it and how, and what then happens.
DECISIONS = {
    "voted": (["admin"], [Approve()], [["pay", "bea", "main"]]),
    "proposed": (["admin"], [Approve()], [["pay", "cai", "main"]]),
    "batched": (["dba", "admin"], [Approve()] * 2, [["pay", n, "main"] for n in ("dan", "eve")]),
    "first_call": (["admin"], [Approve()], [["pay", "fay", "main"]]),
    "second_call": (["admin"], [Approve()], [["pay", "gus", "main"]]),
    "question": (["admin"], [Respond("rail")], [["answer", "question", "rail"]]),
    "edited": (["admin"], [Approve()], [["ship", "edited", "'books'", ["pack"]]]),
    "repaired": (["admin"], [Approve()], [["ship", "repaired", "None", ["confirm"]]]),
    "pickled": (["admin"], [Approve()], [["ship", "pickled", "Fraction(1, 3)", ["pack"]]]),
    "breakpoint": (
        ["admin"],
        [Approve()],
        [
            [
                "ship",
                "breakpoint",
                "[<Speed.FAST: 'fast'>, Box(kilos=2), Address(city='杭州')]",
                ["pack"],
            ]
        ],
    ),
}


def each_sample(*modes):
    found = [path for mode in modes for path in sorted(samples.FOLDER.glob(f"*/{mode}"))]
    return pytest.mark.parametrize(
        "sample", found, ids=[f"{p.parent.name}-{p.name}" for p in found]
    )


def happened(folder):
    """Since the last call."""
    (log := folder / "happened.jsonl").touch()
    lines = log.read_text().splitlines()
    log.unlink()
    return sorted(map(json.loads, lines))


@each_sample(*samples.MODES)
@pytest.mark.every_case
def test_the_same_reviews_votes_and_trail_are_found_and_can_be_decided(sample, tmp_path, request):
    mode, stored = sample.name, json.loads((sample / "contents.json").read_text("utf-8"))
    ids, url = stored.pop("ids"), ""
    if mode == "postgres":
        url = world.new_database(request.getfixturevalue("postgres"))
    samples.restore(sample, tmp_path, url)
    samples.project(tmp_path, mode)
    if "pickled" in ids:
        refused = stack.cli("up", "--no-console", "--port", str(stack.free_port()), cwd=tmp_path)
        said = " ".join(refused.stderr.split())
        assert (refused.returncode, ids["pickled"].partition(".")[0] in said) == (1, True)
        assert '"checkpointer": {"serde": {"pickle_fallback": true}}' in said
        samples.project(tmp_path, mode, checkpointer={"serde": {"pickle_fallback": True}})

    with samples.serving(tmp_path, mode, url) as desk_of:
        desks = {name: desk_of(name) for name in ("dba", "admin")}
        assert samples.contents(desks["admin"]) == stored
        with pytest.raises(Stale, match="admin approved"):
            desks["admin"].review(ids.pop("decided"))
        assert sorted(ids.values()) == sorted(stored["waiting"])
        for name, review_id in ids.items():
            people, decisions, effects = DECISIONS[name]
            for person in ["admin"] if mode == "stock" else people:
                assert happened(tmp_path) == [], name
                desks[person].decide(review_id, *decisions)
            assert happened(tmp_path) == effects, name
        after = samples.contents(desks["admin"])

    assert after["waiting"] == {}
    assert after["trail"][: len(stored["trail"])] == stored["trail"]


@each_sample("bundled")
def test_what_the_bundled_agents_stored_opens_and_can_be_decided(sample, tmp_path):
    samples.restore(sample, tmp_path)
    (file := tmp_path / ".signoff/state.db").chmod(0o644)
    ids = json.loads((sample / "reviews.json").read_text())

    with stack.up(tmp_path, "--no-console") as running:
        assert [path.stat().st_mode & 0o777 for path in (file.parent, file)] == [0o700, 0o600]
        team = Team(tmp_path, running.url)
        with team.blocking("admin") as desk:
            with pytest.raises(Stale, match="admin approved"):
                desk.review(ids.pop("decided"))
            assert {review.graph: review.id for review in desk.waiting()} == ids
            story = [(e.by, e.kind, e.actions[0].reason) for e in team.trail()]
            results = {graph: desk.decide(ids[graph], Approve()).messages[0].text for graph in ids}

    assert story == [
        ("dba", "vote", ""),
        ("admin", "decision", ""),
        ("dba", "vote", ""),
        ("admin", "decision", "先备份"),
    ]
    mails = [world.parse_mail(mail.read_bytes()) for mail in running.outbox]
    assert [mail["To"] for mail in mails] == ["lisi@example.com"]
    assert (results["weather"], "SERPER_API_KEY" in results["research_approve"]) == (
        "Beijing",
        True,
    )
