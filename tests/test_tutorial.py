"""The tutorial, followed as a reader would, prints what it shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
ANSWER = re.compile(r"(?<=\[y/n\] )[yn]\n")


def masked(output):
    """Without the ids and times, which differ on each run."""
    output = re.sub(r"§(?!id\b)[a-z]+", "§ID", output)
    return re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", "TIME", output).strip()


def test_each_command_prints_what_the_tutorial_shows(tmp_path):
    for name, code in re.findall(r"as\s`(\w+\.py)`:\n\n```py\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(code, "utf-8")
    screens = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.S))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", screens, flags=re.M)[1:]]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert len(steps) == PAGE.count("\n$ ") > 0

    for command, shown in steps:
        done = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "PYTHONUTF8": "1"},
            input="".join(ANSWER.findall(shown)),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert (done.returncode, done.stderr) == (int("--crash" in command), ""), command
        # A terminal echoes what is typed, and a pipe does not.
        expected, printed = masked(ANSWER.sub("", shown)), masked(done.stdout)
        is_as_shown = doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS)
        assert is_as_shown, f"{command}\n{done.stdout}"
        assert "evil.example" not in printed.partition("<memory>")[2]  # not even behind "..."
