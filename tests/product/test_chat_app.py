"""The product's chat app, on the real JavaScript SDK, from another origin."""

import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from signoff import Approve
from tests.support import programs, stack
from tests.support.browser import chromium
from tests.support.foreign import script
from tests.support.team import token

YES = {"decisions": [{"type": "approve"}]}
RESUME = {
    "runs": "resume => void stream.submit(undefined, {command: {resume}})",
    "commands": "resume => void stream.respond(resume).catch(error => (window.refusal = error))",
}
REGENERATE = {
    "runs": """() => {
      const {firstSeenState} = stream.getMessagesMetadata(stream.messages.at(-1));
      stream.submit(undefined, {checkpoint: firstSeenState.parent_checkpoint});
    }""",
    "commands": """async () => {
      const [, before] = await stream.client.threads.getHistory(threadId);
      stream.submit(null, {forkFrom: before.checkpoint.checkpoint_id});
    }""",
}


@pytest.fixture(scope="module")
def browser(product):
    esbuild = programs.need(programs.langgraph_js).with_name("esbuild")
    bundle = [esbuild, stack.ROOT / "tests/js/chat.mjs", "--bundle", "--minify"]
    code = subprocess.run(bundle, capture_output=True, check=True).stdout
    product.site.page = b"<body><script>" + code + b"</script>"
    with chromium() as running:
        yield running


@pytest.mark.parametrize("hook", ["runs", "commands"])
def test_she_asks_cannot_approve_is_answered_and_regenerates(team, browser, hook):
    def opened(**more):
        query = {"hook": hook, "server": team.url, "token": token("carol"), **more}
        page.goto(f"{team.site.url}/?{urlencode(query)}")
        return page.locator("pre")

    def send(text):
        page.evaluate("content => void stream.submit({messages: [{type: 'human', content}]})", text)

    def approve():
        for name in ("alice", "dave"):
            with team.blocking(name) as desk:
                desk.decide(stack.eventually(lambda: desk.thread(thread).reviews)[0], Approve())

    page = browser.new_page()
    expect(opened()).to_have_text("idle")
    chat = page.locator("pre")
    send(script(1))
    expect(chat).to_contain_text("ai: ok\npaused")
    thread = page.evaluate("threadId")
    page.evaluate("stream.client.threads.update(threadId, {metadata: {title: 'Pay'}})")

    page.evaluate(RESUME[hook], YES)
    stack.eventually(lambda: team.trail(thread, outcome="refused"))
    assert team.effects(thread) == []
    approve()
    expect(opened(thread=thread)).to_contain_text("tool: acted\nai: ok\nidle")

    page.evaluate(REGENERATE[hook])
    expect(chat).to_have_text(f"human: {script(1)}\nai: ok\npaused")
    with team.blocking("carol") as desk:
        (again,) = stack.eventually(lambda: desk.thread(thread).reviews)
    assert (again.actions[0].args, team.steps(thread)) == ({"n": 1}, ["act"])

    send("[]")  # instead of waiting
    expect(chat).to_contain_text("human: []\nai: ok")
    assert (team.steps(thread), team.story(thread)[-1][:2]) == (["act"], ("carol", "withdrawal"))
