import json
import re
import subprocess
import sys

from langchain_core.messages import AIMessage

from tests.support import stack
from tests.support.world import parse_mail

PAGES = [stack.ROOT / "README.md", *sorted((stack.ROOT / "docs").glob("*.md"))]


def examples(page, language="python"):
    text = (stack.ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_curl_alone_lists_approves_and_follows(demo, tmp_path):
    demo.cli("start", "office", "Send Zhang San a meeting invitation")
    script, env = "\n".join(examples("api.md", "sh")), stack.environment(SIGNOFF_URL=demo.url)

    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=env, text=True)

    *told, last = printed.splitlines()
    events = re.findall(r"event: (\S+)", "\n".join(told))
    assert events == ["review.created", "review.decided", "review.approved", "run.finished"]
    record = json.loads(last)
    assert (record["outcome"], record["tool_results"][0]["status"]) == ("approved", "ok")
    assert record["answer"]
    assert [parse_mail(mail.read_bytes())["To"] for mail in demo.outbox] == ["zhangsan@example.com"]


def test_the_python_examples_run(demo):
    for example in examples("python.md"):
        env = stack.environment(SIGNOFF_URL=demo.url)
        subprocess.run([sys.executable, "-c", example], env=env, check=True, timeout=120)

    assert [parse_mail(mail.read_bytes())["To"] for mail in demo.outbox] == ["lisi@example.com"] * 2


def test_the_preview_example_describes_its_call(tmp_path):
    (example,) = examples("previews.md")
    names = {}
    exec(example, names)
    (tmp_path / "a.txt").touch()
    call = {"name": "empty_folder", "args": {"path": str(tmp_path)}, "id": "1"}
    state = {"messages": [AIMessage("", tool_calls=[call])]}
    gate, previews = names["middleware"]

    state |= previews.after_model(state, None)

    description = gate.interrupt_on["empty_folder"]["description"](call, state, None)
    assert description == 'Deletes 1 files.\n- {"file": "a.txt"}'


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
