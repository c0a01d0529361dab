"""The manual's examples, taken from its pages and run as a reader would run them."""

import json
import re
import shlex
import subprocess
import sys

import psutil
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from tests.support import stack
from tests.support.slack import APP, BOT, stand_in
from tests.support.world import parse_mail

DOCS = stack.ROOT / "docs"
PAGES = [stack.ROOT / "README.md", stack.ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
# A reader types the id that was printed last in place of `ID`, and keeps the terminal open.
SHELL = r"""
set -aeo pipefail
touch "$SHELL_STATE.out" "$SHELL_STATE.tokens"
source "$SHELL_STATE.tokens"
trap 'echo "ALICE=$ALICE CAROL=$CAROL" > "$SHELL_STATE.tokens"' EXIT
signoff() {
  local id=$(grep -oE '[0-9a-f-]{36}\.[0-9a-f]{16}' "$SHELL_STATE.out" | tail -n 1)
  %s "${@/#ID/$id}" | tee -a "$SHELL_STATE.out"
}
"""


def examples(page, language="python"):
    blocks = FENCED.findall((DOCS / page).read_text("utf-8"))
    return [code for kind, code in blocks if kind == language]


def opening(page, until="\n## "):
    """The page's blocks before its first section, each with its language."""
    return FENCED.findall((DOCS / page).read_text("utf-8").partition(until)[0])


def follow(blocks, folder, **env):
    """Type the commands, add the rules, and see the output that the blocks give."""
    steps = {"sh": "{}", "toml": "cat >> signoff.toml <<'END'\n{}END\n"}
    script = "".join(steps[kind].format(code) for kind, code in blocks if kind in steps)
    done = subprocess.run(
        ["bash", "-c", SHELL % shlex.join(stack.SIGNOFF) + script],
        cwd=folder,
        env=stack.environment(SHELL_STATE=str(folder / "shell"), **env),
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert_shows(done.stdout, *(code for kind, code in blocks if kind == "text"))
    return done.stdout


def assert_shows(printed, *outputs):
    for line in "".join(outputs).splitlines():
        pattern = ".*".join(map(re.escape, re.split(r"…|\bID\b", line)))
        assert re.search(pattern, printed), f"{line!r} is not in:\n{printed}"


def recipients(server):
    return sorted(parse_mail(mail.read_bytes())["To"] for mail in server.outbox)


def tutorial(page, until):
    """Its steps after the two that start the server and activate the environment."""
    return opening(page, until)[2:]


def test_the_tutorial_corrects_a_mail_and_deletes_only_after_a_backup(demo, tmp_path):
    follow(tutorial("tutorial.md", "\n## 5."), tmp_path, SIGNOFF_URL=demo.url)

    assert recipients(demo) == ["lisi@example.com"]
    sizes = {name[:11]: len(rows) for name, rows in demo.database.dump().items()}
    assert (sizes["logs"], sizes["logs_backup"]) == (6, 16)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("page", ["tutorial.md", "quickstart.zh.md"])
def test_the_whole_tutorial_ends_with_a_mail_that_two_people_approved(page, tmp_path):
    with stack.up(stack.project(tmp_path), "--no-console") as running:
        follow(tutorial(page, "\n## 7."), tmp_path, SIGNOFF_URL=running.url)

    assert recipients(running) == ["lisi@example.com", "zhangsan@example.com"]
    (tmp_path / "signoff.toml").unlink()
    with stack.up(tmp_path, "--no-console", SIGNOFF_OPEN="true") as running:
        assert running.cli("list").returncode == 0


def test_the_quick_start_has_the_tutorial_s_steps():
    english, chinese = (
        [re.sub(r'"[^$"]+"', "", code) for code in examples(page, "sh") + examples(page, "toml")]
        for page in ("tutorial.md", "quickstart.zh.md")
    )

    assert chinese == english


@pytest.mark.heavy
def test_a_reviewer_approves_one_call_and_rejects_the_other(demo, tmp_path):
    before = demo.database.dump()

    follow(opening("guides/review.md"), tmp_path, SIGNOFF_URL=demo.url)

    assert (recipients(demo), demo.database.dump()) == (["zhangsan@example.com"], before)


@pytest.mark.slow
@pytest.mark.long
def test_a_product_s_payment_waits_for_two_of_its_own_users(tmp_path):
    blocks = opening("guides/add-rules.md")
    files = ("payments.py", "auth.py", "langgraph.json", "signoff.toml")
    for name, (_, code) in zip(files, blocks, strict=False):
        (tmp_path / name).write_text(code)

    with stack.up(tmp_path, "--no-console") as running:
        follow(blocks[len(files) :], tmp_path, SIGNOFF_URL=running.url)

    assert (tmp_path / "paid.txt").read_text() == "42\n"


def test_the_rule_for_small_things_passes_only_our_own_addresses(tmp_path):
    (tmp_path / "signoff.toml").write_text(examples("guides/add-rules.md", "toml")[1])

    def governs(to):
        call = ("--tool", "send_email", "--args", json.dumps({"to": to}))
        return "mail to ourselves" in stack.cli("check", *call, cwd=tmp_path).stdout

    assert (governs("a@example.com"), governs("a@other.org, b@example.com")) == (True, False)


def test_the_python_examples_run(demo):
    desk, (sdk,) = examples("guides/call-from-a-service.md")[0], examples("reference/python.md")
    for example in (desk, sdk):
        env = stack.environment(SIGNOFF_URL=demo.url)
        subprocess.run([sys.executable, "-c", example], env=env, check=True, timeout=120)

    assert recipients(demo) == ["lisi@example.com"] * 2


@pytest.mark.heavy
def test_curl_alone_lists_approves_and_follows(demo, tmp_path):
    demo.cli("start", "office", "Send Zhang San a meeting invitation")
    blocks = opening("guides/call-from-a-service.md", "\n## Ask on")

    printed = follow(blocks, tmp_path, SIGNOFF_URL=demo.url)

    *told, last = printed.splitlines()
    events = re.findall(r"event: (\S+)", "\n".join(told))
    assert events == ["review.created", "review.decided", "review.approved", "run.finished"]
    record = json.loads(last)
    assert (record["outcome"], record["tool_results"][0]["status"]) == ("approved", "ok")
    assert record["answer"]
    assert recipients(demo) == ["zhangsan@example.com"]


@pytest.mark.slow
@pytest.mark.long
def test_a_click_in_slack_sends_the_mail(tmp_path):
    _manifest, rules, users, _up, task = opening("guides/approve-in-chat.md")
    (tmp_path / ".env").write_text(f"SLACK_BOT_TOKEN={BOT}\nSLACK_APP_TOKEN={APP}\n")

    with stand_in() as slack:
        follow([rules, users], stack.project(tmp_path), SLACK_API_URL=slack.url)
        with stack.up(tmp_path, "--no-console", SLACK_API_URL=slack.url) as running:
            review = follow([task], tmp_path, SIGNOFF_URL=running.url).split()[-1]
            stack.eventually(lambda: review in json.dumps(slack.messages))
            assert recipients(running) == []

            slack.over_the_socket(slack.press("U012AB3CD", "approve", review))

            stack.eventually(lambda: "The run has finished." in json.dumps(slack.messages))
            assert "Approved by alice." in json.dumps(slack.messages)
    assert recipients(running) == ["zhangsan@example.com"]


@pytest.mark.slow
@pytest.mark.long
def test_a_deployment_keeps_its_review_through_a_kill(tmp_path):
    setup, _up, (_, ready), task, approval = opening("guides/deploy.md")
    follow([setup], tmp_path)

    with stack.up(tmp_path / "approvals", "--no-console") as running:
        assert_shows(running.printed, ready)
        follow([task], tmp_path, SIGNOFF_URL=running.url)
        (server,) = psutil.Process(running.process.pid).children()
        running.process.kill()
        stack.eventually(lambda: stack.is_gone(server))
    with stack.up(tmp_path / "approvals", "--no-console") as running:
        follow([approval], tmp_path, SIGNOFF_URL=running.url)

    assert recipients(running) == ["zhangsan@example.com"]


@pytest.mark.heavy
def test_an_auditor_finds_exports_and_verifies_an_edit(demo, tmp_path):
    printed = follow(opening("guides/audit.md"), tmp_path, SIGNOFF_URL=demo.url)

    newest = (tmp_path / "trail.csv").read_text("utf-8-sig").splitlines()[1]
    assert ("zhangsan@example.com" in newest, "lisi@example.com" in newest) == (True, True)
    assert demo.cli("trail", "--verify", "--head", printed.split()[-1]).returncode == 0


def test_the_preview_example_describes_its_call(tmp_path):
    (example,) = examples("reference/previews.md")
    names = {}
    exec(example, names)
    (tmp_path / "a.txt").touch()
    call = {"name": "empty_folder", "args": {"path": str(tmp_path)}, "id": "1"}
    state = {"messages": [AIMessage("", tool_calls=[call])]}
    gate, previews = names["middleware"]

    state |= previews.after_model(state, None)

    description = gate.interrupt_on["empty_folder"]["description"](call, state, None)
    assert description == 'Deletes 1 files.\n- {"file": "a.txt"}'


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")

    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (stack.ROOT / "README.md").read_text("utf-8")
    paths = [page.relative_to(stack.ROOT).as_posix() for page in DOCS.rglob("*.md")]

    assert [path for path in paths if f"]({path})" not in readme] == []


def test_the_monitoring_examples_run(demo):
    demo.cli("start", "office", "Send Zhang San a meeting invitation")
    env, names = stack.environment(SIGNOFF_URL=demo.url), {}

    printed = subprocess.check_output(["bash", "-ec", *examples("monitoring.md", "sh")], env=env)
    exec(*examples("monitoring.md"), names)

    assert printed.startswith(b'{"ok":true,"failing":[]}')
    page = (stack.ROOT / "docs/monitoring.md").read_text("utf-8")
    assert all(f"\n{name}" in printed.decode() for name in re.findall(r"`(signoff_\w+)", page))
    agent = create_agent(
        FakeListChatModel(responses=["hi"]),
        state_schema=names["State"],
        checkpointer=InMemorySaver(),
    )
    thread = {"configurable": {"thread_id": "1"}}
    for _ in range(2):
        agent.invoke({"messages": "hello"}, thread)
    assert len(agent.get_state(thread).values["messages"]) == 4
    assert not agent.checkpointer.get(thread)["channel_values"].get("messages")
