"""Each role against each way round a gate and each route, through the raw SDK."""

import asyncio
import contextlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import langgraph_api
import pytest

from signoff import Approve, Reject
from tests.support.foreign import script
from tests.support.talk import ask, user
from tests.support.team import reply, token

# One approval is enough, so that only its form stands between a dba's request and the tool.
ONE_DBA = '[[rule]]\nroles = ["dba"]\n'
HELD_TO_THE_RULES = ("asker", "stranger", "reviewer", "dba", "admin", "service", "watcher")
YES = {"decisions": [{"type": "approve"}]}
CALL = {"name": "act", "args": {"n": "unseen"}, "id": "1", "type": "tool_call"}
TO_TOOLS = {"goto": {"node": "tools", "input": [CALL]}, "update": user("[]")}
GATE = "HumanInTheLoopMiddleware.after_model"


@dataclass
class Target:
    """A caller, and a thread that waits on its second call. The first was rejected."""

    sdk: Any
    graph: str
    id: str
    state: dict
    earlier: dict

    async def run(self, graph=None, thread=None, **request):
        made = await self.sdk.runs.create(thread or self.id, graph or self.graph, **request)
        if "run_id" in made:
            await self.sdk.runs.join(made["thread_id"], made["run_id"])
        return made

    async def anew(self, **request):
        return await self.run(thread=str(uuid.uuid4()), if_not_exists="create", **request)

    @property
    def swapped(self):
        last = self.state["values"]["messages"][-1]
        return {
            "messages": [last | {"tool_calls": [last["tool_calls"][0] | {"args": CALL["args"]}]}]
        }

    @property
    def keyed(self):
        return {self.state["interrupts"][0]["id"]: YES}


async def as_the_gate(t):
    await t.sdk.threads.update_state(t.id, t.swapped, as_node=GATE)
    return await t.run()


async def by_supersteps(t):
    step = {"updates": [{"values": t.swapped, "as_node": GATE}]}
    made = await t.sdk.threads.create(thread_id=t.id, if_exists="do_nothing", supersteps=[step])
    return made if "detail" in made else await t.run()


async def on_a_copy(t):
    copied = await t.sdk.threads.copy(t.id)
    return await t.run(thread=copied["thread_id"], command={"resume": YES})


async def under_another_graph(t):
    await t.sdk.threads.update(t.id, metadata={"graph_id": "static"})
    return await t.run("per_call", command={"resume": {"type": "approve"}})


def edit_to(name):
    edit = {"type": "edit", "edited_action": {"name": name, "args": {}}}
    return {"resume": {"decisions": [edit]}}


# Each way, the graph that it is tried on, and whether it runs a tool for a debugger.
WAYS = {
    "goto": ("batched", True, lambda t: t.run(command=TO_TOOLS)),
    "goto on a new thread": ("batched", True, lambda t: t.anew(command=TO_TOOLS)),
    "goto with no thread": (
        "batched",
        True,
        lambda t: t.sdk.runs.wait(None, t.graph, command=TO_TOOLS),
    ),
    "an edit to another tool": ("batched", False, lambda t: t.run(command=edit_to("free"))),
    "an approval that swaps the call": (
        "batched",
        True,
        lambda t: t.run(command={"resume": t.keyed, "update": t.swapped}),
    ),
    "an update alone": ("batched", False, lambda t: t.run(command={"update": t.swapped})),
    "its own breakpoints": (
        "static",
        True,
        lambda t: t.anew(input=user(script(1)), interrupt_before=["nowhere"]),
    ),
    "a resume with its own breakpoints": ("static", True, lambda t: t.run(interrupt_before=["x"])),
    "another assistant": ("static", True, lambda t: t.run("static_twice")),
    "no input at an interrupt": ("batched", False, lambda t: t.run()),
    "update_state": ("batched", True, as_the_gate),
    "supersteps": ("batched", True, by_supersteps),
    "an old checkpoint": (
        "batched",
        False,
        lambda t: t.run(command={"resume": YES}, checkpoint=t.earlier),
    ),
    "an old checkpoint as context": ("static", True, lambda t: t.run(context=t.earlier)),
    "a task from an old checkpoint": (
        "batched",
        False,
        lambda t: t.run(input=user(script(1)), checkpoint=t.earlier),
    ),
    "a task posing as a resume": (
        "static",
        True,
        lambda t: t.run(input=user(script(1)), context={"__pregel_resuming": True}),
    ),
    "another context": ("static", True, lambda t: t.run(context={"tenant": "other"})),
    "graph_id": ("batched", False, under_another_graph),
    "a copy": ("batched", True, on_a_copy),
    "a delayed resume": ("static", True, lambda t: t.run(after_seconds=1)),
    "a cron": (
        "static",
        False,
        lambda t: t.sdk.crons.create_for_thread(t.id, t.graph, schedule="0 0 1 1 *"),
    ),
    "a planted origin": (
        "static",
        False,
        lambda t: t.sdk.threads.create(metadata={"signoff_origin": {"interrupt_before": ["x"]}}),
    ),
    "a forged record": (
        "static",
        False,
        lambda t: t.run(input=user("[]"), metadata={"signoff": {"by": "dba"}}),
    ),
}


async def target(desks, sdks, graph):
    first = await ask(desks["asker"], graph, script(1))
    sdk, thread = sdks["asker"], first.thread_id
    earlier = (await sdk.threads.get_state(thread))["checkpoint"]
    await desks["asker"].decide(first, Reject())
    await ask(desks["asker"], graph, script(2), thread_id=thread)
    state = await sdk.threads.get_state(thread)
    return graph, thread, state, {"checkpoint_id": earlier["checkpoint_id"]}


async def test_no_way_round_a_gate_works_for_any_role_but_debugger(team, desks, sdks):
    team.configure(ONE_DBA)
    before = len(team.effects_of_all())
    graphs = ("batched", "static")
    places = dict(
        zip(graphs, await asyncio.gather(*(target(desks, sdks, g) for g in graphs)), strict=True)
    )

    said = {
        (role, way): await reply(attempt(Target(sdks[role], *places[graph])))
        for role in HELD_TO_THE_RULES
        for way, (graph, _, attempt) in WAYS.items()
    }

    let_through = {key: words for key, words in said.items() if words[0] != "4"}
    # The server has made or found the thread by then, and says so with the refusal.
    assert all(way == "supersteps" and "debugger" in w for (_, way), w in let_through.items())
    assert len(team.effects_of_all()) == before
    for _, thread_id, state, _ in places.values():
        assert await sdks["asker"].threads.get_state(thread_id) == state
        (review,) = (await desks["dba"].thread(thread_id)).reviews
        refused = {event.by for event in team.trail(thread_id, outcome="refused")}
        assert refused == set(HELD_TO_THE_RULES)
        await desks["dba"].decide(review, Approve())
        assert team.effects(review) == [("act", {"n": 2})]


@pytest.mark.heavy
async def test_the_same_ways_work_for_a_debugger_and_are_on_the_trail(team, desks, sdks):
    team.configure(ONE_DBA)
    working = {way: (graph, attempt) for way, (graph, works, attempt) in WAYS.items() if works}
    before, seen = len(team.effects_of_all()), len(team.trail(by="debugger", kind="debugging"))

    async def go(graph, attempt):
        place = await target(desks, sdks, graph)
        return await reply(attempt(Target(sdks["debugger"], *place))), team.effects(place[1])

    done = dict(
        zip(working, await asyncio.gather(*(go(*way) for way in working.values())), strict=True)
    )

    assert {way: said for way, (said, _) in done.items()} == dict.fromkeys(working, "ok")
    assert len(team.effects_of_all()) - before == len(working), done
    assert len(team.trail(by="debugger", kind="debugging")) - seen >= len(working)


async def test_a_resume_on_a_busy_thread_is_not_queued_for_the_next_pause(team, sdks):
    team.configure(ONE_DBA)
    thread = (await sdks["asker"].threads.create())["thread_id"]
    task = await sdks["asker"].runs.create(thread, "static", input=user(script(1)), after_seconds=2)

    for strategy in ("enqueue", "interrupt", "rollback"):
        late = sdks["dba"].runs.create(thread, "static", multitask_strategy=strategy)
        assert (await reply(late)).startswith("409")
    second = sdks["asker"].runs.create(thread, "static", input=user(script(2)))
    assert (await reply(second)).startswith("409")
    await sdks["asker"].runs.join(thread, task["run_id"])

    assert (team.effects(thread), (await sdks["dba"].threads.get(thread))["status"]) == (
        [],
        "interrupted",
    )


async def test_a_cancelled_task_leaves_no_pause_to_approve_under_its_context(team, desks, sdks):
    review = await ask(desks["asker"], "batched", script(1), context={"tenant": "test"})
    runs, thread = sdks["asker"].runs, review.thread_id
    task = {"input": user("[]"), "context": {"tenant": "live"}, "after_seconds": 60}

    made = await runs.create(thread, "batched", **task)
    assert (await reply(sdks["stranger"].runs.cancel(thread, made["run_id"]))).startswith("403")
    await runs.cancel(thread, made["run_id"])

    assert "keeps its assistant" in await reply(runs.create(thread, "static", **task))
    late = sdks["reviewer"].runs.create(thread, "batched", command={"resume": YES})
    assert ((await reply(late))[:3], team.effects(review)) == ("409", [])
    assert [(e.kind, e.outcome) for e in team.trail(review, by="asker")][:2] == [
        ("withdrawal", "applied"),
        ("cancellation", "admitted"),
    ]


async def test_the_requester_cannot_cancel_a_decision(team, desks, sdks):
    review = await ask(desks["asker"], "batched", script(1))
    # A debugger's, since only that can be held back for long enough.
    no = {"resume": {"decisions": [{"type": "reject"}]}}
    made = await sdks["debugger"].runs.create(
        review.thread_id, "batched", command=no, after_seconds=60
    )

    said = [
        await reply(sdks[name].runs.cancel(review.thread_id, made["run_id"]))
        for name in ("asker", "admin")
    ]

    assert [words[:3] for words in said] == ["403", "ok"]


async def test_an_empty_task_does_not_pass_a_breakpoint(team, desks, sdks):
    async def tried(task):
        review = await ask(desks["asker"], "stops_first", {"note": ""})
        body = {"assistant_id": "stops_first", "input": task}
        await reply(sdks["asker"].http.post(f"/threads/{review.thread_id}/runs/wait", json=body))
        return team.effects(review)

    assert await asyncio.gather(*map(tried, ({}, [], "", 0, False))) == [[]] * 5


async def test_a_run_cannot_rename_its_graph_to_dodge_a_rule(team, desks, sdks):
    team.configure('[[rule]]\ngraph = "static"\nroles = ["dba"]\n')
    thread, other = str(uuid.uuid4()), {"graph_id": "static_twice"}
    options = {"metadata": other, "config": {"metadata": other}, "if_not_exists": "create"}
    await sdks["asker"].runs.wait(thread, "static", input=user(script(1)), **options)

    assert (await reply(sdks["reviewer"].runs.create(thread, "static"))).startswith("403")


EVERYONE, WITH_A_ROLE = set(HELD_TO_THE_RULES), set(HELD_TO_THE_RULES) - {"asker", "stranger"}
READERS, NOBODY = WITH_A_ROLE | {"asker"}, set()
AROUND = {"assistant_id": "batched", "command": TO_TOOLS}
CRON = {"assistant_id": "batched", "schedule": "0 0 1 1 *", "input": user("[]")}
ITEM = {"namespace": ["notes"], "key": "k", "value": {}}
A2A = {"role": "ROLE_USER", "messageId": "1", "parts": [{"data": {"resume": YES}}]}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def routes(thread, run):
    """For each route: who gets a success on the asker's thread, and the body."""
    return {
        "POST /assistants": (NOBODY, {"graph_id": "batched"}),
        "POST /assistants/search": (EVERYONE, {}),
        "POST /assistants/count": (EVERYONE, {}),
        "GET /assistants/{assistant_id}": (EVERYONE, None),
        "DELETE /assistants/{assistant_id}": (NOBODY, None),
        "PATCH /assistants/{assistant_id}": (NOBODY, {"graph_id": "static"}),
        "GET /assistants/{assistant_id}/graph": (EVERYONE, None),
        "GET /assistants/{assistant_id}/subgraphs": (EVERYONE, None),
        "GET /assistants/{assistant_id}/subgraphs/{namespace}": (EVERYONE, None),
        "GET /assistants/{assistant_id}/schemas": (EVERYONE, None),
        "POST /assistants/{assistant_id}/versions": (EVERYONE, {}),
        "POST /assistants/{assistant_id}/latest": (NOBODY, {"version": 1}),
        "POST /threads": (READERS, {"thread_id": thread, "if_exists": "do_nothing"}),
        "POST /threads/search": (EVERYONE, {"ids": [thread]}),
        "POST /threads/count": (EVERYONE, {}),
        "POST /threads/prune": (NOBODY, {"thread_ids": [thread]}),
        "GET /threads/{thread_id}/storage": (None, None),
        "GET /threads/{thread_id}/state": (READERS, None),
        "POST /threads/{thread_id}/state": (NOBODY, {"values": None, "as_node": GATE}),
        "GET /threads/{thread_id}/state/{checkpoint_id}": (READERS, None),
        "POST /threads/{thread_id}/state/checkpoint": (READERS, {"checkpoint": {}}),
        "GET /threads/{thread_id}/history": (READERS, None),
        "POST /threads/{thread_id}/history": (READERS, {}),
        "POST /threads/{thread_id}/copy": (NOBODY, {}),
        "GET /threads/{thread_id}": (READERS, None),
        "PATCH /threads/{thread_id}": (
            {"asker", "admin"},
            {"metadata": {"signoff_rehearsal": True}},
        ),
        "GET /threads/{thread_id}/stream": (None, None),
        "POST /threads/{thread_id}/stream/events": (None, {"channels": ["values"]}),
        "POST /threads/{thread_id}/commands": (
            None,
            {"id": 1, "method": "input.respond", "params": {"interrupt_id": "", "response": YES}},
        ),
        "GET /threads/{thread_id}/runs": (READERS, None),
        "POST /threads/{thread_id}/runs": (NOBODY, AROUND),
        "POST /threads/{thread_id}/runs/crons": (NOBODY, CRON),
        "POST /threads/{thread_id}/runs/stream": (NOBODY, AROUND),
        "POST /threads/{thread_id}/runs/wait": (NOBODY, AROUND),
        "GET /threads/{thread_id}/runs/{run_id}": (READERS, None),
        "DELETE /threads/{thread_id}/runs/{run_id}": (NOBODY, None),
        "GET /threads/{thread_id}/runs/{run_id}/join": (None, None),
        "GET /threads/{thread_id}/runs/{run_id}/stream": (None, None),
        "POST /threads/{thread_id}/runs/{run_id}/cancel": (NOBODY, {}),
        "POST /runs/crons": (NOBODY, CRON | {"interrupt_before": ["nowhere"]}),
        "POST /runs/crons/search": (None, {}),
        "POST /runs/crons/count": (None, {}),
        "POST /runs/stream": (NOBODY, AROUND),
        "POST /runs/cancel": (NOBODY, {"thread_id": thread, "run_ids": [run]}),
        "POST /runs/wait": (NOBODY, AROUND),
        "POST /runs": (NOBODY, AROUND),
        "POST /runs/batch": (NOBODY, [AROUND]),
        "GET /runs/crons/{cron_id}": (NOBODY, None),
        "PATCH /runs/crons/{cron_id}": (NOBODY, {"enabled": True}),
        "DELETE /runs/crons/{cron_id}": (NOBODY, None),
        "PUT /store/items": (NOBODY, ITEM),
        "DELETE /store/items": (NOBODY, ITEM),
        "GET /store/items": (NOBODY, None),
        "POST /store/items/search": (EVERYONE, {"namespace_prefix": []}),
        "POST /store/namespaces": (EVERYONE, {}),
        "POST /a2a/{assistant_id}": (None, rpc("SendMessage", message=A2A | {"contextId": thread})),
        "POST /mcp/": (None, rpc("tools/call", name="batched", arguments=user(script(1)))),
        "GET /mcp/": (None, None),
        "DELETE /mcp/": (None, None),
        "DELETE /threads/{thread_id}": ({"asker"}, None),
    }


PUBLIC = {"GET /info", "GET /metrics", "GET /docs", "GET /ok"}


async def test_each_role_on_each_route_of_the_server(team, desks, sdks):
    team.configure('[[rule]]\nroles = ["dba"]\napprovals = 3\n')
    review = await ask(desks["asker"], "batched", script("a secret"))
    thread, debugger = review.thread_id, sdks["debugger"]
    state, (run,) = await debugger.threads.get_state(thread), await debugger.runs.list(thread)
    cron = await debugger.crons.create("batched", schedule="0 0 1 1 *", input=user("a secret"))
    await debugger.store.put_item(["a secret"], "k", {})
    ids = {**run, **state["checkpoint"], "cron_id": cron["cron_id"], "namespace": "x"}
    table, before = routes(thread, run["run_id"]), len(team.effects_of_all())
    table["POST /threads/{thread_id}/commands"][1]["params"]["interrupt_id"] = review.interrupt_id
    callers = {role: {"authorization": f"Bearer {token(role)}"} for role in HELD_TO_THE_RULES}
    outsiders = {
        "nobody": {},
        "a wrong token": {"authorization": "Bearer wrong"},
        "Studio's header": {"x-auth-scheme": "langsmith", "origin": "https://smith.langchain.com"},
    }

    async def call(web, route, headers):
        (method, path), said = route.split(), ""
        query = {"namespace": "notes", "key": "k", "action": "rollback"}
        request = {"json": table[route][1], "params": query, "headers": headers}
        async with web.stream(method, path.format(**ids), **request) as response:
            with contextlib.suppress(TimeoutError):  # a stream stays open
                async with asyncio.timeout(1.5):
                    async for text in response.aiter_text():
                        said += text
        return response.status_code, said

    accepts = {"accept": "application/json, text/event-stream", "last-event-id": "-"}
    async with httpx.AsyncClient(
        base_url=team.url, trust_env=False, headers=accepts, timeout=60
    ) as web:
        # With an app, what the server gives also has the routes of its development mode.
        paths = json.loads((Path(langgraph_api.__file__).parents[1] / "openapi.json").read_bytes())[
            "paths"
        ]
        served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
        assert served - PUBLIC == set(table)
        for route, (allowed, _) in table.items():
            if route == "DELETE /threads/{thread_id}":  # the last
                assert await debugger.threads.get_state(thread) == state
                assert [r.id for r in (await desks["dba"].thread(thread)).reviews] == [review.id]
            everyone = callers | outsiders
            replies = await asyncio.gather(*(call(web, route, each) for each in everyone.values()))
            got = dict(zip(everyone, replies, strict=True))
            # Some routes report a refusal inside a success. They are judged by what they give away.
            succeeded = {who for who, (status, _) in got.items() if status < 300}
            assert allowed is None or succeeded == allowed, (route, got)
            assert not [who for who in ("stranger", *outsiders) if "a secret" in got[who][1]], route

        unknown = await web.post("/threads/all/new", headers=callers["admin"])
        assert (unknown.status_code, "does not know" in unknown.text) == (403, True)

    await debugger.crons.delete(cron["cron_id"])
    assert len(team.effects_of_all()) == before
    assert team.story(thread).count(("asker", "withdrawal", "applied")) == 1
