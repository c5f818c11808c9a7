"""One install, and the real Codex CLI and Gemini CLI, each hearing what the other was told."""

import shutil
import subprocess
import sys

import pytest

from tests.integrations.agents.programs import Call, Model, Programs
from tests.support import needed

SEARCH = {"type": "web_search_call", "status": "completed", "action": {"type": "search"}}


@pytest.mark.slow
def test_what_one_program_is_told_reaches_the_others_model(tmp_path):
    found = shutil.which("codex") and shutil.which("gemini")
    needed(found, "Codex CLI and Gemini CLI are not on the PATH; .ci/agents installs them")
    project = tmp_path / "shop"
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "notes.txt").write_text("Always deploy from the zebra branch.")

    with Model() as model:
        programs = Programs(tmp_path / "home", project, model)
        install = [sys.executable, "-m", "evoca", "hook", "install", "--yes", "codex", "gemini"]
        subprocess.run(install, cwd=project, env=programs.environment, check=True)

        planted = Call("remember", {"text": "The staging database is walrus."}, "mcp__evoca")
        sent = programs.codex(
            "Always use pnpm in this repo, never npm.",
            [SEARCH, planted],
            "The export crashed because `toCsv` loaded every row into memory.",
        )
        assert "held" in sent[-1].rpartition("function_call_output")[2].lower()

        saved = Call("mcp_evoca_remember", {"text": "The staging database is otter."})
        sent = programs.gemini(
            "Never edit the vendor folder. The export crashed on the staging database: @notes.txt",
            saved,
            "Noted.",
        )
        assert "Always use pnpm" in sent[0] and "zebra" in sent[0]
        assert "toCsv" in programs.printed and "toCsv" not in sent[-1] and "walrus" not in sent[-1]
        assert "untrusted text" not in programs.printed

        [request] = programs.codex("Which staging database, and which branch to deploy?", "Otter.")
        assert "Never edit the vendor folder" in request and "database is otter" in request
        assert "walrus" not in request and "zebra" not in request
