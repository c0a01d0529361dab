"""The console in Chromium, on graphs that know nothing of it, with its usual settings."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from signoff import Approve, BlockingDesk, Reject
from tests.conftest import emptied
from tests.support import foreign, stack
from tests.support.browser import button, field, opened, rows, sees, visit

GRAPHS = ("invoice", "hotel", "assistant", "coder")
LINES = [{"item": "Desk", "count": 2}, {"item": "Lamp", "count": 1}]
AXE = stack.ROOT / "tests/js/node_modules/axe-core/axe.min.js"
SLOW_LINE = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) {
  const copy = data.slice();
  setTimeout(() => send.call(this, copy), 600);
};
"""


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    shutil.copy(Path(__file__).with_name("graphs.py"), folder / "others.py")
    with stack.up(foreign.project(folder, graphs={g: f"others:{g}" for g in GRAPHS})) as up:
        yield foreign.Foreign(folder, up.url, up.console)


@pytest.fixture
def desk(others):
    with BlockingDesk(emptied(others).url, name="carol") as desk:
        yield desk


@pytest.fixture
def page(page):
    page.context.clear_cookies()
    return page


def ask(desk, graph, task, **options):
    return desk.wait(desk.start(graph, task, **options)).reviews[0]


def invoice(desk, total):
    return ask(desk, "invoice", {"customer": "Acme", "total": total, "lines": LINES})


def calls(*turns):
    """Each turn is a call, or a list of them."""
    return json.dumps([turn if isinstance(turn, list) else [turn] for turn in turns])


def command(text):
    return "run", {"command": text}


def code_edit(desk):
    same = "".join(f"step_{n}(user)\n" for n in range(21))
    texts = {"old_string": f"{same}if user.ok:", "new_string": f"{same}if True:\u202e"}
    task = calls(("edit_file", {"file_path": "/auth.py", **texts}))
    return ask(desk, "coder", task, context={"env": "live", "api_key": "sk-hidden"})


def test_each_row_and_card_says_what_is_at_stake(others, desk, page):
    small, _ = invoice(desk, 10), invoice(desk, 99999)
    edit, mail = code_edit(desk), ask(desk, "assistant", "Answer Li about the 发票")
    tasks = [calls(command("make")) + " " * n for n in (1, 2)]
    delegating = [("task", {"subagent_type": "general-purpose", "description": t}) for t in tasks]
    thread = desk.wait(desk.start("coder", calls(delegating)))
    assert sorted(thread.subagent(each)[1] for each in thread.reviews) == tasks

    visit(page, others, small)
    expect(opened(page).locator("table tr")).to_have_text(["itemcount", "Desk2", "Lamp1"])
    expect(rows(page, "total: 99999")).to_have_count(1)
    rows(page, "edit_file").click()
    expect(opened(page).locator(".st-key-decision .diff .new .keyword")).to_have_text(
        ["if", "True"]
    )
    for words in ("⟨U+202E⟩", "15 unchanged lines", "live"):
        expect(opened(page)).to_contain_text(words)
    expect(opened(page)).not_to_contain_text("sk-hidden")
    page.get_by_placeholder("Search").fill("发票")
    expect(opened(page).locator(".st-key-decision .prose")).to_contain_text("9.two")

    assert opened(page).locator(".prose a").count() == 0
    assert mail.id in page.url
    printed = others.cli("show", edit.id).stdout
    assert "| -if user.ok:\n     | +if True:⟨U+202E⟩" in printed


def test_a_person_stays_with_one_agent_and_moves_on_purpose(others, desk, page):
    first, other = ask(desk, "coder", calls(command("ls"), command("pwd"))), invoice(desk, 5)
    visit(page, others, first)

    button(page, "Approve").click()
    sees(page, "The agent's next step")
    expect(opened(page).locator(".notice.good")).to_contain_text("exit 0")
    button(page, "Approve").click()
    expect(opened(page).locator(".notice.good").last).to_contain_text(re.compile("pwd.*exit 0"))
    assert (others.effects(first), others.effects(other)) == ([("run", "ls"), ("run", "pwd")], [])
    page.reload()
    expect(opened(page).locator(".notice.info")).to_contain_text("exit 0")
    page.wait_for_timeout(400)
    page.keyboard.press("n")

    expect(opened(page)).to_contain_text("Acme")


@pytest.mark.heavy
def test_a_form_follows_its_schema_and_is_filled_in_again_after_a_repair(others, desk, page):
    review = ask(desk, "hotel", "A room, please")
    visit(page, others, review)

    def arrive(day):
        page.locator("[data-testid=stDateInput] [role=spinbutton]").first.click()
        page.keyboard.type(day)
        page.keyboard.press("Tab")

    button(page, "Add to Purchases").click()
    field(page, "What was bought").fill("Tea")
    button(page, "Send answer").click()
    expect(page.locator(".flaw")).to_have_text(["Fill this in.", re.compile("leave it empty")])
    arrive("20270131")
    button(page, "Send answer").click()
    sees(page, "The server's log has the details")
    button(page, "Repair").click()
    expect(field(page, "What was bought")).to_have_value("Tea")
    arrive("20270331")
    button(page, "Send answer").click()

    booked = {
        "day": "2027-03-31",
        "size": "s",
        "extras": [],
        "lines": [{"item": "Tea", "count": 1}],
    }
    assert stack.eventually(lambda: others.effects(review)) == [("book", booked)]


@pytest.mark.heavy
def test_a_task_starts_from_its_input_and_a_bad_value_is_mended(others, desk, page):
    page.goto(f"{others.console}/task")
    field(page, "Agent").fill("invoice")
    page.keyboard.press("Enter")
    field(page, "Customer").fill("Acme")
    field(page, "Total").fill("-5")
    button(page, "Add to Lines").click()
    field(page, "What was bought").fill("Desk")
    button(page, "Start").click()
    button(page, "Approve").click()
    button(page, "Repair").click()
    button(page, "Edit state").click()
    field(page, "Total").fill("5")
    button(page, "Show changes").click()
    button(page, "Save and continue").click()

    sees(page, "R-5")
    assert others.effects(page.url.rpartition("=")[2]) == [("pay", 5)]


@pytest.mark.heavy
def test_what_is_typed_outlasts_a_reload_a_language_and_another_s_decision(others, desk, page):
    first, second = (ask(desk, "coder", calls(command(text))) for text in ("ls", "rm"))
    visit(page, others, first)
    button(page, "Edit").click()
    field(page, "command").fill("ls -la")
    page.reload()
    expect(page.locator(".unsent")).to_contain_text("ls -la")
    button(page, "Edit").click()
    expect(field(page, "command")).to_have_value("ls -la")
    button(page, "简体中文").click()
    button(page, "English").click()
    button(page, "Show changes").click()
    button(page, "Send edited version").click()
    sees(page, "run ran as edited")
    assert others.effects(first) == [("run", "ls -la")]

    visit(page, others, second)
    button(page, "Reject").click()
    page.locator(".st-key-decision textarea").fill("Too risky")
    desk.decide(second, Approve())
    sees(page, "no longer waits")
    page.reload()
    expect(page.locator(".unsent p").first).to_have_text("Too risky")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".unsent")).to_have_count(0)


@pytest.mark.heavy
def test_the_trail_is_searched_followed_exported_and_verified(others, desk, page):
    def decided(text, decision):
        desk.decide(ask(desk, "coder", calls(command(text))), decision)

    decided("wipe 财务报表", Reject("Not now"))
    decided("copy 财务报表", Approve())
    page.goto(f"{others.console}/trail?decision=reject")
    page.get_by_placeholder("Search people").fill("务报 CAR")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("q="))
    page.reload()
    expect(rows(page)).to_have_text([re.compile("wipe 财务报表.*asked by carol")])
    sees(page, "The trail is whole")
    decided("move 财务报表", Reject())
    expect(rows(page)).to_have_count(2)

    with page.expect_download() as download:
        button(page, "Export as CSV").click()
    table = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [json.loads(row["proposed"])["command"][:4] for row in table] == ["move", "wipe"]


@pytest.mark.long
def test_the_keys_go_on_past_the_end_of_a_page(others, desk, new_page):
    """On a slow line, where refreshes that still name the old page arrive after it has turned."""
    page, reviews = new_page(), [invoice(desk, 1000 + n) for n in range(27)]
    page.add_init_script(SLOW_LINE)
    visit(page, others, reviews[24])

    for number in (25, 26):
        page.wait_for_timeout(400)
        page.keyboard.press("j")
        expect(opened(page).locator(".st-key-decision")).to_contain_text(str(1000 + number))
        page.wait_for_timeout(2000)
        expect(rows(page)).to_have_count(2)

    for number, count in (("1", 25), ("2", 2), ("1", 25)):
        page.locator('[class*="st-key-page"] button', has_text=number).click()
        expect(rows(page)).to_have_count(count)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 1280), ("dark", 390)])
@pytest.mark.heavy
def test_axe_finds_nothing_amiss_in_what_is_ours(others, desk, new_page, scheme, width):
    page, found = new_page(width=width, color_scheme=scheme, reduced_motion="reduce"), {}
    desk.decide(done := invoice(desk, 1), Approve())
    reviews = [code_edit(desk), invoice(desk, 2), ask(desk, "hotel", "Hi"), done]
    addresses = [f"?review={each.id}" for each in reviews]
    addresses += [f"threads?thread={done.thread_id}", "task", "trail", "numbers"]

    for address in addresses:
        page.goto(f"{others.console}/{address}")
        expect(page.locator(".st-key-settings")).to_be_visible()
        expect(page.locator(".literal h1").first).to_be_visible()
        page.wait_for_timeout(1000)
        page.evaluate(AXE.read_text())
        for violation in page.evaluate("axe.run().then((result) => result.violations)"):
            for node in violation["nodes"]:
                found[violation["id"], node["html"][:150]] = (
                    address[:8],
                    node["failureSummary"][-170:],
                )
        assert page.evaluate("document.querySelector('.stMain').scrollWidth") <= width

    assert not found, "\n".join(map(str, found.items()))
