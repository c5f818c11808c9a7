"""Turn a template into a response. Whatever is stored comes out as text."""

import json
import zlib
from datetime import UTC, date, datetime
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from evoca.console import diffs, links
from evoca.text.counting import plural
from evoca.text.quoting import printable

STATIC = Path(__file__).with_name("static")


def root_of(request: Request) -> str:
    """The path at which the console is mounted."""
    return str(request.scope.get("root_path", ""))


def render(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """The page. Controls and invisible characters, which could hide text, are shown as escapes."""
    page = _templates().get_template(f"{template}.html")
    root = root_of(request)
    html = page.render({"root": root, "static": partial(_static, root), "visit": None, **values})
    return HTMLResponse(printable(html), status)


def _static(root: str, name: str) -> str:
    return f"{root}/static/{name}?v={_checksum(name):x}"


@cache
def _checksum(name: str) -> int:
    """A file's address changes with its content, so that a browser may keep it."""
    return zlib.crc32((STATIC / name).read_bytes())


def _day(time: datetime | int) -> str:
    day = date.fromordinal(time) if isinstance(time, int) else time.astimezone(UTC)
    return f"{day.day} {day:%b} {day.year}"


def _moment(time: datetime) -> str:
    return f"{_day(time)}, {time.astimezone(UTC):%H:%M}"


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def _noun(type: str) -> str:
    """An event's type in words. One that only adds a record is named for that record."""
    return type.removesuffix(".added").replace(".", " ").replace("_", " ")


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?')) else '.'}"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("evoca.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "change": diffs.of_change,
        "clip": _clip,
        "counted": plural,
        "day": _day,
        "iso": lambda day: date.fromordinal(day).isoformat(),
        "json": partial(json.dumps, indent=2, ensure_ascii=False),
        "moment": _moment,
        "noun": _noun,
        "number": "{:,}".format,
        "pack": links.pack,
        "sentence": _sentence,
    }
    return templates
