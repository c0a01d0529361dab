import os
import zlib
from collections import defaultdict

import pytest
from langgraph_sdk import get_client
from langgraph_sdk.client import SyncLangGraphClient

from signoff import Desk
from tests.support import aegra as aegras
from tests.support import foreign, programs, stack, web, world
from tests.support import team as teams
from tests.support.apis import Apis, addresses
from tests.support.model import KEY, Model

# A test has its server to itself, so one worker takes all the tests of each, and starts it once.
SHARED = (
    "aegra",
    "gated",
    "product",
    "deployment",
    "keyless",
    "plain",
    "team_server",
    "stock",
    "up",
    "dev",
)
# A test is slow if it has one of these as a fixture or as a fixture's parameter.
SLOW = {*SHARED, "server", "postgres", "state_url", "browser"}
# The longest groups go first, so that no worker is left alone with one at the end.
LONGEST = (
    "aegra",
    "stock",
    "deployment",
    "team_server",
    "gated",
    "up",
    "dev",
    "console",
    "durable",
)
LONGEST += ("test_clock", "install", "js/", "keyless", "plain")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="At full size, and on every server.")
    parser.addoption("--sample", action="store_true", help="What CI runs: see docs/testing.md.")
    parser.addoption("--quick", action="store_true", help="Only what needs no server or browser.")


def pytest_configure(config):
    os.environ["PYTHONPATH"] = stack.STARTUP
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start compiles the same files again
    if config.getoption("--quick"):
        os.environ[programs.QUICK] = "true"


def needs(item):
    """The names of its fixtures, and of those that a fixture takes by its parameter."""
    given = item.callspec.params.items() if hasattr(item, "callspec") else ()
    chosen = [value for name, value in given if name in ("server", "any_database")]
    return {*item.fixturenames, *(value for value in chosen if isinstance(value, str))}


def group(item):
    """The tests of a group run one after another on one worker."""
    file = item.nodeid.partition("::")[0].removeprefix("tests/")
    server = next((name for name in SHARED if name in needs(item)), file)
    # One worker for all of these would be the last to finish.
    return file if file.startswith(("console/", "guard/test_clock")) else server


def sampled(items):
    """Each slow test keeps one of its cases. Its name says which, so that tests differ in that."""
    cases = defaultdict(list)
    for item in items:
        whole = item.get_closest_marker("every_case") or not item.get_closest_marker("slow")
        cases[item.nodeid if whole else item.nodeid.partition("[")[0]].append(item)
    kept = {each[zlib.crc32(name.encode()) % len(each)] for name, each in cases.items()}
    return [item for item in items if item in kept]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    def left_out(item):
        aegra, short = "aegra" in needs(item), not config.getoption("--long")
        markers = {"not_on_aegra": aegra, "long_on_aegra": aegra and short, "long": short}
        markers |= {"slow": config.getoption("--quick"), "heavy": config.getoption("--sample")}
        return any(holds and item.get_closest_marker(name) for name, holds in markers.items())

    for item in items:
        if needs(item) & SLOW:
            item.add_marker(pytest.mark.slow)
    items[:] = [item for item in items if not left_out(item)]
    if config.getoption("--sample"):
        items[:] = sampled(items)
    items.sort(key=lambda item: [name not in group(item) for name in LONGEST])
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


@pytest.fixture
def long(pytestconfig):
    return pytestconfig.getoption("--long")


@pytest.fixture(autouse=True)
def own_environment(tmp_path):
    """A test may set what it likes in `os.environ`, and sees none of the developer's settings."""
    folders = {"SIGNOFF_HOME": str(tmp_path / "home"), "XDG_DATA_HOME": str(tmp_path / "data")}
    before, own = dict(os.environ), stack.environment(**folders)
    os.environ.clear()
    os.environ.update(own)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    """`signoff up`, with a scripted model, a real SMTP server and a real database file."""
    folder = stack.project(tmp_path_factory.mktemp("deployment"))
    model, database = Model(), world.Database(f"sqlite:///{folder}/office.db").reset()
    apis = Apis(model)
    with web.serve(apis) as provider, world.smtp_server() as mailbox:
        env = {
            **addresses(provider),
            "SERPER_API_KEY": KEY,
            "MOONSHOT_API_KEY": KEY,
            "MOONSHOT_BASE_URL": provider,
            # Each wants its reasoning back in another way. The other agents have their usual one.
            "SIGNOFF_MODEL_OFFICE": "openai:gemini-3.8-flash",
            "SIGNOFF_MODEL_OFFICE_PER_CALL": "moonshot:kimi-k3",
            "OPENAI_API_KEY": KEY,
            "SIGNOFF_SMTP_URL": f"smtp://127.0.0.1:{mailbox.port}",
            "SIGNOFF_DATABASE_URL": database.url,
        }
        with stack.up(folder, **env) as running:
            running.model, running.mailbox, running.database = model, mailbox, database
            running.apis = apis
            yield running


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """A server on which nothing of ours is loaded."""
    with foreign.server(tmp_path_factory.mktemp("stock")) as running:
        yield running


@pytest.fixture(scope="session")
def aegra(tmp_path_factory, postgres):
    with aegras.cluster(tmp_path_factory.mktemp("aegra"), postgres) as running:
        yield running


def emptied(running, **options):
    select = None if getattr(running, "aegra", False) else ["thread_id"]
    with SyncLangGraphClient(stack.http(running.url, **options)) as client:
        while threads := client.threads.search(limit=100, select=select):
            for thread in threads:
                client.threads.delete(thread["thread_id"])
    return running


@pytest.fixture
def server(deployment):
    deployment.model.script()
    deployment.apis.reset()
    deployment.mailbox.envelopes.clear()
    deployment.mailbox.hold = False
    deployment.database.reset()
    return emptied(deployment)


@pytest.fixture
def model(server):
    return server.model


@pytest.fixture
def apis(server):
    return server.apis


@pytest.fixture
def mailbox(server):
    return server.mailbox


@pytest.fixture
def database(server):
    return server.database


@pytest.fixture
async def desk(server):
    async with Desk(server.url, name="alice") as desk:
        yield desk


@pytest.fixture
async def sdk(server):
    async with get_client(url=server.url, api_key=None) as client:
        yield client


@pytest.fixture(params=["office", "office_per_call"])
def office(request):
    return request.param


@pytest.fixture(scope="session")
def keyless(tmp_path_factory):
    """`signoff up` as on a new machine: no key. Only the weather service is a stand-in."""
    folder = stack.project(tmp_path_factory.mktemp("keyless"))
    with web.serve(Apis()) as url, stack.up(folder, **addresses(url)) as running:
        running.database = world.Database(f"sqlite:///{running.folder}/.signoff/sample.db")
        running.first_start = running.database.dump()
        yield running


@pytest.fixture
def demo(keyless):
    for mail in keyless.outbox:
        mail.unlink()
    keyless.database.reset()
    return emptied(keyless)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """The deployment under plain `langgraph dev`. One agent names a model and has no key for it."""
    folder = stack.project(tmp_path_factory.mktemp("plain"))
    (folder / ".env").write_text("SIGNOFF_MODEL_OFFICE_PER_CALL=moonshot:kimi\n")
    with stack.langgraph_dev(folder) as url:
        yield foreign.Foreign(folder, url)


@pytest.fixture(scope="session")
def postgres():
    with world.postgres_server(programs.need(programs.postgres)) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_url(postgres):
    return postgres.url


@pytest.fixture(params=["sqlite", "postgres"])
def any_database(request, tmp_path):
    """The sample data in each kind of database, for tools that are called in this process."""
    sqlite = f"sqlite:///{tmp_path}/数据 base.db"
    url = sqlite if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    os.environ["SIGNOFF_DATABASE_URL"] = url
    return world.Database(url).reset()


@pytest.fixture(scope="session")
def team_server(tmp_path_factory):
    with teams.server(tmp_path_factory.mktemp("team")) as running:
        yield running


@pytest.fixture
def team(team_server):
    """With its people, no rule yet, and no review that a rule might decide."""
    debugger = {"authorization": f"Bearer {teams.token('debugger')}"}
    return emptied(team_server.configure(), headers=debugger)


@pytest.fixture
async def people(team):
    async with teams.clients(team) as both:
        yield both


@pytest.fixture
def desks(people):
    return people[0]


@pytest.fixture
def sdks(people):
    return people[1]
