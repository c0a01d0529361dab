"""A team server, which has nothing of ours but two entries in `langgraph.json`."""

import contextlib
from dataclasses import dataclass

from httpx import HTTPStatusError
from langgraph_sdk import get_client

from signoff import BlockingDesk, Desk
from signoff.config import users
from tests.support import foreign, stack

ROLES = {
    "asker": [],
    "stranger": [],
    "reviewer": ["reviewer"],
    "dba": ["dba"],
    "dba2": ["dba"],
    "dba3": ["dba"],
    "admin": ["admin"],
    "service": ["service"],
    "debugger": ["debugger"],
    "watcher": ["watcher"],
}
_HEADERS = {"configurable_headers": {"includes": ["x-shop"]}}
TWO_DBAS = '[[rule]]\nroles = ["dba"]\napprovals = 2\n'


def token(name):
    return f"token-of-{name}"


@dataclass
class Team(foreign.Foreign):
    def configure(self, rest="", roles=ROLES):
        """The server reads it for each request, so no restart is needed."""
        people = "".join(
            f'[users.{name}]\nroles = {held}\ntoken_sha256 = "{users.hash_token(token(name))}"\n'
            for name, held in roles.items()
        )
        draft = self.folder / "draft.toml"
        draft.write_text(people + rest, "utf-8")
        draft.replace(self.folder / "signoff.toml")
        return self

    def blocking(self, name):
        return BlockingDesk(self.url, token=token(name))

    def paused(self, graph, task, by="asker", **options):
        with self.blocking(by) as desk:
            return desk.wait(desk.start(graph, task, **options)).reviews[0]

    def trail(self, of=None, **wanted):
        """Oldest first."""
        with self.blocking("admin") as desk:
            return _events(desk, of, **wanted)

    def story(self, of):
        """Once the guard has settled what came of each run."""

        def settled():
            events = _events(desk, of)
            return all(e.result or not e.run_id for e in events) and [events]

        with self.blocking("admin") as desk:
            return [(e.by, e.kind, e.outcome) for e in stack.eventually(settled)[0]]

    def cli_as(self, name, *arguments):
        return self.cli(*arguments, "--token", token(name))


class _Gateway(Team):
    def effects_of_all(self):
        return self.upstream.effects_of_all()


def before(folder, upstream, rules=""):
    """The team of a gateway that is to run in the folder. Give it the gateway's `url`."""
    team = _Gateway(folder, "").configure(rules)
    team.upstream = upstream
    return team


def _events(desk, of, **wanted):
    return list(desk.trail(thread_id=getattr(of, "thread_id", of), **wanted))[::-1]


@contextlib.contextmanager
def server(folder, auth="signoff.guard:auth", rules="", **env):
    Team(folder, "").configure(rules)
    with foreign.server(
        folder, jobs=40, env=env, auth={"path": auth}, http=foreign.GATE | _HEADERS
    ) as running:
        yield Team(folder, running.url)


class _OnDemand(dict):
    def __init__(self, make):
        self.make = make

    def __missing__(self, name):
        return self.setdefault(name, self.make(name))


@contextlib.asynccontextmanager
async def clients(team):
    """A desk and a raw SDK client for each person, made when a test first asks for it."""

    def desk(name):
        return opened.push_async_exit(Desk(team.url, token=token(name)))

    def sdk(name):
        headers = {"authorization": f"Bearer {token(name)}"}
        return opened.push_async_exit(get_client(url=team.url, api_key=None, headers=headers))

    async with contextlib.AsyncExitStack() as opened:
        yield _OnDemand(desk), _OnDemand(sdk)


async def reply(request):
    """`"STATUS words"` for a request that is refused or only answered, and else `"ok"`."""
    try:
        result = await request
    except HTTPStatusError as error:
        return f"{error.response.status_code} {error}"
    return f"202 {result['detail']}" if isinstance(result, dict) and "detail" in result else "ok"
