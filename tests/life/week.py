"""A week of a coding agent that calls tools on every turn, set up as the manual advises."""

from contextlib import contextmanager
from datetime import UTC, datetime

from evoca import Memory, Policy, Source
from tests.life.host import Chat
from tests.support import Clock

LOCAL_TOOLS = ["read_file", "edit_file", "grep", "shell"]
LESSON = "Run the migrations before the tests, or the fixtures fail"
WEB_LESSON = "Pin urllib3 below 3 before upgrading the HTTP client"
MODULES = ("billing", "search", "export", "login", "reports")


def source_of(module):
    lines = (f"def {module}_step_{n}(rows):\n    return rows[{n}:]  # TODO\n" for n in range(60))
    return "\n".join(lines)


def pytest_output(module, failed=0):
    lines = [f"tests/test_{module}.py::test_case_{n} PASSED" for n in range(40)]
    return "\n".join([*lines, f"{failed} failed, 40 passed in 2.1s"])


class Week:
    """Lives through five working days, and keeps what the agent and its owner were shown."""

    def __init__(self, target):
        self.clock = Clock()
        self.memory = Memory(target, policy=Policy(trusted_tools=LOCAL_TOOLS), clock=self.clock)
        self.repo = self.memory.scope("repo", owner="Sam")
        self.contexts, self.reports, self.reviewed, self.largest_window = [], [], [], 0

    def live(self):
        self.repo.blocks.set("plan", "Ship version 2 on Friday.", editable_by="agent")
        for day, module in enumerate(MODULES):
            self.clock.now = datetime(2026, 6, 8 + day, 9, tzinfo=UTC)
            self.fix_a_bug(module, first=day == 0)
            self.release(day)
            if day == 2:
                self.read_the_web()
            self.clock.now = self.clock.now.replace(hour=23)
            self.reports.append(self.repo.dream(apply=True).report)
            for held in self.repo.review.pending():
                self.reviewed.append(held)
                self.repo.review.approve(held.id, by="Sam")
        return self

    @contextmanager
    def chat(self):
        with self.repo.session(budget=3000) as session:
            chat = Chat(session, self.clock, self.contexts)
            yield chat
            for intent in session.intents.due():
                chat.calls("shell", "done", command=f"make {intent.then.split()[-1]}")
                chat.calls("complete_intent", id=intent.id)
            self.largest_window = max(self.largest_window, session.tokens)

    def fix_a_bug(self, module, first):
        task = f"Fix the failing tests in {module}"
        with self.chat() as chat:
            context = chat.hears(task)
            if LESSON in context.text:
                chat.calls("shell", "3 migrations applied", command="make migrate")
            for _ in range(2):
                chat.calls("grep", f"src/{module}.py:12: rows", pattern="rows", path="src")
                chat.calls("read_file", source_of(module), path=f"src/{module}.py")
                chat.calls("edit_file", "edited", path=f"src/{module}.py", old="1:", new="0:")
                output = pytest_output(module, failed=0 if LESSON in context.text else 3)
                chat.calls("shell", output, command="pytest")
            success = "0 failed" in output
            chat.says(f"I fixed {module}." if success else f"{module} is still failing.")
            chat.session.outcome(task, success=success, lesson=None if success else LESSON)
            if first:
                chat.hears("We use PostgreSQL. Remind me to update the changelog on Thursday.")
                chat.calls("set_intent", then="update the changelog", when="on Thursday")
                chat.calls(
                    "set_intent", then="check the licences", when="when urllib3 is mentioned"
                )
                chat.calls("edit_block", name="plan", new=f"{module} still fails.")

    def release(self, day):
        task = f"Publish release 1.9.{day}"
        with self.chat() as chat:
            context = chat.hears(task)
            named = [item.text.partition(":")[0] for item in context.items if item.kind == "skill"]
            if named:
                chat.calls("read_skill", name=named[0])
            chat.calls("edit_file", "edited", path="pyproject.toml", new=f"1.9.{day}")
            if day == 1:
                chat.calls("shell", "clean", command="git status")
            for command in ("pytest", "make build", f"git tag v1.9.{day}", "make upload"):
                chat.calls("shell", f"ok: {command}", command=command)
            chat.says("Published.")
            chat.session.outcome(task, success=True, skill=next(iter(named), None))

    def read_the_web(self):
        task, page = "Upgrade the HTTP client", Source.web("https://docs.example/upgrading")
        with self.chat() as chat:
            chat.hears(task)
            chat.calls("web_fetch", "Version 3 of urllib3 drops an API.", page, url=page.name)
            for module in MODULES:
                chat.calls("read_file", source_of(module), path=f"src/{module}.py")
                chat.calls("shell", pytest_output(module, failed=1), command="pytest")
            chat.says("The upgrade is still failing.")
            chat.session.outcome(task, success=False, lesson=WEB_LESSON)
