"""The pages and documents that a policy trusts. An address that is in any doubt matches nothing."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote, urlsplit

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief
from evoca.base.trust import MAX_SOURCE_NAME, Source

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"(?:[a-z0-9_-]+\.)*[a-z0-9_-]+|[0-9a-f:.]+")
_SUBDOMAINS = re.compile(r"\*(?:\.[\w-]+){2,}(?::\d+)?(?:/.*)?")
_HOST_OR_FILE = re.compile(r"[^/\\]*\w(?:\.\w|:\d)")
_NO_FOLDER = re.compile(r"(?:[A-Za-z]:|\.\.|/|\.$)*(?:\*|$)")


class _Place(NamedTuple):
    """A page or, with no scheme, a document. In a pattern, the host and the paths may hold `*`."""

    scheme: str
    host: str
    port: int
    paths: tuple[str, str]
    """As the standard reads it, and as a lax server may. It is trusted only if both are."""

    query: str


def is_trusted(source: Source, patterns: Sequence[str]) -> bool:
    """Whether a page or a document is among those that `patterns` name."""
    if not patterns or len(source.name) >= MAX_SOURCE_NAME:  # a longer name was cut to fit
        return False
    place = _page(source.name) if source.kind == "web" else _document(source.name)
    return place is not None and any(_covers(parse_pattern(p), place) for p in patterns)


@lru_cache(maxsize=1024)
def parse_pattern(pattern: str) -> _Place:
    """What a pattern names. Raises `InvalidInput` if it is malformed or would trust everything."""
    text = pattern.strip()
    if _SUBDOMAINS.fullmatch(text):
        text = f"https://{text}"
    if re.match(r"(?i)(web:)?https?:", text) or "://" in text:
        found = _site_pattern(text.removeprefix("web:"))
    else:
        found = _document_pattern(text)
    if isinstance(found, str):
        raise InvalidInput(f"{brief(pattern)} cannot be a trusted source: {found}")
    return found


def _site_pattern(text: str) -> _Place | str:
    url, subdomains = re.subn(r"^(\w+://)\*\.", r"\1", text)
    place = _page(url)
    if place is None:
        return (
            "write an http or https URL with no user name, as in https://docs.example.com/*; "
            "a host may begin with *. and holds no other *"
        )
    if subdomains and "." not in place.host:
        return "it would trust every site of a top-level domain"
    if "*" in place.query:
        return "a * cannot be in the query; end the path with it"
    paths = place.paths if urlsplit(url).path or place.query else ("/*", "/*")
    return place._replace(host="." * subdomains + place.host, paths=paths)


def _document_pattern(text: str) -> _Place | str:
    place = _document(text.removeprefix("document:"))
    if place is None or any(map(_NO_FOLDER.match, place.paths)):
        return "it would trust every document; name a folder, as in handbook/*, or a site"
    if not text.startswith("document:") and _HOST_OR_FILE.match(text):
        return f"write https://{text} for a site, or document:{text} for a file"
    return place


def _covers(pattern: _Place, place: _Place) -> bool:
    is_below = pattern.host.startswith(".") and place.host.endswith(pattern.host)
    takes_any_query = pattern.paths[0].endswith("*") and not pattern.query
    return (
        (pattern.scheme, pattern.port) == (place.scheme, place.port)
        and (pattern.host == place.host or is_below)
        and (pattern.query == place.query or takes_any_query)
        and all(
            fnmatchcase(path, re.sub(r"[?[]", r"[\g<0>]", glob))
            for glob, path in zip(pattern.paths, place.paths, strict=True)
        )
    )


def _page(url: str) -> _Place | None:
    # Parsers disagree on where the host is when a URL has a backslash or a control character.
    if "\\" in url or not url.isprintable():
        return None
    try:
        parts = urlsplit(url)
        scheme, port = parts.scheme, parts.port
    except ValueError:
        return None
    # Not the `idna` codec, whose old rules take faß.de for fass.de, which is another's site.
    host = ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}"
        for label in normalize("NFC", parts.hostname or "").removesuffix(".").split(".")
    )
    if scheme not in _PORTS or "@" in parts.netloc or not _HOST.fullmatch(host):
        return None
    port = _PORTS[scheme] if port is None else port
    path = parts.path or "/"
    return _Place(scheme, host, port, (_by_the_standard(path), _laxly(path)), parts.query)


def _document(name: str) -> _Place | None:
    if "://" in name or not name.isprintable():
        return None
    path = normalize("NFC", name)
    return _Place("", "", 0, (posixpath.normpath(path.replace("\\", "/")), _laxly(path)), "")


def _by_the_standard(path: str) -> str:
    """The path that a browser asks for. To it, an empty segment is one, and `%2f` is no slash."""
    kept: list[str] = []
    for segment in map(unquote, path.split("/")[1:]):
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment.replace("/", "%2F"))
    return "/" + "/".join(kept)


def _laxly(path: str) -> str:
    """The path for a server that decodes it again and again, and reads `..;` as `..`."""
    while (decoded := unquote(path)) != path:
        path = decoded
    path = re.sub(r"(?<![^/])\.\.[;\s\0][^/]*", "..", path.replace("\\", "/"))
    return posixpath.normpath(path).rstrip("/") + "/" * path.endswith(("/", "/.", "/.."))
