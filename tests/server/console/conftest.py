"""A real server and a real browser, and a quicker visitor that needs neither."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from playwright.sync_api import sync_playwright

from evoca import Memory
from evoca.server.auth.tokens import Tokens
from evoca.server.console.app import sign_in_path
from tests.server.console.visitor import Visitor
from tests.support import needed


@pytest.fixture
def memory(clock):
    """On SQLite alone. The tests that concern the database take `target`."""
    with Memory(":memory:", clock=clock) as memory:
        yield memory


@pytest.fixture
def visitor(memory):
    """Signed in with every right."""
    visitor = Visitor(memory)
    visitor.sign_in("admin")
    return visitor


@dataclass
class Site:
    url: str
    printed_link: str
    memory: Memory


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """`evoca serve` on a new store, which the test opens too."""
    folder = tmp_path_factory.mktemp("console")
    command = [sys.executable, "-m", "evoca", "--db", folder / "store.db", "serve", "--port", "0"]
    env = {key: value for key, value in os.environ.items() if not key.startswith("EVOCA_")}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env) as server,
    ):
        try:
            printed = {}
            while "Serving" not in printed:
                words = server.stdout.readline().split()
                assert words, (folder / "log").read_text()
                printed[words[0]] = words[-1]
            with Memory(folder / "store.db") as memory:
                yield Site(printed["Serving"], printed["Sign"], memory)
        finally:
            server.terminate()


# Not for the whole session: Playwright keeps an event loop running, which `asyncio.run` refuses.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    needed(program, "install Chromium, as .ci/chromium does")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser, site):
    """A tab. The test fails on a script's error, a breach of the policy, or an outside request."""
    faults = []

    def logged(message):
        if (
            message.type == "error"
            and "the server responded with a status of 4" not in message.text
        ):
            faults.append(message.text)

    def asked(request):
        # Chromium draws a date field's own icon from a data address.
        if not request.url.startswith((f"{site.url}/", "data:image/svg")):
            faults.append(request.url)

    with browser.new_context(base_url=f"{site.url}/console/") as context:
        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", faults.append)
        page.on("request", asked)
        yield page
    assert faults == []


@pytest.fixture
def enter(page, site):
    """Signs the tab in as Rita, whose token is for one scope, and gives that scope back."""

    def enter(scope, rights=("admin",)):
        secret = Tokens(site.memory).create("Rita", scopes=[scope.name], rights=rights).secret
        page.goto(sign_in_path(site.memory, secret))
        page.wait_for_url("**/overview?*")
        return scope

    return enter
