"""Replace credentials and private text before they are stored.

The rules are our own, since a scanner's take longer to import than a hook may take to answer.
"""

import json
import re
from enum import IntEnum
from typing import Any

from evoca.base import private
from evoca.base.assignments import assigned_secrets, is_assigned_secret

_ASSIGNED = "secret"

# Each format has a fixed piece of text, so that most strings are cleared with no pattern run.
_FORMATS: tuple[tuple[str, str, str], ...] = (
    (
        "private key",
        "PRIVATE KEY",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=:,.\\]|-(?!-)){16,}+"
        r"(?:-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?",
    ),
    ("API key", "sk-", r"(?<![\w-])sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}"),
    ("Stripe key", "k_", r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("AWS key", "IA", r"(?:\b|(?<=\\n))(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("Evoca token", "evoca_", r"\bevoca_[0-9a-f]{48}"),
    ("GitHub token", "_", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})"),
    ("GitLab token", "glpat-", r"\bglpat-[\w-]{20,}"),
    ("Google key", "AIza", r"\bAIza[\w-]{35}"),
    ("Hugging Face token", "hf_", r"\bhf_[A-Za-z0-9]{30,}"),
    ("Slack token", "xox", r"\bxox[abeprs]-[A-Za-z0-9-]{16,}"),
    ("JSON web token", "eyJ", r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}"),
    ("bearer token", "Bearer ", r"(?<=Bearer )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*"),
    (
        "password",
        "://",
        r"(?P<keep>://[^\s:/@]{0,200}:)[^\s/@\[$<{][^\s/@]{0,200}"
        r"(?:@[\w!#$%^&*+-]{1,50}){0,3}(?=@[\w\[])",
    ),
)

_ARGUMENT = r"""(?:\\?["'])?)(?!\[redacted )[^\s"'\\$<{-][^\s"'\\]*+"""
# Commands that take a password with no name beside it.
_COMMANDS: tuple[tuple[str, str, str], ...] = (
    ("password", "mysql", rf"(?P<keep>mysql\w{{0,9}} [^\n|;&]{{0,200}}?(?<= )-p{_ARGUMENT}"),
    ("password", "sshpass", rf"(?P<keep>sshpass -p ?{_ARGUMENT}"),
    ("password", " login ", rf"(?P<keep> login [^\n|;&]{{0,200}}?(?<= )-p {_ARGUMENT}"),
    ("password", "redis-cli", rf"(?P<keep>redis-cli [^\n|;&]{{0,200}}?(?<= )-a {_ARGUMENT}"),
    (
        "password",
        "curl ",
        rf"(?P<keep>curl [^|;&]{{0,300}}?(?<=\s)(?:-u|--user) [^\s:]{{1,80}}:{_ARGUMENT}",
    ),
    ("password", "IDENTIFIED BY", rf"(?P<keep>IDENTIFIED BY (?='){_ARGUMENT}"),
)


class Reach(IntEnum):
    """What is taken out. Each includes those before it."""

    PRIVATE = 1
    """Text inside `<private>` tags."""

    FORMATS = 2
    """Credentials that their own shape gives away."""

    NAMES = 3
    """Values that only a name or a command beside them gives away."""


def redact(value: Any, found: set[str], reach: Reach = Reach.NAMES) -> Any:
    """A JSON value with a mark in place of each secret in it; their kinds go into `found`."""
    if isinstance(value, str):
        return _redact_text(value, found, reach) if len(value) >= 8 else value
    if isinstance(value, dict):
        return {
            redact(k, found, reach): _redact_field(k, v, found, reach) for k, v in value.items()
        }
    if isinstance(value, list | tuple):
        items = [redact(item, found, reach) for item in _with_private_parts(value)]
        return items if isinstance(value, list) else tuple(items)
    return value


def _redact_field(name: object, value: Any, found: set[str], reach: Reach) -> Any:
    if not (isinstance(name, str) and isinstance(value, str)):
        return redact(value, found, reach)
    kinds: set[str] = set()
    kept = redact(value, kinds, reach)
    found |= kinds
    if kinds and name == "arguments":
        # A call's arguments must stay JSON, which an unclosed tag would cut short.
        try:
            json.loads(kept)
        except (ValueError, RecursionError):
            return _redact_json(value, found, reach) or kept
    if reach is Reach.NAMES and not kinds and is_assigned_secret(name, value):
        found.add(_ASSIGNED)
        return f"[redacted {_ASSIGNED}]"
    return kept


def _redact_json(text: str, found: set[str], reach: Reach) -> str | None:
    try:
        return json.dumps(redact(json.loads(text), found, reach), ensure_ascii=False)
    except (ValueError, RecursionError):
        return None


def _with_private_parts(items: list[Any] | tuple[Any, ...]) -> list[Any]:
    """A private passage may open in one part of a message and go on in the next."""
    texts = {
        place: item["text"]
        for place, item in enumerate(items)
        if isinstance(item, dict) and "type" in item and isinstance(item.get("text"), str)
    }
    kept = list(items)
    if not texts:
        return kept
    pieces = private.private_pieces("\n".join(texts.values()), texts.values())
    for place, text in zip(texts, pieces, strict=True):
        kept[place] = {**kept[place], "text": text}
    return kept


def _redact_text(text: str, found: set[str], reach: Reach) -> str:
    if (public := private.without_private(text)) != text:
        found.add(private.KIND)
        text = public
    if reach >= Reach.FORMATS:
        text = _replace(_FORMATS, text, found)
    if reach < Reach.NAMES:
        return text
    text = _replace(_COMMANDS, text, found)
    kept, position = [], 0
    for start, end in assigned_secrets(text):
        found.add(_ASSIGNED)
        kept.append(text[position:start])
        position = end
    return f"[redacted {_ASSIGNED}]".join([*kept, text[position:]])


def _replace(rules: tuple[tuple[str, str, str], ...], text: str, found: set[str]) -> str:
    for kind, marker, pattern in rules:
        if marker in text:
            keep = r"\g<keep>" if "<keep>" in pattern else ""
            text, count = re.subn(pattern, f"{keep}[redacted {kind}]", text, flags=re.ASCII)
            if count:
                found.add(kind)
    return text
