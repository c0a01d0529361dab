"""Installed outside the checkout: from a wheel, from git, and as the Dockerfiles would."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import langgraph_api
import pytest
from langgraph_cli.config import validate_config_file

from signoff import BlockingDesk
from tests.support import stack
from tests.support.talk import INVITE
from tests.support.world import parse_mail

pytestmark = pytest.mark.slow
PINS = stack.ROOT / "constraints.txt"
IMPORT_ALL = """
import json, os, runpy
for graph in json.loads(os.environ["LANGSERVE_GRAPHS"]).values():
    file, name = graph["path"].rsplit(":", 1)
    print(runpy.run_path(file)[name].name)
"""


def run(*command, cwd=None, **env):
    env = stack.environment(**stack.QUIET, **env)
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def new_environment(folder):
    run(*stack.UV, "venv", "--python", sys.executable, folder)
    return folder / "bin"


def lend_bytecode(programs):
    """Spare it compiling the libraries again. Python uses only what matches a source file there."""
    ours = Path(sysconfig.get_path("purelib"))
    (theirs,) = programs.parent.glob("lib/*/site-packages")
    for cache in ours.rglob("__pycache__"):
        copy = theirs / cache.relative_to(ours)
        if copy.parent.is_dir() and not copy.exists():
            shutil.copytree(cache, copy, copy_function=os.symlink)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of what is in the checkout now."""
    folder = tmp_path_factory.mktemp("source")
    skipped = shutil.ignore_patterns(
        ".venv",
        ".git",
        "node_modules",
        ".*_cache",
        "__pycache__",
        ".env",
        ".signoff",
        ".benchmarks",
        ".langgraph_api",
    )
    shutil.copytree(stack.ROOT, folder, ignore=skipped, dirs_exist_ok=True)
    someone = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*someone, "commit", "-m", "t"]):
        run("git", *step, cwd=folder)
    return folder


def the_main_job(programs, folder):
    with stack.up(folder, program=[programs / "signoff"]) as running:
        with BlockingDesk(running.url) as desk:
            (review,) = desk.wait(desk.start("office", INVITE)).reviews
        edit = ["edit", review.id, "--set", "to=lisi@example.com", "--url", running.url]
        run(programs / "signoff", *edit, cwd=folder)
    assert [parse_mail(mail.read_bytes())["To"] for mail in running.outbox] == ["lisi@example.com"]
    for log in (folder / ".signoff/logs").iterdir():
        assert "Traceback" not in log.read_text()


def installed(folder, *wanted):
    programs = new_environment(folder)
    run(*stack.UV, "pip", "install", "--python", programs / "python", "-c", PINS, *wanted)
    lend_bytecode(programs)
    return programs


def test_from_a_wheel_it_runs_in_an_empty_folder(source, tmp_path):
    run(*stack.UV, "build", "--wheel", "-o", tmp_path, source)
    programs = installed(tmp_path / "env", *tmp_path.glob("*.whl"))
    (empty := tmp_path / "空 folder").mkdir()

    the_main_job(programs, empty)
    shadows = "import importlib.util as u; print(u.find_spec('graphs'))"
    assert run(programs / "python", "-c", shadows, cwd=empty) == "None\n"


@pytest.mark.long
def test_from_git_it_makes_a_deployment(source, tmp_path):
    programs = installed(tmp_path / "env", f"git+{source.as_uri()}")
    run(programs / "signoff", "init", own := tmp_path / "own")
    mail = own / "graphs/tools/mail.py"
    mail.write_text(mail.read_text() + "\nopen('edited', 'w').close()\n")
    the_main_job(programs, own)
    assert (own / "edited").exists()
    assert f"git+{source.as_uri()}@" in (own / "pyproject.toml").read_text()
    assert len(replay_server_image(own, tmp_path / "image")) == 6


def test_a_new_deployment_keeps_its_secrets_out_of_git_and_out_of_its_image(tmp_path):
    assert stack.cli("init", "own", cwd=tmp_path).returncode == 0
    own = tmp_path / "own"
    for name in (
        ".env",
        ".env.local",
        "graphs/.env",
        ".streamlit/secrets.toml",
        ".signoff/state.db",
    ):
        (own / name).parent.mkdir(exist_ok=True)
        (own / name).write_text("hunter2")
    run("git", "init", cwd=own)
    run("git", "add", ".", cwd=own)

    added = subprocess.check_output(["git", "ls-files"], cwd=own, text=True).split()
    assert [name for name in added if "hunter2" in (own / name).read_text("utf-8")] == []
    assert {".env.example", "langgraph.json"} <= set(added)
    assert (own / ".gitignore").read_text() in (own / ".dockerignore").read_text()


def base_image(root):
    """What the steps meet there, as far as they show: the server, installed from /api, and its
    constraints. Only Docker can fetch the real ones."""
    api, server = root / "api", Path(langgraph_api.__file__).parent
    shutil.copytree(server, api / server.name)
    pin = json.loads((stack.ROOT / "langgraph.json").read_text())["api_version"]
    project = f'[project]\nname = "langgraph-api"\nversion = "{pin}"\n'
    build = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    (api / "pyproject.toml").write_text(project + build)
    shutil.copy(PINS, api)
    return api


def replay(dockerfile, context, root, *installed):
    """Its steps that copy and install, with `root` for `/`. Returns its variables."""
    programs, env = new_environment(root / "env"), {}
    installer = f"{' '.join(stack.UV)} pip install --python {programs}/python"
    for folder in installed:
        run(*installer.split(), "--no-deps", "-e", folder)
    for line in dockerfile.splitlines():
        verb, _, rest = re.sub(r"""(?<=[ "])/(deps|api|src)""", rf"{root}/\1", line).partition(" ")
        if verb in ("ADD", "COPY"):
            *names, target = rest.split()
            run("mkdir", "-p", target)
            run(
                "cp",
                "-r",
                *(f"{n}/." if (context / n).is_dir() else n for n in names),
                target,
                cwd=context,
            )
        elif verb == "RUN" and "pip install" in rest:
            run(
                "sh", "-ec", re.sub("(uv )?pip install( --system)? --no-cache-dir", installer, rest)
            )
        elif verb == "ENV":
            name, _, value = rest.partition("=")
            env[name] = value.strip("'")
    lend_bytecode(programs)
    return programs, env


def replay_server_image(project, root):
    root.mkdir()
    run(*stack.LANGGRAPH, "validate", cwd=project)
    run(*stack.LANGGRAPH, "dockerfile", root / "Dockerfile", cwd=project)
    programs, env = replay((root / "Dockerfile").read_text(), project, root, base_image(root))
    where = run(programs / "python", "-c", "import langgraph_api as a; print(a.__file__)")
    assert where.startswith(str(root / "api"))  # the development server has not taken its place
    assert json.loads(env["LANGGRAPH_AUTH"]) == {"path": "signoff.guard:auth"}
    graphs = run(programs / "python", "-c", IMPORT_ALL, cwd=root, **env).split()
    assert not (root / ".signoff").exists()  # no sample database
    return graphs


@pytest.mark.long
def test_every_graph_imports_after_the_steps_of_the_server_s_image(source, tmp_path):
    configured = json.loads((source / "langgraph.json").read_text())["graphs"]

    assert replay_server_image(source, tmp_path / "image") == list(configured)


def test_the_file_for_the_platform_names_the_server_that_is_pinned():
    for file in ("langgraph.json", "deploy/langgraph.json"):
        config = validate_config_file(stack.ROOT / file)

        assert f"langgraph-api=={config['api_version']}" in PINS.read_text().split()


@pytest.mark.long
def test_the_console_starts_after_the_steps_of_its_image(source, tmp_path):
    dockerfile = (source / "deploy/Dockerfile").read_text()
    programs, _ = replay(dockerfile, source, tmp_path)
    program, *command = json.loads(re.search("^CMD (.*)", dockerfile, re.MULTILINE)[1])
    port, nowhere = stack.free_port(), f"http://127.0.0.1:{stack.free_port()}"
    command = [word.replace("0.0.0.0", "127.0.0.1") for word in command]

    with stack.background(
        [programs / program, *command, "--port", str(port)],
        tmp_path,
        SIGNOFF_URL=nowhere,
    ):
        stack.eventually(lambda: "is ready" in (tmp_path / "printed.txt").read_text(), 120)
