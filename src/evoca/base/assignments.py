"""Find the values that settings, commands and code assign to secret-like names.

Each candidate is judged from a bounded stretch of text, so the time is linear in the text's length.
"""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cache, lru_cache
from types import SimpleNamespace

_STEMS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "salt")
_PASSWORDS = ("password", "passwd", "passphrase", "passcode", "pwd", "requirepass")
_SECRET_KEYS = (
    "api", "secret", "access", "private", "signing", "encryption", "master", "license", "licence",
    "account", "auth", "hmac", "shared", "subscription", "app", "client", "admin", "jwt", "deploy",
)  # fmt: skip
# Words before "key" or "token" that make it an identifier, a place in a list or a public value.
_HARMLESS = frozenset((
    "page", "next", "prev", "previous", "continuation", "cursor", "pagination", "sync", "resume",
    "idempotency", "public", "pub", "publishable", "site", "cache", "sort", "primary", "foreign",
    "partition", "row", "object", "routing", "issue", "project", "s3", "file", "gpg", "host",
))  # fmt: skip
# Words that may follow a name without changing what it names.
_SUFFIXES = "base|value|data|b64|base64|hex|prod|production|dev|staging|test|live|old|new|plain"
# What stands where a value would, in a signature, a schema or a template.
_NO_VALUES = frozenset((
    "none", "null", "nil", "true", "false", "undefined", "yes", "no", "on", "off", "str", "string",
    "bytes", "bool", "boolean", "int", "integer", "number", "text", "any", "object", "unknown",
    "required", "optional", "value", "default", "empty", "unset", "hidden", "masked", "redacted",
    "inherit", "include", "omit", "same-origin", "write", "read", "await", "new", "lambda", "not",
    "todo", "enabled", "disabled", "prompt", "input", "result", "data", "varchar", "self",
    "secretstr", "secretbytes",
))  # fmt: skip


class _Name(Enum):
    """How much a name says about its value."""

    SURE = "a password or a secret, whatever it looks like"
    LIKELY = "a token: a secret if it looks like one, or is a variable of the environment"
    VAGUE = "a key of some sort: a secret only if it is long and looks random"


def is_assigned_secret(name: str, value: str) -> bool:
    """Whether the field `name` of a JSON object holds a secret in `value`."""
    strength = _strength(name[-80:])
    return strength is not None and _is_secret(name, strength, value[:200], is_literal=True)


def assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each such value in `text`, in order."""
    lowered = text.encode("ascii", "replace").decode().lower()  # `lower` alone can move offsets
    if not _has_stem(lowered):
        return
    patterns, position = _patterns(), 0
    while found := patterns.assignment.search(lowered, position):
        position = found.end("name")
        span = _value_span(text, found)
        if span:
            yield span
            position = span[1]


def _has_stem(lowered: str) -> bool:
    return any(map(lowered.__contains__, _STEMS))


@cache
def _patterns() -> SimpleNamespace:
    """Compiled on first use, since most runs of the command never need them."""
    quote = r"""(?:\\{0,7}["'])"""
    # A line may begin with its number and an arrow, which is "?" in the text that is searched.
    gap = r"(?:\s|\\{1,4}[nrt]|\d{1,7}(?:[?|:]|\\*(?:t|u2192)|\t)){1,80}+"
    signs = (
        rf"(?P<listed>{quote}?,?{gap}{quote}?value{quote}? ?[:=] ?)",  # name: X, value: Y
        rf"(?P<block>: [|>][+-]?{gap})",
        rf"{quote}?(?:\]|\*\*)?(?:: ?[a-z]{{3,9}}(?= =))?[ \t]{{0,40}}+"
        r"(?P<sign>=>|[:?]?=(?![=~])|:(?!:))(?:\*\* )?[ \t]{0,40}+",
        r"(?P<element>>)",
        r"(?P<space> {1,9})",
    )
    name = (
        r"(?P<name>(?:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|auth(?:orization)?"
        rf"|cred(?:ential)?s?|salt)(?:[_.-]?(?:{_SUFFIXES}|\d{{1,2}})){{0,2}})"
    )
    bare = r"""(?:[^\s"'`\\]|\\(?![\\nrt"'\s]))"""
    return SimpleNamespace(
        assignment=re.compile(rf"{name}(?:{'|'.join(signs)})"),
        opening=re.compile(r"""(?:[bru](?=["']))?(\\{0,7}["'`])"""),
        scheme=re.compile(r"(?:basic|bearer|token|bot) ", re.IGNORECASE),
        start_of_bare=re.compile(rf"{bare}{{1,200}}+"),
        bare=re.compile(rf"{bare}++"),
        next_field=re.compile(r"[&;,](?=[\w .-]{1,40}=)|</"),
        line_end=re.compile(r"""[ \t]*+(?:$|[\r\n#]|\\{1,4}[nr]|\\*")"""),
        backwards_name=re.compile(r"[\w.-]*", re.ASCII),
        words=re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"),
        suffix=re.compile(rf"{_SUFFIXES}|\d+"),
        placeholder=re.compile(
            r"\$[{(]|\$[A-Z_]+\d?$|\$[a-z_:]+$|\$env:|\$\d$|%\(\w+\)|%s\W|%[A-Za-z_]+%$|[#{]\{|\{[^}]*\}$|<.*>$"
            r"|.*(?:\[redacted|\$\{|\{\w*\}|\.\.\.|…|\*\*\*|(?i:xxxx|placeholder))|(?i:your)[_ -]"
            r"|\(\?|\[.*\][+*]|\[.*\\[wds]|(?:~|\.{1,2})?/[a-z_.-]+(?:/|$)|\w+://|arn:"
            r"|ENC\[|![A-Za-z]+$|\W+$"
        ),
        class_name=re.compile(r"(?:\w+\.)?[A-Z]\w*(?:Key|Token|Secret|Credential|Auth)[A-Za-z]*"),
        code=re.compile(r"[(\[{<*&]|[!@-]?[A-Za-z_][\w.:?>-]*[(\[<]|[A-Za-z_]+\d?(?:\??\.\w+)+$"),
    )


def _value_span(text: str, found: re.Match[str]) -> tuple[int, int] | None:
    patterns = _patterns()
    before = text[max(found.start() - 80, 0) : found.start()]
    prefix = patterns.backwards_name.match(before[::-1])[0][::-1]
    before = before.removesuffix(prefix)
    if before.endswith("\\"):  # the letter of an escaped line break
        before, prefix = "\n", prefix[1:]
    name = prefix + text[found.start() : found.end("name")]
    strength = _strength(name)
    if strength is None or before.endswith("${"):
        return None
    start = found.end()
    opening = patterns.opening.match(text, start)
    is_flag = name.startswith("-") and not name.startswith("--no-")
    is_variable = name.isupper() and (found["sign"] in ("=", ":") or not found["sign"])
    if found["space"] and not (is_flag or _is_statement(before, name, is_quoted=bool(opening))):
        return None
    if found["element"] and not before.endswith("<"):
        return None
    start = opening.end() if opening else start
    if scheme := patterns.scheme.match(text, start):
        start = scheme.end()

    if opening:
        end = _closing(text, start, opening[1])
        # The quote may instead close a string that ends in the name, as in `input("Password: ")`.
        is_open = end > start and text[start] not in " ,)" and text[start] + text[end - 1] != "++"
        is_secret = is_open and _is_secret(name, strength, text[start:end][:200], is_literal=True)
        return (start, end) if is_secret else None

    if not (bare := patterns.start_of_bare.match(text, start)):
        return None
    is_tight = found[0].endswith("=") and " " not in found[0]
    is_shell = is_variable and is_tight
    value = _trimmed(bare[0], is_shell)
    end = start + len(value)
    if found["space"] and value.startswith("-"):
        return None
    if found[0].endswith(":") and not _looks_random(value):  # a path, a port or a namespace
        return None
    if not is_shell and _is_code(name, value):
        return None
    ends_line = bool(patterns.line_end.match(text[end : end + 80]))
    begins_line = not re.search(r"(?<!\\)[A-Za-z]$", before.rstrip(" ,")[-2:])
    if is_shell or (is_flag and not found["space"]) or found["element"] or found["listed"]:
        is_literal = not (is_shell and bare[0].endswith((",", ")")) and value.isidentifier())
    elif is_flag:
        is_prose = before.endswith((" the ", " and ", " or ", " a "))
        is_literal = not value.isalpha() or (value.islower() and ends_line and not is_prose)
    else:
        # A lone word may be a variable or a type. Settings have one to a line, and no `self.`.
        is_plain = value.islower() or (value.istitle() and "pass" in name.lower())
        is_word = is_variable or value.isdigit() or (value.replace("-", "").isalpha() and is_plain)
        is_setting = begins_line and ends_line and not name.startswith(("self.", "this."))
        is_connection = is_tight and before.endswith((";", "&", "?"))
        is_literal = is_connection or (is_word and is_setting and name != "Secret")
    # A variable of the environment holds no label, so "my_secret" there is the secret itself.
    may_name = not is_variable or value.isupper()
    if not _is_secret(name, strength, value, is_literal=is_literal, may_name=may_name):
        return None
    is_cut = end == bare.end() and len(value) >= 200
    return start, patterns.bare.match(text, start).end() if is_cut else end


def _is_code(name: str, value: str) -> bool:
    """Whether a bare value is a call, an attribute, a class or a variable of the same name."""
    patterns = _patterns()
    is_class = not name.isupper() and patterns.class_name.fullmatch(value) is not None
    return is_class or value == name or (bool(patterns.code.match(value)) and not _is_jumble(value))


def _is_statement(before: str, name: str, *, is_quoted: bool) -> bool:
    """Whether a space assigns here, as in a Dockerfile, SQL, `.netrc` or `aws configure set`."""
    words = re.split(r"\\+[nt]|[\s→]+", before.rstrip())
    return (
        words[-1:] in (["ENV"], ["set"], ["setx"], ["setenv"])
        or words[-2:-1] == ["login"]
        or name == "requirepass"
        or (name == "PASSWORD" and is_quoted)
    )


def _closing(text: str, start: int, quote: str) -> int:
    """Where the string that `quote` opened ends, or -1 if it does not on this line."""
    end = text.find(quote, start, start + 8192)
    while end > 0 and text[end - 1] == "\\" and text[end - 2] != "\\" and len(quote) == 1:
        end = text.find(quote, end + 1, start + 8192)
    return -1 if end < 0 or text.find("\n", start, end) >= 0 else end


def _trimmed(value: str, is_shell: bool) -> str:
    """A bare value, less the fields and the punctuation that follow it."""
    following = _patterns().next_field.search(value)
    if following and not (is_shell and following[0] in "&,"):
        value = value[: following.start()]
    return value.rstrip(";," if is_shell and "(" in value else ";,.:)]}")


@lru_cache(maxsize=4096)
def _strength(name: str) -> _Name | None:
    if not _has_stem(name.lower()):
        return None
    patterns = _patterns()
    words = [word.lower() for word in patterns.words.findall(name)]
    while words and patterns.suffix.fullmatch(words[-1]):
        words.pop()
    *_, previous, last = "", "", *words
    if words[:1] in (["is"], ["has"], ["use"], ["no"], ["show"]) or name in ("PWD", "OLDPWD"):
        return None
    if last.endswith((*_PASSWORDS, "secret")):
        return _Name.SURE
    if last in ("pass", "pw"):
        return _Name.SURE if name.isupper() and previous else _Name.LIKELY
    if previous in _HARMLESS or "public" in words:
        return None
    if last.endswith("key") and (last.removesuffix("key") or previous) in _SECRET_KEYS:
        return _Name.SURE if "secret" in name.lower() else _Name.LIKELY
    if last.endswith("token") or last in ("auth", "authorization", "credential", "credentials"):
        return _Name.LIKELY
    return _Name.VAGUE if (last == "key" and previous) or last in ("salt", "creds") else None


def _is_secret(
    name: str, strength: _Name, value: str, *, is_literal: bool, may_name: bool = True
) -> bool:
    """`is_literal` says that the value is surely no variable, no type and no prose."""
    patterns = _patterns()
    if len(value) < 4 or value.lower() in _NO_VALUES or patterns.placeholder.match(value):
        return False
    if strength is _Name.VAGUE:
        return len(value) >= 16 and _is_jumble(value)
    if _looks_random(value):
        return strength is _Name.SURE or len(value) >= 8
    if not is_literal or (may_name and _names_a_secret(value)):
        return False
    if " " in value:  # a label or a description begins with a capital
        return strength is _Name.SURE and value.islower() and value.count(" ") < 8
    if strength is _Name.SURE:
        return True
    return len(value) >= 8 and name.isupper() and "_" in name and value.isalnum()


def _names_a_secret(value: str) -> bool:
    """Whether it is the name or the label of a secret, as in `API_KEY` or "Enter a password"."""
    words = _patterns().words.findall(value)
    is_name = value.isupper() and "_" in value
    is_label = len(words) > 1 or value.istitle()
    return is_name or (is_label and any(w.lower().startswith(_STEMS) for w in words))


def _looks_random(value: str) -> bool:
    """Whether it is neither words nor a name in code."""
    if " " in value or not any(map(str.isalpha, value)):
        return False
    if _is_jumble(value):
        return True
    if value.isidentifier() and "_" in value and (value.islower() or value.isupper()):
        return len(value) >= 12 and sum(map(str.isdigit, value)) >= 4
    return any(map(str.isdigit, value)) or any(sign in value for sign in "!@#$%^&")


def _is_jumble(value: str) -> bool:
    """Whether its letters and digits change kind more often than those of words do."""
    runs = _patterns().words.findall(value)
    size = sum(map(len, runs))
    is_hex = size >= 16 and not value.strip("0123456789abcdefABCDEF-") and len(runs) > 1
    is_unbroken = len(runs) > 2 * sum(map(value.count, "._-/([, ")) + 2
    return is_hex or (size >= 10 and is_unbroken and size < 3.2 * len(runs))
