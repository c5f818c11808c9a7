"""Keep the contents of `.env` and key files out of the record of any agent's tool calls.

The rule goes by a call's arguments and not by its tool's name, so it serves every coding agent.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_PLAIN_NAMES = (
    r"\.env(?:[._-][\w.*-]*|\*|rc)?|\.dev\.vars|id_(?:rsa|dsa|ecdsa|ed25519)[\w*-]*|[._]netrc"
    r"|\.(?:npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|vault-token|s3cfg|dockercfg)"
    r"|[\w.*-]*\.(?:pem|p12|pfx|p8|ppk|jks|keystore|tfvars|tfstate)|kubeconfig"
    r"|[\w.-]*(?:credentials|secrets|service[_-]account)\.(?:json|ya?ml|toml|ini|csv)"
)
_FOLDERS = r"\.aws/credentials|\.kube/config|\.docker/config\.json|gh/hosts\.yml|\.codex/auth\.json"
# In a script these are as likely to be a word or an attribute: `process.env`, `self.key`.
_AMBIGUOUS_NAMES = r"credentials|[\w.*-]+\.(?:env|key)"
_TEMPLATE = r"[._-](?:example|sample|template|tmpl|dist|defaults|schema|pub|md|py|[jt]s)(?:\.|$)"

_PATH_FIELD = r"(?i)(?:path|file|filename|glob|include)s?$"
_COMMAND_FIELDS = ("command", "cmd")
_PATCHED = r"(?m)^(?:\*\*\* (?:Add|Update) File: |\+\+\+ )(\S+)"

_SEARCHERS = ("grep", "egrep", "rg", "ag", "sed", "awk", "jq", "yq", "select-string")
_PRINTERS = (
    *_SEARCHERS, "cat", "bat", "head", "tail", "less", "more", "nl", "tac", "cut", "sort", "diff",
    "strings", "xxd", "od", "base64", "type", "get-content", "gc",
)  # fmt: skip
# These use a file, or its name, without showing what is in it.
_QUIET = (
    "source", ".", "ls", "cp", "mv", "rm", "ln", "touch", "chmod", "chown", "stat", "test", "[",
    "wc", "echo", "printf", "export", "scp", "ssh-add", "cd", "mkdir",
)  # fmt: skip
_GIT_PRINTERS = {"diff", "show", "log", "blame", "grep", "cat-file"}
_FILE_OPTIONS = (
    "--env-file",
    "--env_file",
    "--exclude",
    "--key",
    "--cert",
    "--cacert",
    "-var-file",
)
_WORD = r""""[^"]*+"|'[^']*+'|\$\(|[;|&\n()`]|[<>]++|[^\s;|&()`<>"']++"""


def is_secret_file(path: str, *, is_surely_path: bool = True) -> bool:
    """Whether a file of this name is kept for secrets. A template such as `.env.example` is not."""
    path = path[-300:].strip().replace("\\", "/").lower()
    name = path.rpartition("/")[2]
    names = f"{_PLAIN_NAMES}|{_AMBIGUOUS_NAMES}" if is_surely_path or "/" in path else _PLAIN_NAMES
    is_named = re.fullmatch(names, name) or re.search(f"(?:{_FOLDERS})$", path)
    return bool(is_named) and not re.search(_TEMPLATE, name)


def arguments_to_record(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A call's arguments, with a note in place of any that it writes into a secret file."""
    named = next(_named_files(arguments), None)
    kept = dict(arguments)
    for field, value in arguments.items():
        if field in _COMMAND_FIELDS:
            file = next((file for file, writes in _uses(value) if writes), None) or _patched(value)
        elif re.search(_PATH_FIELD, field) or not isinstance(value, str | list | dict):
            file = None
        else:
            file = named or _patched(value)
        if file and value:
            kept[field] = _note(file)
    return kept


def file_shown_by(arguments: Mapping[str, Any]) -> str | None:
    """The secret file whose contents a call's result may show, if its arguments name one."""
    used = (file for field in _COMMAND_FIELDS for file, _ in _uses(arguments.get(field)))
    patched = filter(None, map(_patched, arguments.values()))
    return next(_named_files(arguments), None) or next(used, None) or next(patched, None)


def result_to_record(text: str, file: str | None) -> str:
    """A note in place of a result that shows `file`, or of a secret file's lines in any other.

    Such lines come from a search, which names their file before each, or from a diff.
    """
    if file:
        return _note(file) if text.strip() else text
    kept: list[str] = []
    in_diff = None
    for line in text.split("\n"):
        if header := re.match(r"diff --git .* (\S+)$|--- (\S+) ---$", line[:600]):
            path = header[1] or header[2]
            in_diff = path if is_secret_file(path) else None
        elif file := in_diff or _searched_file(line):
            line = _note(file)
            if kept[-1:] == [line]:
                continue
        kept.append(line)
    return "\n".join(kept)


def _note(path: str) -> str:
    name = path.strip().replace("\\", "/").rpartition("/")[2][-100:]
    return f"[left out: the contents of {name}, a file of secrets]"


def _searched_file(line: str) -> str | None:
    """The secret file that grep names first, as in `.env:3:…`, `.env-4-…` or `.env:…`."""
    head = re.match(r"((?:[A-Z]:)?[^\s:=]+?)(?:([:-])\d+\2|:(?=\S)|-(?=\w+=))", line[:300])
    return head[1] if head and is_secret_file(head[1], is_surely_path=bool(head[2])) else None


def _named_files(arguments: Mapping[str, Any]) -> Iterator[str]:
    for field, value in arguments.items():
        if re.search(_PATH_FIELD, field):
            paths = value if isinstance(value, list) else [value]
            yield from (path for path in paths if isinstance(path, str) and is_secret_file(path))


def _patched(value: object) -> str | None:
    texts = (each for each in (value if isinstance(value, list) else [value]) if each)
    paths = (path for text in texts for path in re.findall(_PATCHED, str(text)))
    return next(filter(is_secret_file, paths), None)


def _uses(command: object, depth: int = 0) -> Iterator[tuple[str, bool]]:
    """Each secret file that a shell command may show or write, and whether it writes it."""
    if isinstance(command, list):
        words = [str(word) for word in command]
        yield from _uses_by(words, depth)
    elif isinstance(command, str):
        words = []
        for word in (*re.findall(_WORD, command), ";"):
            if word in (";", "|", "&", "\n", "(", ")", "`", "$("):
                yield from _uses_by(words, depth)
                words = []
            else:
                words.append(word[1:-1] if word[0] in "\"'" else word)


def _uses_by(words: list[str], depth: int) -> Iterator[tuple[str, bool]]:
    """As `_uses`, for one program and its arguments."""
    start = next((n for n, w in enumerate(words) if w != "sudo" and "=" not in w), 0)
    program = words[start].rpartition("/")[2].lower() if words else ""
    is_quiet = program in _QUIET or (program == "git" and _GIT_PRINTERS.isdisjoint(words))
    edits = program in ("tee", "set-content", "add-content", "out-file") or (
        program in ("sed", "perl") and any(re.match(r"-p?i|--in-place", word) for word in words)
    )
    awaits_pattern = program in _SEARCHERS
    for previous, word in zip(["", *words[start:]], words[start:], strict=False):
        if previous.startswith(">"):
            if is_secret_file(word):
                yield word, True
        elif is_quiet or word.startswith("-") or previous in _FILE_OPTIONS:
            continue
        elif previous and awaits_pattern:
            awaits_pattern = False
        elif (program, previous) == ("ssh", "-i"):
            continue
        elif is_secret_file(path := word.rpartition(":")[2], is_surely_path=program in _PRINTERS):
            yield path, edits
        elif depth < 2 and re.search(r"[\s(]", word):  # a script, as in `bash -c "cat .env"`
            yield from _uses(word, depth + 1)
