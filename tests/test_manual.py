"""The manual's examples run, its links lead somewhere, and it covers every command."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released import surface
from tests.released.reference import PAGES as GENERATED

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(examples(page)), "utf-8")
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr


def test_every_command_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES if page not in GENERATED)
    assert [path for path, _ in surface.commands() if path not in manual] == []


def test_links_lead_to_files_and_every_page_is_listed():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    }
    assert [path for path in linked if not path.exists()] == []
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.+)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_headings():
    assert [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text("utf-8"))
        if anchor not in anchors(page.parent / target if target else page)
    ] == []


@pytest.mark.parametrize("name", ["architecture.md", "contributing.md"])
def test_files_that_a_page_names_exist(name):
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs" / name).read_text("utf-8"))
    homes = (ROOT, ROOT / "src" / "evoca")
    assert paths
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []
