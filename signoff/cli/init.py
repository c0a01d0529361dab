"""`signoff init`: copies the bundled deployment into a new project."""

import importlib.metadata
import json
import shutil
from pathlib import Path
from typing import Annotated

import typer

from signoff.cli import output
from signoff.cli.deployment import BUNDLED, FILE
from signoff.errors import Invalid

# Secrets and local data, which belong neither in git nor in an image.
_IGNORED = """**/.env
**/.env.*
!**/.env.example
**/secrets.toml
.signoff/
.langgraph_api/
.venv/
**/__pycache__/
"""
_PYPROJECT = """[project]
name = "agents"
version = "0.1.0"
requires-python = ">=3.11,<3.15"
dependencies = [{signoff}]

[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[tool.setuptools.packages.find]
include = ["graphs*"]
"""


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a copy of the bundled deployment, to edit."""
    copied = ("graphs", FILE, ".env.example")
    written = {
        "pyproject.toml": _PYPROJECT.format(signoff=json.dumps(requirement := _requirement())),
        ".gitignore": _IGNORED,
        ".dockerignore": f"{_IGNORED}.git/\n",
    }
    if taken := [name for name in (*copied, *written) if (folder / name).exists()]:
        raise Invalid(f"{folder / taken[0]} exists, so nothing was written. Name a new folder.")
    try:
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(BUNDLED / "graphs", folder / "graphs", ignore=skipped)
        for name in copied[1:]:
            shutil.copyfile(BUNDLED / name, folder / name)
        for name, text in written.items():
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise Invalid(f"{folder} cannot be written: {error.strerror}.") from None
    output.say(f"Made {folder}. Edit its graphs, and run `signoff up` there.")
    if "file:" in requirement:
        output.warn(
            "Before you deploy it, give Signoff in its pyproject.toml a URL that a build can reach."
        )


def _requirement() -> str:
    """Build a requirement from this Signoff's install URL.

    Its name alone, in a package index, would be someone else's.
    """
    source = json.loads(
        importlib.metadata.distribution("signoff").read_text("direct_url.json") or "{}"
    )
    match source:
        case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return f"signoff @ {vcs}+{url}@{commit}"
        case {"url": url}:
            return f"signoff @ {url}"
    return "signoff @ file:signoff.whl"
