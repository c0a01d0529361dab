"""`signoff up` serves what `langgraph dev` serves, or says at the start what it cannot keep."""

import json
import os
import re
import shutil
import typing
from pathlib import Path

import psutil
import pytest
import typer
from langgraph_cli import cli as their_cli
from langgraph_cli import schemas
from langgraph_sdk import get_sync_client

from signoff import BlockingDesk, Invalid, Reject, Respond, RunFailed
from signoff.cli import app, deployment
from signoff.cli.environment import EnvFiles
from signoff.config import users
from tests.support import stack

CONFIG = {
    "dependencies": ["./src"],
    "graphs": {"shop": {"path": "./src/shop.py:shop"}, "remote": "shop:remote"}
    | {name: f"shop:{name}" for name in ("plain", "unsaved", "unsaved_async")},
    "env": ".env.local",
    "store": {"index": {"embed": "./src/shop.py:embed", "dims": 2, "fields": ["text"]}},
    "checkpointer": {"serde": {"allowed_json_modules": [["shop", "State"]]}},
    "http": {
        "app": "shop:app",
        "mount_prefix": "/api",
        "middleware_order": "auth_first",
        "enable_custom_route_auth": True,
        "disable_meta": True,
        "disable_mcp": True,
        "configurable_headers": {"includes": ["x-shop"]},
    },
}
FLAGS = ("--config", "shop.json", "--allow-blocking", "--n-jobs-per-worker", "3")


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "src").mkdir()
    shutil.copy(Path(__file__).with_name("shop.py"), tmp_path / "src")
    (tmp_path / "shop.json").write_text(json.dumps(CONFIG))
    (tmp_path / ".env").write_text("SHOP_DB=live\nSHOP_ONLY_LIVE=1")
    local = ["SHOP_DB=sandbox", "SHOP_URL=${SHOP_DB}/${SHOP_ONLY_LIVE:-test}"]
    local.append(f"SHOP_FAR=http://127.0.0.1:{stack.free_port()}")
    (tmp_path / ".env.local").write_text("\n".join(local))
    return tmp_path


def check_that_the_settings_hold(url):
    """Returns the thread that then waits."""
    with get_sync_client(url=url, api_key=None, headers={"x-shop": "north"}) as sdk:
        for then in ("delete", "keep"):  # with no thread
            assert sdk.runs.wait(None, "plain", input={}, on_completion=then) == {"release": "any"}
        thread = sdk.threads.create()["thread_id"]
        assert sdk.runs.wait(thread, "shop", input={})["found"] == {
            "SHOP_DB": "sandbox",
            "SHOP_URL": "sandbox/test",
            "SHOP_ONLY_LIVE": None,
            "hits": [["2", 1.0], ["1", 0.02]],
            "header": "north",
        }
    with stack.http(url) as http:
        assert (http.get("/mine").text, http.post("/mcp").status_code) == ("mine", 404)
    return thread


@pytest.mark.slow
@pytest.mark.long
def test_the_settings_under_langgraph_dev(shop):
    with stack.langgraph_dev(shop, *FLAGS, SHOP_DB="shell") as url:
        check_that_the_settings_hold(f"{url}/api")


@pytest.mark.slow
@pytest.mark.long
def test_the_same_under_up_where_a_reload_keeps_what_waits_and_cuts_off_nothing(shop):
    source, hold = shop / "src/shop.py", shop / "hold"
    first = source.read_text()
    with (
        stack.up(shop, *FLAGS, "--no-console", "--reload", SHOP_DB="shell") as up,
        BlockingDesk(url := f"{up.url}/api") as desk,
    ):
        assert f"API      {url}\n" in up.printed
        going, waiting = (desk.thread(check_that_the_settings_hold(url)) for _ in range(2))
        hold.touch()
        desk.decide(going.reviews[0], Respond(True), wait=False)
        stack.eventually((shop / "begun").exists)

        source.write_text(f"{first}\nhalf typed(")
        stack.eventually(lambda: "src/shop.py changed. Reloading" in up.printed)
        assert desk.thread(going.id).status == "busy"
        hold.unlink()
        stack.eventually(lambda: "Save a file to try again" in up.printed)
        source.write_text(first.replace('"first"', '"second"'))
        stack.eventually(lambda: "Reloaded." in up.printed)

        assert tuple(desk.waiting()) == waiting.reviews
        desk.decide(waiting.reviews[0], Respond(True))
        releases = [desk.thread(each.id).values["release"] for each in (going, waiting)]
        assert (releases, "SyntaxError" in up.printed) == (["first", "second"], True)

        # A crash, in a graph whose remote part is down.
        (shop / "begun").unlink()
        hold.touch()
        cut = desk.start("remote", {})
        stack.eventually((shop / "begun").exists)
        (server,) = psutil.Process(up.process.pid).children()
        server.kill()

    with stack.up(shop, *FLAGS, "--no-console") as up, BlockingDesk(f"{up.url}/api") as desk:
        (review,) = desk.waiting()
        assert (review.thread_id, "unknown" in review.error) == (cut.thread_id, True)
        desk.decide(review, Reject())
        assert list(desk.waiting()) == []

        with pytest.raises(RunFailed, match="checkpointer=False"):
            desk.wait(desk.start("unsaved", {}))
        assert desk.wait(desk.start("unsaved_async", {})).values == {"release": "any"}

        (shop / ".signoff/not_source.py").touch()
        source.write_text(first)
        stack.eventually(lambda: "src/shop.py changed, and the old one still runs" in up.printed)
        assert "not_source" not in up.printed


def test_every_flag_and_key_of_theirs_is_taken_and_in_the_manual():
    up = typer.main.get_command(app).commands["up"]
    ours = {flag for each in up.params for flag in (*each.opts, *each.secondary_opts)}
    flags = {flag for each in their_cli.dev.params for flag in each.opts}
    kinds = (schemas.Config, schemas.HttpConfig, schemas.StoreConfig, schemas.CheckpointerConfig)
    keys = {key for kind in kinds for key in typing.get_type_hints(kind) if key[0] != "_"}
    page = (stack.ROOT / "docs/reference/serving.md").read_text("utf-8")

    assert flags <= ours
    assert (flags | keys) - set(re.findall(r"[\w-]+", " ".join(page.split("`")[1::2]))) == set()


@pytest.fixture
def generate(tmp_path, monkeypatch):
    def generate(**more):
        Path("langgraph.json").write_text(json.dumps({"graphs": {"a": "a:b"}} | more))
        return deployment.generate()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    return generate


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"checkpointer": {"ttl": {"default_ttl": 5}}}, '"checkpointer.ttl"'),
        ({"store": {"ttl": {"default_ttl": 5}}}, '"store.ttl"'),
        ({"encryption": {"path": "a:b"}}, '"encryption"'),
        ({"disable_persistence": True}, '"disable_persistence"'),
        ({"http": {"disable_store": True}}, '"http.disable_store"'),
        ({"http": {"app": "./app.ts:app"}}, '"http.app"'),
        ({"graphs": {"js": "./agent.ts:graph"}}, '"graphs.js"'),
        ({"env": {"LANGGRAPH_AES_KEY": "secret"}}, "LANGGRAPH_AES_KEY"),
        ({"env": {"PORT": 5}}, '"env"'),
        ({"checkpointer": {"serde": {"pickle": True}}}, '"checkpointer.serde"'),
    ],
)
def test_a_setting_that_cannot_be_kept_stops_the_start_by_name(generate, more, named):
    with pytest.raises(Invalid, match=named):
        generate(**more)


def test_what_changes_no_result_gets_a_notice(generate, capsys):
    generate(http={"disable_store": False}, checkpointer={"ttl": None})
    assert capsys.readouterr().err == ""

    made = generate(priority={"path": "a:b"}, stor={}, env={"BG_JOB_ISOLATED_LOOPS": "true"})

    said = capsys.readouterr().err
    assert all(words in said for words in ('"priority"', "'store'?", "BG_JOB_ISOLATED_LOOPS"))
    assert made.variables["BG_JOB_ISOLATED_LOOPS"] == "false"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tunnel"], "cannot keep --tunnel"),
        (["--ssl-certfile", "a.pem"], "cannot keep --ssl-certfile"),
        (["--host", "0.0.0.0"], "anyone who reaches this machine could approve"),
        (["--wait-for-client"], "needs --debug-port"),
        (["--config", "none.json"], "There is no file none.json"),
    ],
)
def test_a_flag_that_cannot_be_kept_stops_the_start_by_name(tmp_path, flags, words):
    result = stack.cli_here("up", "--port", stack.free_port(), *flags, cwd=tmp_path)
    assert (result.returncode, words in " ".join(result.stderr.split())) == (2, True)


def test_only_a_server_that_signs_everyone_in_may_listen_to_other_machines(generate):
    own = {"path": "mine:auth"}
    assert [generate().signs_in, generate(auth=own).signs_in] == [False, False]
    assert generate(auth=own | {"disable_studio_auth": True}).signs_in
    users.add(Path("signoff.toml"), "alice", ["reviewer"])
    assert generate().signs_in


@pytest.mark.parametrize(
    ("env", "shell", "graph", "notice"),
    [
        (".env.local", {}, {"DB": "sandbox", "KEY": None}, "not these of .env: KEY"),
        (".env.local", {"DB": "shell"}, {"DB": "sandbox"}, "wins over the environment for: DB"),
        (".env.local", {"BLANK": "shell"}, {"BLANK": "shell", "SIGNOFF_A": "dotenv"}, "KEY"),
        (".env.local", {"SIGNOFF_B": "shell"}, {"SIGNOFF_B": "shell"}, "over .env.local for"),
        (".env.missing", {}, {"DB": None}, "not these of .env: DB, KEY"),
        ({"DB": "given"}, {}, {"DB": "given", "KEY": None}, "not these of .env: KEY"),
        (None, {"KEY": "shell"}, {"DB": "live", "KEY": "shell"}, 'Add "env": ".env"'),
    ],
)
def test_which_value_a_graph_gets(generate, capsys, env, shell, graph, notice):
    Path(".env").write_text("DB=live\nKEY=secret\nSIGNOFF_A=dotenv\nSIGNOFF_B=dotenv")
    Path(".env.local").write_text("DB=sandbox\nBLANK=\nSIGNOFF_B=local")
    os.environ.update(shell)
    EnvFiles.read(env).load()

    variables = generate(env=env).variables

    assert {name: variables.get(name) for name in graph} == graph
    assert variables["SIGNOFF_B"] == os.environ["SIGNOFF_B"]  # the commands and the server agree
    said = " ".join(capsys.readouterr().err.split())
    assert (notice in said, "secret" in said) == (True, False)
