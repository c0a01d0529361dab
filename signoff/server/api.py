"""The routes of `/signoff/v1`. They translate, and hold no rules."""

import json
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Header, Request
from fastapi import Query as Parameter
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import PlainTextResponse, Response

from signoff import problems
from signoff.config import addresses
from signoff.errors import Invalid, NotFound, Refused, SignoffError
from signoff.guard import installation
from signoff.protocol import API, DecisionOptions, Erasure, Page, Query, Tools, WindowRequest
from signoff.reviews import serialization
from signoff.reviews.choices import Choice
from signoff.reviews.json_values import Json
from signoff.reviews.review import Kind
from signoff.reviews.review_ids import parse_id, parse_uuid
from signoff.rules import Policy, value_parsers
from signoff.rules.calls import Ending, Permit, Proposed
from signoff.rules.people import WATCHER
from signoff.runtime.connection import translate_errors
from signoff.server import event_streams, schemas
from signoff.server.asgi import ProblemResponse
from signoff.service import monitoring
from signoff.service.session import Session
from signoff.text import one_line

SESSION = "signoff_session"
_MAX_INT = 2**62


def _problems(**meanings: str) -> dict[int | str, dict[str, Any]]:
    content = {problems.MEDIA_TYPE: {"schema": schemas.Problem.model_json_schema()}}
    return {int(key[1:]): {"description": why, "content": content} for key, why in meanings.items()}


app = FastAPI(
    title="Signoff",
    version="1",
    description="List the reviews that wait, decide them, and follow what comes of them.",
    servers=[{"url": API}],
    root_path_in_servers=False,
    docs_url=None,
    redoc_url=None,
    responses=_problems(
        _401="Sign in as you do to the server.",
        _403="refused: you may not do that.",
        _404="invalid: there is none that you may see.",
        _422="invalid: the input cannot be used. Nothing has changed.",
    ),
)
compressing = partial(GZipMiddleware, minimum_size=2000, compresslevel=1)
app.add_middleware(compressing)  # a console reads its rows again often


async def _session(request: Request) -> Any:
    with translate_errors("this address"):
        yield request.scope[SESSION]


async def _query(
    q: Annotated[str, Parameter(description="Parts of words, or an id.", max_length=1000)] = "",
    graph: str = "",
    tool: str = "",
    kind: Kind | Literal[""] = "",
    thread_id: str = "",
    for_me: Annotated[bool, Parameter(description="Only what you can decide now.")] = False,
) -> Query:
    return Query(q, graph, tool, kind, thread_id and parse_uuid(thread_id, "thread"), for_me)


You = Annotated[Session, Depends(_session, scope="function")]
Filters = Annotated[Query, Depends(_query)]
Limit = Annotated[int, Parameter(ge=1, le=1000)]
Cursor = Annotated[str | None, Parameter(description="The `next` of the page before.")]
Whole = Annotated[bool, Parameter(include_in_schema=False)]
"""Set by the desk, to get a value in its internal form, which may change."""


@app.get("/me", response_model=schemas.Me)
async def me(you: You) -> Response:
    """Who you are to this server, and its rules."""
    policy = you.caller.policy
    return _json({"name": policy.you.name, "roles": policy.you.roles, "policy": policy.dump()})


@app.get("/reviews", response_model=schemas.Page[schemas.Review])
async def list_reviews(
    you: You, query: Filters, limit: Limit = 50, cursor: Cursor = None, whole: Whole = False
) -> Response:
    """The reviews that wait, oldest first."""
    page = await you.reviews(query, cursor, limit)
    if whole:
        return _internal_json(page)
    await you.note_shown((review.thread_id, review.id) for review in page.items)
    return _page((you.caller.policy.shown(each) for each in page.items), page)


@app.get("/reviews/{review_id}", response_model=schemas.Record)
async def read_review(you: You, review_id: str, whole: Whole = False) -> Response:
    """One review. Once it is settled, with its outcome and the agent's answer."""
    record = await you.record(review_id)
    if whole:
        return _internal_json(record)
    await you.note_shown([(record.review.thread_id, record.review.id)] * (not record.outcome))
    return _json(record.shown(you.caller.policy))


@app.post(
    "/reviews/{review_id}/decisions",
    response_model=schemas.Decided,
    responses=_problems(_409="stale: it no longer waits. The details say who was first."),
)
async def decide(
    you: You,
    review_id: str,
    sent: schemas.Decision,
    idempotency_key: Annotated[str, Header(max_length=255, description=schemas.KEY)] = "",
    whole: Whole = False,
) -> Response:
    """Approve, edit, reject or answer. It returns once the server has taken the decision."""
    choice = Choice.load({"decisions": sent.decisions, "state": sent.state})
    choice = choice.stopping() if sent.stop else choice
    options = DecisionOptions(
        sent.stay, 0 if sent.grant is None else value_parsers.seconds(sent.grant, "grant")
    )
    result = await you.named(sent.by).decide(review_id, choice, options, key=idempotency_key)
    if whole:
        return _internal_json(result)
    waits = await you.recorded(result.waits_as) if result.needs else None
    return _json(
        {
            "status": "counted" if result.needs else "applied",
            "review_id": result.review.id,
            "thread_id": result.review.thread_id,
            "run_id": result.run and result.run.id,
            "waits_as": waits and you.caller.policy.shown(waits.review),
            "grants": result.grants,
        }
    )


@app.post("/reviews/{review_id}/comments", response_model=schemas.Comment)
async def comment(you: You, review_id: str, sent: schemas.NewComment) -> Response:
    """Write to the requester and the reviewers. It decides nothing, and the agent never sees it."""
    return _json(await you.named(sent.by).comment(review_id, sent.text))


@app.get("/requests", response_model=schemas.Page[schemas.Record])
async def requests(
    you: You, limit: Limit = 50, cursor: Cursor = None, whole: Whole = False
) -> Response:
    """The reviews of what you asked for: those that wait, and then the others, newest first."""
    page = await you.requests(cursor, limit)
    return (
        _internal_json(page)
        if whole
        else _page((each.shown(you.caller.policy) for each in page.items), page)
    )


@app.get("/grants", response_model=schemas.Page[schemas.Grant])
async def grants(you: You, whole: Whole = False) -> Response:
    """Those in force, on the threads that you may see."""
    return (_internal_json if whole else _json)(Page(tuple(await you.grants()), None))


@app.delete("/grants/{grant_id}", response_model=schemas.Grant)
async def revoke(you: You, grant_id: str, by: str | None = None) -> Response:
    """End a grant now. Its giver, the requester or an admin may."""
    return _json(await you.named(by).revoke(grant_id))


@app.post("/erasures", response_model=schemas.Erased)
async def forget(you: You, sent: schemas.Erasure) -> Response:
    """Erase content from the ledger and from `Once`'s records. It needs the role admin."""
    return _internal_json(
        await you.named(sent.by).forget(Erasure(**sent.model_dump(exclude={"by"})))
    )


@app.get("/webhooks", response_model=list[schemas.WebhookStatus])
async def webhooks(you: You) -> Response:
    """How many events each has yet to take, and whether it fails. It needs the role admin."""
    return _internal_json(await you.webhooks())


@app.post("/reviews/{review_id}/enforcement")
async def enforce(you: You, review_id: str) -> None:
    """Expire the review, or approve it by a rule, now. Any other is refused."""
    await you.enforce(review_id)


@app.post("/calls", response_model=Permit)
async def ask_about_call(you: You, proposed: Proposed) -> Response:
    """For `Signoff()` behind a gateway: whether a call may run. It needs the role middleware."""
    return _internal_json(await you.ask_about(proposed))


@app.post("/calls/{key}/ending")
async def end_call(you: You, key: str, thread_id: str, ending: Ending) -> None:
    """What came of a call that was let run."""
    await you.end_call(parse_uuid(thread_id, "thread"), key, ending)


@app.get("/attention", response_model=schemas.Page[schemas.Trouble])
async def attention(
    you: You, graph: str = "", limit: Limit = 50, cursor: Cursor = None
) -> Response:
    """The threads that are jammed, or whose run failed, was cancelled or was cut short."""
    return _internal_json(await you.troubles(graph, cursor, limit))


@app.post("/threads/{thread_id}/repair")
async def repair(you: You, thread_id: str, by: str | None = None) -> None:
    """Bring back the review of a thread that needs attention. Nothing runs."""
    await you.named(by).repair(parse_uuid(thread_id, "thread"))


@app.get(
    "/events",
    response_model=schemas.Events,
    responses={200: {"content": {event_streams.MEDIA_TYPE: {}}}},
)
async def events(
    you: You,
    request: Request,
    after: Annotated[
        int, Parameter(ge=0, le=_MAX_INT, description="The last `seq` that you have.")
    ] = 0,
    thread_id: str = "",
    limit: Limit = 100,
    last_event_id: Annotated[int | None, Header(ge=0, le=_MAX_INT)] = None,
) -> Response:
    """What has happened, oldest first. With `Accept: text/event-stream`, also what happens next."""
    after = after if last_event_id is None else last_event_id
    thread_id = thread_id and parse_uuid(thread_id, "thread")
    if event_streams.MEDIA_TYPE in request.headers.get("accept", ""):
        return EventSourceResponse(event_streams.events(you, request, after, thread_id))
    await you.catch_up()
    return _json({"items": await you.events(after, thread_id, limit)})


@app.get("/trail", response_model=schemas.Page[Json])
async def trail(
    you: You,
    thread_id: str = "",
    by: str = "",
    graph: str = "",
    tool: str = "",
    kind: str = "",
    outcome: str = "",
    decision: Annotated[str, Parameter(description="What came of an action, such as reject.")] = "",
    q: Annotated[str, Parameter(description="Parts of words.", max_length=1000)] = "",
    since: datetime | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Response:
    """The events as an auditor reads them, newest first. It needs a role."""
    wanted = {"thread_id": thread_id, "by": by, "graph": graph, "tool": tool}
    wanted |= {"kind": kind, "outcome": outcome, "decision": decision, "q": q}
    return _internal_json(await you.trail(wanted, since and since.astimezone(), limit, cursor))


@app.get("/trail/verification", response_model=schemas.Verification)
async def verify(you: You, head: str = "") -> Response:
    """Check the chain of events. `head` is a hash that you noted earlier."""
    return _internal_json(await you.verify(head))


@app.get("/tools", response_model=list[Tools])
async def tools(you: You) -> Response:
    """Each graph's tools, as far as they can be seen, with what gates them. It needs a role."""
    if not you.caller.reads_all:
        raise Refused(f"Listing the tools needs a role, and {you.caller.name} has none.")
    if not installation.has_gate:
        raise Invalid("A gateway cannot see its server's tools. Check them under `signoff up`.")
    from signoff.server import tool_inventory  # which needs the server that it runs in

    return _internal_json(tool_inventory.tools())


def _require_watcher(policy: Policy) -> None:
    if policy.team and not policy.you.has(WATCHER):
        raise Refused(
            f"{policy.you.name} lacks the role watcher. Make a token for the watcher with: "
            "signoff user add watcher --role watcher"
        )


@app.get("/metrics", response_class=PlainTextResponse)
async def metrics(you: You) -> Response:
    """Figures for Prometheus, over all tenants. It needs the role watcher."""
    _require_watcher(you.caller.policy)
    return Response(await monitoring.metrics(you.scheduler), media_type=CONTENT_TYPE_LATEST)


@app.post("/clock")
async def keep_time(you: You) -> list[str]:
    """Keeps a server awake that would scale to zero. Gives what stands in the way of its rules."""
    _require_watcher(policy := you.caller.policy)
    unset = {
        name
        for rule in policy.rules
        for each in rule.addresses
        for name in addresses.unset_variables(each)
    }
    complaints = [
        f"The server sends the notifications, and {name} is not set there." for name in unset
    ]
    return complaints + ([str(you.scheduler.error)] if you.scheduler.error else [])


@app.get("/threads/{thread_id}/notes", include_in_schema=False)
async def notes(you: You, thread_id: str, with_task: bool = False) -> Response:
    return _internal_json(await you.notes(parse_uuid(thread_id, "thread"), with_task=with_task))


@app.get("/queue/reviews", include_in_schema=False)
async def listed(you: You, id: Annotated[list[str], Parameter(max_length=100)]) -> Response:
    return _internal_json(await you.listed([parse_id(each)[0] for each in id]))


@app.get("/queue", include_in_schema=False)
async def queue(
    you: You,
    query: Filters,
    offset: Annotated[int, Parameter(ge=0, le=_MAX_INT)] = 0,
    limit: Limit = 50,
    order: Literal["since", "deadline"] = "since",
    find: Annotated[str, Parameter(pattern=r"^[\w.-]*$")] = "",
    troubles: Annotated[int, Parameter(ge=0, le=100_000)] = 25,
    choices: bool = False,
) -> Response:
    return _internal_json(
        await you.window(query, WindowRequest(offset, limit, order, find, troubles, choices))
    )


@app.get("/changes", include_in_schema=False)
async def changes(you: You, request: Request) -> Response:
    return EventSourceResponse(event_streams.changes(you, request))


@app.exception_handler(SignoffError)
async def _as_problem(_: Request, error: SignoffError) -> Response:
    return ProblemResponse(error)


@app.exception_handler(RequestValidationError)
async def _as_invalid(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    where = one_line(".".join(map(str, first["loc"])), 100)
    hint = " Send JSON, with Content-Type: application/json." * (
        first["loc"][0] == "body" and not first["loc"][1:]
    )
    return ProblemResponse(Invalid(f"{where}: {first['msg']}.{hint}"))


@app.exception_handler(HTTPException)
async def _as_unknown(_: Request, error: HTTPException) -> Response:
    kind = NotFound if error.status_code in (404, 405) else Invalid
    return ProblemResponse(kind(f"{error.detail}. The routes are in {API}/openapi.json."))


def _page(items: Iterable[Json], page: Page[Any]) -> Response:
    return _json({"items": list(items), "next": page.next})


def _json(value: Any) -> Response:
    text = json.dumps(value, default=serialization.public, ensure_ascii=False)
    return Response(text.encode(errors="backslashreplace"), media_type="application/json")


def _internal_json(value: Any) -> Response:
    return Response(serialization.dumps(value), media_type="application/json")
