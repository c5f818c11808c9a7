"""A user's machine: a home folder, Git repositories, and the command as typed in them."""

import json
import subprocess
from uuid import uuid4

from tests.command import in_this_process, run_command
from tests.integrations.claude_code.claude import InstalledClaude, environment, shown


def git(folder, *arguments):
    who = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com", "-c", "commit.gpgsign=false")
    command = ["git", *who, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    return folder


class Machine:
    def __init__(self, home):
        self.home, self.store = home, home / "evoca/memory.db"
        home.mkdir()

    def evoca(self, folder, *arguments, **options):
        env = environment(self.home)
        return run_command(in_this_process, folder, *arguments, env=env, **options).stdout

    def install(self, folder, *arguments):
        return self.evoca(folder, "hook", "install", "claude", *arguments)

    def status(self, folder, status=0):
        return json.loads(self.evoca(folder, "status", "--json", status=status))

    def claude(self, folder, session=None):
        return InstalledClaude(self.home, folder, session or str(uuid4()))

    def tell(self, folder, prompt):
        """A whole session, of one exchange."""
        claude = self.claude(folder)
        claude.starts(), claude.is_asked(prompt), claude.replies("Noted."), claude.ends()

    def opening(self, folder):
        """What a new session there starts with."""
        return shown(self.claude(folder).starts())
