"""The ranges in `pyproject.toml`, the pins, the imports and the scripts agree."""

import ast
import graphlib
import importlib.metadata
import shutil
import subprocess
import sys
import tomllib

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import stack

PYPROJECT = (stack.ROOT / "pyproject.toml").read_text()
PROJECT = tomllib.loads(PYPROJECT)["project"]
PRODUCT = ("signoff", "graphs", "reviewer_ui")
# We lean on how these behave inside, or on Streamlit's markup.
BY_MINOR = ("langchain", "langchain-core", "streamlit")


def requirements(lines):
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def listed_in(file):
    return requirements((stack.ROOT / file).read_text().splitlines())


def names(listed):
    return {canonicalize_name(each.name) for each in listed}


NEEDED = requirements(PROJECT["dependencies"])
FOR_TESTS = requirements(PROJECT["optional-dependencies"]["test"])


def imported_by(folders):
    """The distributions that hold the modules which those folders import."""
    modules = set()
    for file in (file for folder in folders for file in (stack.ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    # By file, since several distributions share the name `langgraph`.
    owners = {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name
        for each in importlib.metadata.distributions()
        for name in [canonicalize_name(each.name)]
        for path in (row.partition(",")[0] for row in (each.read_text("RECORD") or "").split("\n"))
    }
    return {owners[module] for module in modules if module in owners} - {"signoff"}


def test_every_package_that_the_product_imports_is_declared():
    imported = imported_by(PRODUCT)

    assert {"pillow", "langgraph-checkpoint"} <= imported
    # pydantic pins its own. The others are imported only for a project that uses them.
    assert imported - names(NEEDED) == {"pydantic-core", "deepagents", "pytest", "slack-sdk"}


def test_every_range_begins_at_its_pin():
    pins = [pin for pin in listed_in("constraints.txt") if not pin.marker or pin.marker.evaluate()]
    pinned = {pin.name: next(iter(pin.specifier)).version for pin in pins}

    for each in NEEDED + FOR_TESTS:
        if not each.marker or each.marker.evaluate():
            assert pinned[canonicalize_name(each.name)] in each.specifier, each
    for each in NEEDED:
        assert f">={pinned[each.name]}" in map(str, each.specifier), each


def test_no_range_is_open_and_the_brittle_ones_end_within_a_major_version():
    for each in (each for each in NEEDED if each.name != "certifi"):
        bounds = {bound.operator: Version(bound.version) for bound in each.specifier}
        assert bounds.keys() == {">=", "<"}, each
        if each.name in BY_MINOR or each.name.startswith("langgraph") or not bounds[">="].major:
            assert bounds["<"].minor, each


def test_a_new_project_asks_for_the_same_pythons(tmp_path):
    stack.cli("init", "own", cwd=tmp_path)

    made = tomllib.loads((tmp_path / "own/pyproject.toml").read_text())["project"]
    assert made["requires-python"] == PROJECT["requires-python"]


@pytest.mark.parametrize("away", [-2, 1])
def test_the_script_names_a_venv_whose_python_is_too_new_or_too_old(tmp_path, away):
    oldest = sys.version_info.minor + away
    shutil.copytree(stack.ROOT / "scripts", tmp_path / "scripts")
    others = PYPROJECT.replace(PROJECT["requires-python"], f">=3.{oldest},<3.{oldest + 2}")
    (tmp_path / "pyproject.toml").write_text(others)
    (tmp_path / "constraints.txt").touch()
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").symlink_to(sys.executable)

    ended = subprocess.run([tmp_path / "scripts/run", "--help"], capture_output=True, text=True)

    assert ended.returncode == 1
    assert f"Python 3.{oldest} to 3.{oldest + 1}, and .venv has Python 3." in ended.stderr


def test_a_graph_or_a_server_that_imports_a_part_loads_no_client():
    parts = "import sys, signoff.middleware, signoff.server, signoff.service.session"

    loaded = subprocess.check_output([sys.executable, "-c", f"{parts}; print(*sys.modules)"])

    assert b"signoff.ledger" in loaded
    assert b"signoff.desk" not in loaded


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("signoff", "reviewer_ui", "graphs", cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}

    order = list(graphlib.TopologicalSorter(imports).static_order())  # or it names the circle

    assert order.index("signoff.reviews.choices") < order.index("signoff.reviews.review")
