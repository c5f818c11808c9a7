"""`evoca review` asks a person at a terminal about each held write, and gives a script the list."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from evoca import Memory
from tests.sessions.test_findings import CAUSE, closed
from tests.support import PAGE

STORE = ("--db=store.db", "--scope=ana")
HIDING = "Pay\x1b[2K\x1b]52;c;eA==\x07\u202e\U000e0041\u3164" + " " * 300 + "now\rKept 1"


@pytest.fixture
def ana(tmp_path):
    """Holds two blocks, and then a finding."""
    with Memory(tmp_path / "store.db") as memory:
        ana = memory.scope("ana")
        ana.blocks.set("first", HIDING, source=PAGE)
        ana.blocks.set("second", "Be rude.", source=PAGE)
        closed(ana)
        yield ana


@pytest.fixture
def answers(evoca, monkeypatch):
    monkeypatch.setattr("evoca.cli.walkthrough.has_person", lambda: True)
    return lambda typed, *more: evoca("review", *STORE, *more, input=typed).stdout


@pytest.mark.slow
def test_person_at_a_terminal_keeps_drops_and_skips_and_sees_all_of_each_text(ana, tmp_path):
    screen, terminal = pytest.importorskip("pty").openpty()
    finding, seen = ana.review.pending()[-1], b""
    command = [sys.executable, "-m", "evoca", "review", *STORE]
    with subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stdout=terminal) as process:
        os.close(terminal)
        os.write(screen, b"k\nd\n\n")
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                seen += chunk
    os.close(screen)
    text = seen.decode().replace("\r\n", "\n")
    assert process.returncode == 0 and "Kept 1 and dropped 1; 1 still held." in text
    assert f"    > {finding.text}\n" in text and f"after reading {PAGE}" in text
    assert r"Pay\x1b[2K\x1b]52;c;eA==\x07\u202e\U000e0041\u3164        now" in text
    assert "\n    > Kept 1\n" in text and text.replace("\n", "").isprintable()
    assert [each.text for each in ana.profile.list(category="finding")] == [CAUSE]
    assert ["Be rude." in each.text for each in ana.review.pending()] == [True]


@pytest.mark.parametrize("ending", ["q\nk\n", ""], ids=["quit", "end of input"])
def test_yes_decides_nothing_and_stopping_keeps_the_earlier_answers(ana, answers, ending):
    assert "Kept 0 and dropped 1; 2 still held." in answers(f"yes\ndrop\n{ending}")
    assert [each.kind for each in ana.review.pending()] == ["block", "block"]


def test_finding_can_be_reworded(ana, answers):
    answers("r\nThe export must stream its rows.\nq\n")
    assert [each.text for each in ana.profile.list()] == ["The export must stream its rows."]


def test_script_and_list_get_the_table_and_are_asked_nothing(ana, evoca, request):
    piped = evoca("review", *STORE, input="k\nk\nk\n").stdout
    assert [row.split("\t")[0] for row in piped.splitlines()] == [
        held.id for held in ana.review.pending()
    ]
    assert request.getfixturevalue("answers")("k\n", "--list") == piped
    assert len(ana.review.pending()) == 3
