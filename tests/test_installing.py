"""Every way to install that Evoca suggests works, although it is in no package index."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from evoca import MissingExtra

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
BY_NAME = re.compile(
    r"\bevoca\[[a-z]"
    r"""|\b(?:pip3?|pipx|uv|poetry)\b[a-z ]* (?:install|add)(?: +-\S+)* +['"]?evoca\b"""
)


def requirements_of(extra):
    for each in map(Requirement, PROJECT["optional-dependencies"][extra]):
        if each.name == "evoca":
            for inner in each.extras:
                yield from requirements_of(inner)
        else:
            yield each


def test_nothing_says_to_install_evoca_by_its_name():
    folders = ("docs", "examples", "benchmarks", "src")
    files = [ROOT / "README.md", *(path for name in folders for path in (ROOT / name).rglob("*"))]
    assert [
        f"{path.relative_to(ROOT)}: {line}"
        for path in files
        if path.suffix in (".md", ".py", ".html", ".toml")
        for line in path.read_text("utf-8").splitlines()
        if BY_NAME.search(line)
    ] == []


@pytest.mark.parametrize("extra", ["llm", "mcp", "postgres", "semantic", "server", "temporal"])
def test_missing_extra_gives_a_command_for_a_clone_and_one_for_anywhere(extra):
    in_a_clone, anywhere = str(MissingExtra.named(extra, "This")).split("from anywhere: ")
    assert f"pip install '.[{extra}]'" in in_a_clone
    pip, install, *packages = shlex.split(anywhere)
    assert (pip, install) == ("pip", "install")
    assert set(map(Requirement, packages)) == set(requirements_of(extra))


def test_missing_extra_is_named_by_a_copy_that_was_never_installed(monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: iter(()))
    assert str(MissingExtra.named("mcp", "This")).endswith("'.[mcp]' in a clone of Evoca")
