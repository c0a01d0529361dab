"""Notifications, deadlines and standing approvals, with a real SMTP server and webhooks."""

import asyncio
import contextlib
import os
import re
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from signoff import Approve, BlockingDesk, Edit, Refused, SignoffError
from tests.support import foreign, stack, world
from tests.support.foreign import script
from tests.support.receiver import receiver
from tests.support.talk import ask, paused
from tests.support.team import token

CONSOLE = "http://127.0.0.1:8501"


@pytest.fixture
def hook():
    with receiver() as taken:
        yield taken


@pytest.fixture
def mine(team, desks, hook):
    """Rules for this test's requester alone: other tests leave their reviews on the server."""

    class Mine:
        name = f"u{uuid.uuid4().hex[:8]}"

        def rules(self, *rules):
            """Each is a rule's keys, or a condition and its keys."""
            pairs = [rule if isinstance(rule, tuple) else ("true", rule) for rule in rules]
            own = f"requester == '{self.name}'"
            text = "".join(f'[[rule]]\nwhen = "{own} && {w}"\n{k}\n' for w, k in pairs)
            team.configure(text.replace("HOOK", hook.address))

        async def start(self, graph, task):
            return await desks["service"].start(graph, task, on_behalf_of=self.name)

        async def ask(self, graph, task):
            return await ask(desks["service"], graph, task, on_behalf_of=self.name)

    return Mine()


async def until(check):
    return await asyncio.to_thread(stack.eventually, check)


async def test_a_review_is_announced_once_by_mail_and_webhook(team, mine, hook):
    with world.smtp_server() as mailbox, receiver() as chat:
        mail = f"mailto://127.0.0.1:{mailbox.port}?from=signoff@example.com&to=dba@example.com"
        mine.rules(f'notify = ["HOOK", "{mail}", "{chat.address}?format=markdown"]')
        first = await mine.ask("static", script("删除日志"))
        await until(lambda: hook.messages and mailbox.mails and chat.messages)
        second = await mine.ask("batched", script(2))
        await until(lambda: hook.messages[1:] and mailbox.mails[1:])

    link = f"{CONSOLE}/?review={first.id}"
    assert hook.messages[0] == (
        f"act waits for a decision\n{mine.name} asks for act (static).\n删除日志\n{link}"
    )
    assert (hook.about(second), mailbox.recipients) == (hook.messages[1:], ["dba@example.com"] * 2)
    assert chat.messages[0].endswith(f"\n\n[Open]({link})")
    assert link in mailbox.mails[0].get_body(("plain",)).get_content()


async def test_a_burst_is_a_digest_and_arguments_can_be_left_out(team, mine, hook):
    await asyncio.gather(*(mine.ask("batched", script("private")) for _ in range(12)))
    mine.rules('notify = "HOOK"\nnotify_args = false')
    await until(lambda: hook.messages)
    alone = await mine.ask("batched", script("private"))
    await until(lambda: hook.about(alone))

    digest, _ = hook.messages
    listed, more = digest.count("?review="), int(re.search(r"And (\d+) more", digest)[1])
    assert (digest.splitlines()[0], listed + more) == ("12 reviews wait for a decision", 12)
    assert (len(digest.encode()) < 1000, "private" in str(hook.messages)) == (True, False)


async def test_a_channel_that_is_down_is_retried_ever_later_and_delays_nothing(team, mine, hook):
    with receiver() as down:
        down.status = 500
        mine.rules(("args.n == 0", "approvals = 0"), f'notify = ["{down.address}", "HOOK"]')
        review, _ = await asyncio.gather(*(mine.ask("batched", script(n)) for n in (1, 0)))
        await until(lambda: hook.about(review) and team.effects(_))
        await until(lambda: len(down.tries) == 2)
        await asyncio.sleep(0.2)
        down.status = 200
        await until(lambda: down.about(review))

    (first, second, third), log = down.tries, (team.folder / "printed.txt").read_text()
    assert (third - second > 4, second - first > 2, len(hook.messages)) == (True, True, 1)
    assert ("Notifying json:// failed" in log, "a-secret" in log) == (True, False)


async def test_a_review_gets_one_reminder_and_then_expires_with_a_reason(team, desks, mine, hook):
    mine.rules('expires = "14s"\nnotify = "HOOK"')
    config = {"action_name": "pay", "allowed_decisions": ["approve"]}
    only_approve = {"action_requests": [{"name": "pay", "args": {}}], "review_configs": [config]}
    tasks = [("batched", script(1)), ("static", script(1)), ("question", {"ask": only_approve})]

    reviews = await asyncio.gather(*(mine.ask(*task) for task in tasks))
    for review in reviews:
        await until(lambda review=review: team.trail(review))

    for review in reviews:
        assert await asyncio.to_thread(team.story, review) == [("rule 1", "expiry", "applied")]
        assert team.trail(review)[0].at >= review.since + timedelta(seconds=14)
        thread = await desks["dba"].thread(review.thread_id)
        assert (thread.status, team.effects(review)) == ("idle", [])
        heard = [message.text for message in thread.messages if message.status == "expired"]
        assert heard == ["Nobody approved this within 14 seconds, so it expired."] * bool(
            thread.messages
        )
    _, reminder = hook.about(reviews[0])
    assert re.search(r"expires in [123] second", reminder)


async def test_an_edit_under_a_rule_that_has_run_out_leaves_the_review_alive(team, desks, mine):
    mine.rules(("args.n > 100", 'expires = "1s"'))
    review = await mine.ask("static", script(1))
    await asyncio.sleep(1)

    with pytest.raises(Refused, match="rule whose deadline has passed.*still waits"):
        await desks["reviewer"].decide(review, Edit(n=500))
    await desks["reviewer"].decide(review, Approve())

    assert team.effects(review) == [("act", {"n": 1})]


async def test_an_approval_and_an_expiry_at_the_same_instant_give_one_outcome(team, desks, mine):
    mine.rules('expires = "4s"')

    async def race(turn):
        await asyncio.sleep(turn * 0.5)
        review = await mine.ask(("batched", "static")[turn % 2], script(1))
        left = 4 - (datetime.now(UTC) - review.since).total_seconds()

        async def after(seconds, work):
            await asyncio.sleep(seconds)
            with contextlib.suppress(SignoffError):
                await work

        await asyncio.gather(
            after(left - turn * 0.015, desks["reviewer"].decide(review, Approve())),
            after(left + 0.002, desks["watcher"].enforce(review)),
        )
        story = await asyncio.to_thread(team.story, review)
        (kind,) = [kind for _, kind, outcome in story if outcome == "applied"]
        assert len(team.effects(review)) == (kind == "decision")

    await asyncio.gather(*map(race, range(8)))


async def test_a_rule_approves_in_its_own_name_and_only_what_needs_nobody(team, desks, mine, hook):
    mine.rules(("args.n < 10", 'name = "small"\napprovals = 0'), 'notify = "HOOK"')
    small = [await mine.start(graph, script(1)) for graph in ("batched", "static")]
    mixed = await mine.ask("batched", script([2, 500]))

    with pytest.raises(Refused, match="No rule decides this"):
        await desks["watcher"].enforce(mixed)
    with pytest.raises(Refused, match="no role"):
        await desks["watcher"].decide(mixed, Approve(), Approve())
    await until(lambda: all(map(team.effects, small)) and hook.about(mixed))
    assert team.effects(mixed) == []
    await desks["reviewer"].decide(mixed, Approve(), Approve())

    for run in small:
        assert team.effects(run) == [("act", {"n": 1})]
        assert team.story(run) == [("rule 1 (small)", "standing approval", "applied")]
    assert (len(team.effects(mixed)), len(hook.messages)) == (2, 1)


async def test_no_rule_answers_a_question_or_repeats_a_call_on_a_fork(team, desks, mine, hook):
    question, original = await asyncio.gather(
        mine.ask("question", {"ask": "Pay?"}), mine.ask("static", script(1))
    )
    latest = (await desks["debugger"].history(original.thread_id))[0]
    fork = await desks["debugger"].fork(original.thread_id, latest.id)
    mine.rules('approvals = 0\nnotify = "HOOK"')

    await until(lambda: team.effects(original) and hook.about(question))
    await until(lambda: fork.id in str(hook.messages))

    assert team.effects(question) == team.effects(fork.id) == []


@pytest.mark.heavy
def test_the_command_needs_the_role_and_its_variables(team):
    team.configure('[[rule]]\nnotify = "${HOOK}"\n')
    options = ("watch", "--url", team.url, "--token", token("reviewer"))

    unset = stack.cli(*options, cwd=team.folder)
    refused = stack.cli(*options, cwd=team.folder, HOOK="json://127.0.0.1:1")

    assert (unset.returncode, "HOOK is not set" in unset.stderr) == (2, True)
    assert (refused.returncode, "--role watcher" in refused.stderr) == (4, True)


@pytest.mark.slow
@pytest.mark.long
def test_the_command_outlives_a_restart_of_a_server_with_no_guard(tmp_path, hook):
    port, own = stack.free_port(), tmp_path / "watcher"
    own.mkdir()
    (own / "signoff.toml").write_text('[[rule]]\nnotify = "${HOOK}"\napprovals = 0\n')
    command = [*stack.SIGNOFF, "watch", "--url", f"127.0.0.1:{port}", "--console-url", CONSOLE]

    with stack.background(command, own, HOOK=hook.address) as watcher:
        for _ in range(2):
            with foreign.server(tmp_path, port=port) as server:
                review = paused(server, "batched", script(1))
                stack.eventually(lambda review=review: hook.about(review))
                time.sleep(1)  # for it to be recorded

    assert (watcher.returncode, len(hook.messages), server.effects_of_all()) == (0, 2, [])
    assert "has no guard" in (own / "printed.txt").read_text()


@pytest.mark.slow
def test_up_notifies_and_applies_rules_by_itself(tmp_path, hook):
    rules = '[[rule]]\ntool = "send_email"\napprovals = 0\n[[rule]]\nnotify = "${HOOK}"\n'
    (stack.project(tmp_path) / "signoff.toml").write_text(rules)
    asker = stack.cli("user", "add", "asker", cwd=tmp_path).stdout.split()[-1]

    with stack.up(tmp_path, "--no-console", HOOK=hook.address) as running:
        os.environ["SIGNOFF_TOKEN"] = asker
        with BlockingDesk(running.url) as desk:
            desk.start("office", "Send Zhang San a meeting invitation")
        review = paused(running, "dba", "Delete logs older than 30 days")
        (message,) = stack.eventually(lambda: running.outbox and hook.messages)

    assert f"Rows it would touch: 10\n{running.console}/?review={review.id}" in message
    assert len(running.outbox) == 1
