"""Starting and stopping."""

import signal
import socket
import subprocess

import psutil
import pytest

from signoff import Approve, BlockingDesk, RunFailed
from tests.support import stack, world
from tests.support.talk import INVITE, paused


def test_it_prints_the_addresses_and_nothing_else(keyless):
    assert keyless.printed.splitlines() == [
        "Signoff is ready. Ctrl-C stops it.",
        f"  Console  {keyless.console}",
        f"  API      {keyless.url}",
        f"  Studio   https://smith.langchain.com/studio/?baseUrl={keyless.url}",
        "  State    .signoff/state.db",
        "  Logs     .signoff/logs",
    ]


def test_it_listens_on_loopback_only(keyless):
    children = psutil.Process(keyless.process.pid).children(recursive=True)
    sockets = [c for child in children for c in child.net_connections() if c.status == "LISTEN"]
    assert [listening.laddr.ip for listening in sockets] == ["127.0.0.1"] * 2


@pytest.mark.slow
@pytest.mark.heavy
def test_it_leaves_no_process_behind_and_keeps_what_waits(tmp_path):
    folder, reviews = stack.project(tmp_path), []
    for stop in (signal.SIGINT, signal.SIGTERM):
        with stack.up(folder) as running:
            reviews.append(paused(running))
            children = psutil.Process(running.process.pid).children(recursive=True)
            running.process.send_signal(stop)
            assert running.process.wait(60) == 0, stop
        assert len(children) >= 2
        assert [child for child in children if child.is_running()] == [], stop

    with stack.up(folder, "--no-console") as again:
        assert [again.cli("approve", review.id).returncode for review in reviews] == [0, 0]
        assert len(again.outbox) == 2


@pytest.mark.parametrize(
    ("taken", "other"), [("--port", "--console-port"), ("--console-port", "--port")]
)
@pytest.mark.heavy
def test_a_taken_port_is_named(tmp_path, taken, other):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = str(occupant.getsockname()[1])
        options = [taken, port, other, str(stack.free_port())]
        result = stack.cli("up", *options, cwd=stack.project(tmp_path))

    assert result.returncode == 1
    assert f"Port {port} is taken" in result.stderr
    assert f"with {taken}." in result.stderr


@pytest.mark.slow
@pytest.mark.heavy
def test_a_graph_that_cannot_load_is_reported(tmp_path):
    (stack.project(tmp_path) / "graphs/office.py").write_text("import no_such_module")
    ports = ["--port", str(stack.free_port()), "--console-port", str(stack.free_port())]

    result = stack.cli("up", "--no-browser", *ports, cwd=tmp_path)

    assert result.returncode == 1
    assert "no_such_module" in result.stderr
    assert "Traceback" not in result.stderr


def test_plain_langgraph_dev_works_and_a_missing_key_is_a_sentence(plain):
    with BlockingDesk(plain.url) as desk:
        desk.decide(desk.wait(desk.start("office", INVITE)).reviews[0], Approve())
        with pytest.raises(RunFailed, match="MOONSHOT_API_KEY is not set"):
            desk.wait(desk.start("office_per_call", INVITE))

    assert len(list(plain.folder.glob(".signoff/outbox/*.eml"))) == 1


def test_the_configuration_is_valid():
    env = stack.environment(**stack.QUIET)
    result = subprocess.run(
        [*stack.LANGGRAPH, "validate"], cwd=stack.ROOT, env=env, capture_output=True
    )
    assert (result.returncode, b"is valid" in result.stdout) == (0, True)


@pytest.mark.slow
@pytest.mark.long
def test_a_mail_cut_short_by_a_crash_is_not_sent_again_at_the_next_start(tmp_path):
    with world.smtp_server() as mailbox:
        mailbox.hold, env = True, {"SIGNOFF_SMTP_URL": f"smtp://127.0.0.1:{mailbox.port}"}
        with (
            stack.up(stack.project(tmp_path), "--no-console", **env) as running,
            BlockingDesk(running.url) as desk,
        ):
            run = desk.decide(paused(running), Approve(), wait=False).run
            stack.eventually(lambda: mailbox.recipients)
            running.process.kill()
        mailbox.hold = False

        with stack.up(tmp_path, "--no-console", **env) as again, BlockingDesk(again.url) as desk:
            assert "outcome is unknown" in desk.wait(run).messages[-2].text
        assert mailbox.recipients == ["zhangsan@example.com"]
