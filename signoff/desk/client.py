"""`Desk`, the async client for listing and deciding reviews."""

import getpass
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Self

from signoff import protocol
from signoff.desk.backend_choice import BackendChoice
from signoff.desk.change_feed import ChangeFeed, Listener
from signoff.desk.outcomes import Agent, Outcome
from signoff.desk.snapshots import Snapshot, Snapshots
from signoff.errors import Invalid, RunFailed, SignoffError, Unreachable
from signoff.protocol import (
    DecisionOptions,
    Erased,
    Erasure,
    Page,
    Query,
    Record,
    Tools,
    Verification,
    WebhookStatus,
    Window,
    WindowRequest,
)
from signoff.reviews import Decision, Edit, Message, Review, ballots, events, gates, limits, shapes
from signoff.reviews.choices import Choice
from signoff.reviews.comments import Comment
from signoff.reviews.decided import acts_in, as_decided
from signoff.reviews.events import Event
from signoff.reviews.grants import Grant
from signoff.reviews.history import Checkpoint
from signoff.reviews.ledger_notes import Notes
from signoff.reviews.review_ids import parse_id, parse_uuid
from signoff.rules import Policy, Standing, value_parsers
from signoff.rules.queue_entries import Entry
from signoff.runtime import decision_records, delivery, edit_checks, recovery, runs, thread_search
from signoff.runtime.connection import connect, server_url, translate_errors
from signoff.runtime.decision_records import Decided
from signoff.runtime.listing import Trouble
from signoff.runtime.runs import Token
from signoff.runtime.thread_rows import error_of, row_of
from signoff.runtime.threads import Run, Thread, read_thread
from signoff.translatable import words

_FIRST_EVENTS, _LATER_EVENTS = 50, 500


class Desk:
    """Lists reviews and delivers decisions. It needs nothing installed on the server.

    `url` and `token` default to `SIGNOFF_URL` and `SIGNOFF_TOKEN`. Unless a guard knows who is
    calling, `name` is recorded with each decision. It defaults to the login name.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, name: str | None = None
    ) -> None:
        self.url = server_url(url)
        self.name = name or _login_name()
        self._client = connect(self.url, token)
        self._link = BackendChoice(self._client, self.url)
        self._listener, self._snapshots = Listener(self._link, self.url), Snapshots()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._listener.stop()
        await self._link.close()
        await self._client.aclose()

    async def waiting(
        self, *, graph: str | None = None, limit: int | None = None, for_me: bool = False
    ) -> AsyncIterator[Review]:
        """Yield every review that waits, oldest first. It is safe to decide them along the way.

        With `for_me`, only those that you can decide now.
        """
        query = Query(graph=graph or "", for_me=for_me)
        with translate_errors(self.url):
            async for review in (await self._link.backend()).waiting(query, limit):
                yield review

    async def requests(self, *, limit: int | None = None) -> AsyncIterator[Record]:
        """Yield the reviews that you asked for: those that wait, then the others, newest first."""
        page, left = Page[Record]((), ""), limit or math.inf
        with translate_errors(self.url):
            while page.next is not None and left:
                size = int(min(left, _FIRST_EVENTS))
                page = await (await self._link.backend()).requests(page.next, size)
                left -= len(page.items)
                for record in page.items:
                    yield record

    async def record(self, review: Review | str) -> Record:
        """Read a review with its comments, and with its outcome once it is settled."""
        with translate_errors(self.url):
            return await (await self._link.backend()).record(parse_id(_id(review))[0])

    async def comment(self, review: Review | str, text: str) -> Comment:
        """Comment to a review's requester and reviewers.

        It decides nothing, and the agent never sees it.
        """
        with translate_errors(self.url):
            backend = await self._link.backend(deciding=True)
            return await backend.comment(self.name, parse_id(_id(review))[0], text)

    async def grants(self) -> list[Grant]:
        """List the grants in force, on the threads that you may see."""
        with translate_errors(self.url):
            return await (await self._link.backend()).grants()

    async def revoke(self, grant: Grant | str) -> None:
        with translate_errors(self.url):
            await (await self._link.backend()).revoke(self.name, _id(grant))

    async def forget(
        self,
        *,
        thread_id: str = "",
        person: str = "",
        before: datetime | None = None,
        dry_run: bool = False,
    ) -> Erased:
        """Erase the content of one thread, of one person's requests, or of all before a time."""
        erasure = Erasure(thread_id, person, before and before.astimezone(), dry_run)
        with translate_errors(self.url):
            return await (await self._link.backend(deciding=True)).forget(self.name, erasure)

    async def webhooks(self) -> list[WebhookStatus]:
        """List the webhooks, with how many events each has yet to take and whether it fails."""
        with translate_errors(self.url):
            return await (await self._link.backend()).webhooks()

    async def attention(self, *, graph: str | None = None) -> AsyncIterator[Trouble]:
        """Yield the threads that are jammed, or whose run failed or was cancelled. See `repair`."""
        with translate_errors(self.url):
            async for trouble in (await self._link.backend()).attention(graph):
                yield trouble

    async def snapshot(self) -> Snapshot:
        """The whole queue in brief, from memory. It is kept up to date while this is called."""
        pulse = await self.pulse()
        error = pulse.error
        try:
            with translate_errors(self.url):
                if pulse.beat and not error:
                    await self._snapshots.update(await self._link.backend(), pulse)
        except SignoffError as failure:
            error = failure
        return replace(self._snapshots.last, error=error, policy=pulse.policy)

    async def pulse(self) -> ChangeFeed:
        """Return the change counters, from memory. It listens for as long as this is called."""
        return await self._listener.look()

    async def window(self, query: Query, span: WindowRequest) -> Window:
        """Some rows of the queue, with its counts. It is up to date while `pulse` is called."""
        with translate_errors(self.url):
            return await (await self._link.backend()).window(query, span)

    async def listed(self, entries: Sequence[Entry]) -> list[Review]:
        """Return the entries' reviews as the queue has them.

        No thread is read, so they may have changed since.
        """
        with translate_errors(self.url):
            return await (await self._link.backend()).listed([entry.id for entry in entries])

    async def review(self, review_id: str) -> Review:
        """Read one review. If it no longer waits, `Stale` says why and what waits now."""
        review_id, thread_id = parse_id(review_id)
        with translate_errors(self.url):
            thread, rows = await delivery.read(
                self._client, thread_id, await self._notes(thread_id)
            )
            return (await delivery.find(self._client, review_id, thread, rows)).review

    @staticmethod
    def check(review: Review, thread: Thread, *decisions: Decision) -> dict[str, Any]:
        """Return the state keys that the decisions would change, or raise `Invalid`.

        Nothing is sent.
        """
        return delivery.plan_for(review, thread, ballots.resolve(review, Choice(decisions))).state

    async def decide(
        self,
        review: Review | str,
        *decisions: Decision,
        state: Mapping[str, Any] | None = None,
        grant: str | timedelta | None = None,
        wait: bool = True,
        seen: Thread | None = None,
    ) -> Outcome:
        """Check and deliver one decision for each of the review's actions, in order.

        `state` is saved first, as by `save`. Returns when the agent has paused again or ended; with
        `wait=False`, as soon as the server has taken the decision. `seen` is the review's thread
        as you read it, which is then not downloaded again unless it has changed.
        `grant`, such as "1h", also approves these tools in this thread for that long.
        """
        typed = f"{grant.total_seconds():f}s" if isinstance(grant, timedelta) else grant
        options = DecisionOptions(
            grant=0 if typed is None else value_parsers.seconds(typed, "The grant")
        )
        choice = Choice(decisions, dict(state or {}))
        return await self._deliver(review, choice, options, wait=wait, seen=seen)

    async def save(self, review: Review | str, state: Mapping[str, Any] | Edit) -> Outcome:
        """Edit the state and leave the thread waiting. The outcome has its review's new id."""
        edit = state if isinstance(state, Edit) else Edit.state(state)
        return await self._deliver(
            review, Choice((edit,)).to_save(), DecisionOptions(stay=True), wait=True
        )

    async def _deliver(
        self,
        review: Review | str,
        choice: Choice,
        options: DecisionOptions,
        *,
        wait: bool,
        seen: Thread | None = None,
    ) -> Outcome:
        review_id, thread_id = parse_id(_id(review))
        limits.check(list(choice.dump().values()), words("The decision"))
        with translate_errors(self.url):
            backend = await self._link.backend(deciding=True)
            done = await backend.decide(self.name, review_id, choice, options, seen)
        run = done.run
        outcome = Outcome(
            "counted" if done.needs else "applied",
            done.review,
            run,
            needs=done.needs,
            grants=done.grants,
        )
        if not wait:
            return outcome
        try:
            after = await (self.wait(run) if run else self.thread(thread_id))
        except RunFailed as error:
            raise RunFailed(
                words("The decision was delivered, and then the run failed: {error}", error=error)
            ) from None
        except Unreachable as error:
            raise Unreachable(f"The decision was delivered. Then: {error}") from None
        messages = after.said_besides(done.said)
        if gates.is_graphs_own(done.review):  # it gives an ordinary result, whatever was decided
            messages = as_decided(messages, acts_in(await self.decisions(after)))
        return replace(outcome, messages=messages, waiting=after.reviews)

    async def repair(self, thread_id: str) -> Thread:
        """Bring back the review of a thread that needs attention. Nothing runs."""
        thread_id = parse_uuid(thread_id, "thread")
        with translate_errors(self.url):
            await (await self._link.backend(deciding=True)).repair(self.name, thread_id)
        return await self.thread(thread_id)

    async def policy(self, *, max_age: float = 5.0) -> Policy | None:
        """The guard's rules and people, and who `you` are to it. None where there is no guard."""
        with translate_errors(self.url):
            return await self._link.policy(max_age)

    async def standing(self, review: Review | str) -> Standing | None:
        """Which rules govern a review, who has approved and who still can. It needs the guard."""
        policy = await self.policy()
        return policy.standing(await self.review(_id(review))) if policy else None

    async def enforce(self, review: Review | str) -> None:
        """Have the guard expire a review, or approve it in a rule's name. It refuses any other."""
        with translate_errors(self.url):
            await (await self._link.backend()).enforce(parse_id(_id(review))[0])

    async def keep_time(self, policy: Policy, console_url: str) -> list[str]:
        """Do one round of `signoff watch`, and return any problems as sentences."""
        with translate_errors(self.url):
            return await (await self._link.backend()).keep_time(policy, console_url)

    async def trail(
        self, /, *, since: datetime | None = None, limit: int | None = None, **wanted: str | None
    ) -> AsyncIterator[Event]:
        """The record of decisions, newest first.

        Filter it by `thread_id`, `by`, `graph`, `tool`, `kind`, `outcome` or `decision`, or by
        parts of words with `q`.
        """
        checked, after = events.filters(wanted), since and since.astimezone()
        page, left = Page[Event]((), ""), limit or math.inf
        with translate_errors(self.url):
            while page.next is not None and left:
                size = int(min(left, _LATER_EVENTS if page.items else _FIRST_EVENTS))
                page = await (await self._link.backend()).trail(checked, after, size, page.next)
                left -= len(page.items)
                for event in page.items:
                    yield event

    async def verify_trail(self, head: str = "") -> Verification:
        """Check that no event was changed, removed or inserted. `head` is an earlier result's."""
        with translate_errors(self.url):
            return await (await self._link.backend()).verify(head)

    async def history(
        self, thread_id: str, *, limit: int = 100, before: str | None = None
    ) -> list[Checkpoint]:
        """A thread's checkpoints, newest first. `before` is the last id of the previous page."""
        with translate_errors(self.url):
            return await recovery.history(
                self._client, parse_uuid(thread_id, "thread"), limit, before
            )

    async def fork(self, thread_id: str, checkpoint_id: str) -> Thread:
        """Make a new thread that waits at an earlier checkpoint.

        No earlier approval carries over.
        """
        ids = parse_uuid(thread_id, "thread"), parse_uuid(checkpoint_id, "checkpoint")
        with translate_errors(self.url):
            return await self.thread(await recovery.fork(self._client, *ids))

    async def threads(
        self,
        words: str = "",
        *,
        graph: str | None = None,
        status: str | None = None,
        offset: int = 0,
    ) -> thread_search.ThreadPage:
        """Search all threads, newest first.

        `words` is an id, or words that their state must hold.
        """
        with translate_errors(self.url):
            return await thread_search.find(self._client, words, graph, status, offset)

    async def decisions(self, thread: Thread) -> list[Decided]:
        """Who decided on a thread, oldest first."""
        with translate_errors(self.url):
            return await decision_records.list_decisions(self._client, thread)

    async def drawing(self, thread: Thread) -> Mapping[str, Any]:
        """The `nodes` and `edges` of a thread's graph, with the subgraphs in which it waits."""
        depth = max(len(frame.path) for frame in thread.frames)
        with translate_errors(self.url):
            return await self._client.assistants.get_graph(thread.assistant, xray=depth or False)

    async def agents(self) -> list[Agent]:
        with translate_errors(self.url):
            rows = await self._client.assistants.search(
                limit=1000, sort_by="name", sort_order="asc"
            )
        return [
            Agent(row["assistant_id"], row["graph_id"], row["name"], row["description"] or "")
            for row in rows
        ]

    async def tools(self) -> list[Tools]:
        """Each graph's tools, with what gates them. It needs the guard, in the server itself."""
        with translate_errors(self.url):
            return await (await self._link.backend()).tools()

    async def context_schema(self, agent: Agent) -> dict[str, Any]:
        """The JSON Schema of the context that an agent takes."""
        with translate_errors(self.url):
            return (await self._client.assistants.get_schemas(agent.id)).get("context_schema") or {}

    async def input_schema(self, agent: Agent) -> dict[str, Any]:
        """The JSON Schema of the input that its graph takes."""
        with translate_errors(self.url):
            return (await self._client.assistants.get_schemas(agent.id)).get("input_schema") or {}

    async def state_schema(self, thread: Thread, review: Review) -> dict[str, Any]:
        """The JSON Schema of the state in which a review waits, without its messages."""
        frame = shapes.frame_of(review, thread.frames)
        with translate_errors(self.url):
            schema = await edit_checks.state_schema(self._client, thread, frame)
        keys = {k: v for k, v in schema.get("properties", {}).items() if k != "messages"}
        return schema and schema | {"properties": keys, "required": []}

    async def start(
        self,
        agent: str,
        task: str | Mapping[str, Any],
        *,
        thread_id: str | None = None,
        context: Mapping[str, Any] | None = None,
        on_behalf_of: str | None = None,
    ) -> Run:
        """Give an agent a message, or any graph its input, on a new thread or an existing one.

        An existing thread keeps its context, unless another is given. A guard counts the person
        that a service names in `on_behalf_of` as the requester.
        """
        if isinstance(task, str):
            if not task.strip():
                raise Invalid(words("The message is empty. Say what the agent should do."))
            task = {"messages": [{"role": "user", "content": task}]}
        limits.check([dict(task), dict(context or {})], words("The task"))
        names = {protocol.BY: self.name} | ({protocol.FOR: on_behalf_of} if on_behalf_of else {})
        request: dict[str, Any] = {"assistant_id": agent, "input": task, "metadata": names}
        with translate_errors(self.url):
            if not thread_id:
                thread_id = (await self._client.threads.create(metadata=names))["thread_id"]
                return await runs.create(self._client, thread_id, **request, context=context)
            thread = await self.thread(thread_id)
            if context is None:
                context = runs.resume_settings(
                    await runs.list_runs(self._client, thread.id), thread
                ).get("context")
            request["context"] = context
            return await (await self._link.backend(deciding=True)).start_again(
                self.name, thread, request
            )

    async def stream(self, run: Run) -> AsyncIterator[Token | Message]:
        """Yield a run's tokens as they are written, and each message once it is whole."""
        earlier = (await self.thread(run.thread_id)).messages
        with translate_errors(self.url):
            async for event in runs.follow(self._client, run, earlier):
                yield event
        await self.wait(run)

    async def results(self, run: Run, before: Thread) -> tuple[Message, ...]:
        """What a run adds to the conversation, once it has paused or ended.

        Unlike `wait`, it downloads the thread only if it must. Raises `RunFailed` if it failed.
        """
        old = {message.id for message in before.said}
        with translate_errors(self.url):
            said = runs.follow(self._client, run, before.messages, tokens=False)
            added = {e.id: e async for e in said if isinstance(e, Message) and e.id not in old}
            if await runs.last_status(self._client, run) != "success":
                raise RunFailed(error_of(await row_of(self._client, run.thread_id)))
        # A result that was written with the decision, or within a subgraph, is not in the stream.
        answered = {message.call.id for message in added.values() if message.call}
        # On Aegra, the run's last message may be missing too.
        has_end = not added or list(added.values())[-1].role == "agent"
        if has_end and all(call.id in answered for call in before.open_calls):
            return tuple(added.values())
        return (await self.thread(run.thread_id)).said_besides(old)

    async def wait(self, run: Run) -> Thread:
        """Wait until the run pauses or ends, and return its thread.

        Raises `RunFailed` on failure.
        """
        with translate_errors(self.url):
            status = await runs.finish(self._client, run)
        thread = await self.thread(run.thread_id)
        if status != "success":
            raise RunFailed(thread.error or f"The run ended with the status {status}.")
        return thread

    async def thread(self, thread_id: str, *, with_context: bool = False) -> Thread:
        """Read a thread.

        With `with_context`, its reviews have their task's `context`, less any secret.
        """
        thread_id = parse_uuid(thread_id, "thread")
        with translate_errors(self.url):
            if not (thread := await read_thread(self._client, thread_id)).reviews:
                return thread
            backend = await self._link.backend()
            return thread.noted(await backend.notes(thread_id, with_task=with_context))

    async def _notes(self, thread_id: str) -> Notes:
        return await (await self._link.backend()).notes(thread_id)


def _id(given: Review | Grant | str) -> str:
    return given if isinstance(given, str) else given.id


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "someone"
