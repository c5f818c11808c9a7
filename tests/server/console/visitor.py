"""Someone at the console who reads its HTML, with no browser."""

import re
from html import unescape
from html.parser import HTMLParser

from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from evoca.server.auth.tokens import Tokens
from evoca.server.console.app import create_console


class Visitor(TestClient):
    def __init__(self, memory, **options):
        super().__init__(Starlette(routes=[Mount("/console", create_console(memory))]), **options)
        self.memory, self.csrf = memory, ""

    def sign_in(self, *rights, scopes=("*",), **bounds):
        issued = Tokens(self.memory).create("Rita", scopes=scopes, rights=rights, **bounds)
        self.token, self.secret = issued.token, issued.secret
        home = self.post("/console/sign-in", data={"token": issued.secret})
        self.csrf = field(home, "csrf")
        return home

    def look(self, page, /, scope="ana", **query):
        return self.get(f"/console/{page}", params={"scope": scope, **query})

    def submit(self, page, form=(), /, scope="ana", **query):
        data = {"csrf": self.csrf, **dict(form)}
        return self.post(f"/console/{page}", params={"scope": scope, **query}, data=data)

    def press(self, page, label, /, **typed):
        """Send the form of the first button with this label, as a browser would."""
        forms = _Forms()
        forms.feed(page.text)
        button = next(each for each in forms.buttons if each["label"].strip() == label)
        form = forms.by_id[button["form"]]
        own = {button["name"]: [button["value"]]} if "name" in button else {}
        return self.post(
            button.get("formaction", form["action"]), data=form["fields"] | own | typed
        )

    def everywhere(self, *starts):
        """The pages that links lead to, by address: all but the repeats of two costly ones."""
        pages, waiting = {}, list(starts)
        left = {"/console/forget": 4, "/console/session": 6}
        while waiting:
            address = re.sub(r"(?<=id=[a-z]{12})&q=.*", "", waiting.pop())
            path = address.partition("?")[0]
            if address not in pages and left.get(path, 1):
                if path in left:
                    left[path] -= 1
                pages[address] = self.get(address)
                found = re.findall(r'<a [^>]*href="(/[^"]*)"', pages[address].text)
                waiting += map(unescape, found)
        return pages


class _Forms(HTMLParser):
    """A page's forms, with the values that they hold, and its buttons."""

    def __init__(self):
        super().__init__()
        self.by_id, self.buttons, self._form, self._open = {}, [], None, None

    def handle_starttag(self, tag, attrs):
        given = self._open = {"tag": tag, "form": self._form, **dict(attrs)}
        if tag == "form":
            self._form = given.get("id", len(self.by_id))
            self.by_id[self._form] = {**given, "fields": {}}
        elif tag == "button":
            self.buttons.append(given)
        elif tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self._fill(given.get("value", ""))

    def handle_data(self, data):
        if self._open and self._open["tag"] == "textarea":
            self._fill(data)
        elif self._open:
            self._open["label"] = data

    def handle_endtag(self, tag):
        if self._open:
            self._open.setdefault("label", "")
        self._open = None

    def _fill(self, value):
        fields = self.by_id[self._open["form"]]["fields"]
        fields.setdefault(self._open.get("name"), []).append(value)


def notice(response):
    found = re.search(r'role="status">([^<]*)', response.text)
    return unescape(found[1]) if found else ""


def field(response, name):
    found = re.search(rf'name="{name}" value="([^"]*)"', response.text)
    return unescape(found[1]) if found else ""


def words(response):
    """The text of a page, less its frame."""
    main = response.text.partition("<main")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", main)).split())
