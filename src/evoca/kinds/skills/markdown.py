"""Read and write the text of a SKILL.md: YAML front matter, and then the body.

This module imports PyYAML, so import it only where it is needed.
"""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from evoca.errors import InvalidInput
from evoca.kinds.skills.content import MAX_FRONT_MATTER, PROVENANCE, Content
from evoca.limits import MAX_NESTING, brief

_FRONT_MATTER = re.compile(r"(\s*+^---[ \t]*\n)(.*?)^---[ \t]*$", re.S | re.M)
_NUMBER = re.compile(r"null|-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]{1,30})?")
_TEXT_FIELDS = ("name", "description", "license", "compatibility")
_FIELDS = (*_TEXT_FIELDS, "allowed-tools", "metadata")
_MAX_YAML = 12 * MAX_FRONT_MATTER  # an escaped character takes up to ten


def parse(text: str, path: Path) -> Content:
    """The skill in the text of `path`. Raises `InvalidInput`, naming the file and the cause."""
    if (match := _FRONT_MATTER.match(text)) is None:
        raise InvalidInput(f"{path}:1: a SKILL.md starts with front matter between two --- lines")
    try:
        fields = _fields(match[2])
        if "description" not in fields:
            raise InvalidInput("the front matter has no description")
        name = fields.pop("name", path.resolve().parent.name)
        description = fields.pop("description")
        return Content.checked(name, description, _trimmed(text[match.end() :]), fields)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = match[1].count("\n") + 1 + (mark.line if mark else 0)
        hint = (
            "; put quotes around a value that holds ': '" if "values" in str(error.problem) else ""
        )
        raise InvalidInput(f"{path}:{line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, match.start(2) + error.position) + 1
        raise InvalidInput(f"{path}:{line}: YAML cannot hold this control character") from None
    except (ValueError, OverflowError) as error:  # ours, or the scanner's on an impossible escape
        raise InvalidInput(f"{path}: {error}") from None


def render(content: Content, provenance: Mapping[str, str] | None = None) -> str:
    """The SKILL.md of `content`. The same arguments always give the same text."""
    fields = {"name": content.name, "description": content.description, **content.front_matter}
    if provenance:
        ours = {f"{PROVENANCE}{key}": value for key, value in provenance.items()}
        fields["metadata"] = {**content.front_matter.get("metadata", {}), **ours}
    front = yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    # The reference parser ends the front matter at the first three hyphens, wherever they are.
    front = re.sub("(?<=--)-", r"\\x2d", front)
    body = _trimmed(re.sub("\r\n?", "\n", content.body))
    return f"---\n{front}---\n\n{body}\n".encode("utf-8", "backslashreplace").decode()


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        escapes = "---" in data or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if escapes else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _trimmed(body: str) -> str:
    """`body` without blank lines around it. Its first line keeps its indentation."""
    blank = body[: len(body) - len(body.lstrip())]
    return body[blank.rfind("\n") + 1 :].rstrip()


def _fields(text: str) -> dict[str, Any]:
    if len(text) > _MAX_YAML:
        raise InvalidInput(f"the front matter is over {_MAX_YAML:,} characters")
    _check_shape(text)
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        raise InvalidInput("the front matter must be lines of `key: value`")
    for key, value in root.value:
        if isinstance(key, yaml.ScalarNode):
            spelt = key.value.strip().lower().replace("_", "-")
            key.value = spelt if spelt in _FIELDS else key.value
            if spelt in _TEXT_FIELDS:  # `name: 2048` is a name
                value.tag = "tag:yaml.org,2002:str"
    fields: dict[str, Any] = _value(root)
    return fields


def _check_shape(text: str) -> None:
    """Refuse what could exhaust memory or the stack, from events alone, before a tree is built."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise _fault("YAML aliases are not allowed; write the value out", event.start_mark)
        if depth > MAX_NESTING:
            raise _fault(f"this is nested more than {MAX_NESTING} levels deep", event.start_mark)


def _value(node: yaml.Node) -> Any:
    """A node as JSON types. No tag builds an object."""
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _fault("a key must be text", key.start_mark)
            if key.value in mapping:
                raise _fault(f"the key {brief(key.value)} is given twice", key.start_mark)
            mapping[key.value] = _value(item)
        return mapping
    if node.tag.endswith(":bool") and node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    # Only where nothing is lost: `1.10` and `007` stay as they were typed.
    is_typed = node.tag.endswith((":int", ":float", ":null")) and _NUMBER.fullmatch(node.value)
    if is_typed and json.dumps(typed := json.loads(node.value)) == node.value:
        return typed
    return node.value


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
