import re
import subprocess
import sys

from tests.support import stack
from tests.support.world import parse_mail

PAGES = [stack.ROOT / "README.md", *sorted((stack.ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(demo):
    page = (stack.ROOT / "docs/python.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        env = stack.environment(SIGNOFF_URL=demo.url)
        subprocess.run([sys.executable, "-c", example], env=env, check=True, timeout=120)

    assert [parse_mail(mail.read_bytes())["To"] for mail in demo.outbox] == ["lisi@example.com"] * 2


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
