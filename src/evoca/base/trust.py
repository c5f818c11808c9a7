"""Where a record came from, and how far that origin is trusted."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self, TypeAlias, get_args

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content

SourceKind: TypeAlias = Literal["operator", "user", "agent", "tool", "web", "document"]
SOURCE_KINDS: tuple[SourceKind, ...] = get_args(SourceKind)
MAX_SOURCE_NAME = 8_000  # room for a long URL


class Trust(IntEnum):
    """`UNTRUSTED < AGENT < USER < OPERATOR`. Arguments also take the lower-case names."""

    UNTRUSTED = 0
    AGENT = 1
    USER = 2
    OPERATOR = 3

    @classmethod
    def of(cls, value: "Trust | str") -> "Trust":
        """The level that `value` names. Raises `InvalidInput` for any other value."""
        if isinstance(value, Trust):
            return value
        if isinstance(value, str) and value.upper() in cls.__members__:
            return cls[value.upper()]
        raise InvalidInput(f"trust must be one of {', '.join(map(str, cls))}, not {brief(value)}")

    def __str__(self) -> str:
        return self.name.lower()

    def __repr__(self) -> str:
        return f"Trust.{self.name}"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


@dataclass(frozen=True, slots=True)
class Source:
    """The origin of a write. The host declares it; a model never does."""

    kind: SourceKind
    name: str

    def __post_init__(self) -> None:
        if self.kind not in SOURCE_KINDS:
            raise InvalidInput(
                f"a source's kind is one of {', '.join(SOURCE_KINDS)}, not {brief(self.kind)}"
            )
        check_content(self.name, "a source's name", limit=MAX_SOURCE_NAME)

    @classmethod
    def operator(cls, name: str = "operator") -> Self:
        """Whoever runs the agent."""
        return cls("operator", name)

    @classmethod
    def user(cls, name: str = "user") -> Self:
        """A person whom the agent serves."""
        return cls("user", name)

    @classmethod
    def agent(cls, name: str = "agent") -> Self:
        """The model."""
        return cls("agent", name)

    @classmethod
    def tool(cls, name: str) -> Self:
        """A tool's result: untrusted, unless the policy lists the tool in `trusted_tools`."""
        return cls("tool", name)

    @classmethod
    def web(cls, url: str) -> Self:
        """A web page: untrusted, unless the policy lists it in `trusted_sources`."""
        return cls("web", url)

    @classmethod
    def document(cls, name: str) -> Self:
        """A file or an e-mail: untrusted, unless the policy lists it in `trusted_sources`."""
        return cls("document", name)

    @classmethod
    def parse(cls, text: str) -> Self:
        """The source written as `kind:name`, such as `tool:crm`. A bare URL is a web page."""
        kind, _, name = text.partition(":")
        kind = kind.strip().lower()
        if kind in ("http", "https"):
            return cls.web(text)
        return cls(kind, name or kind)  # type: ignore[arg-type]  # checked on construction

    def __str__(self) -> str:
        return self.kind if self.name == self.kind else f"{self.kind}:{self.name}"

    def __repr__(self) -> str:
        return f"Source.{self.kind}({self.name!r})"


EVOCA = Source.operator("evoca")
"""The source of the records that Evoca writes for itself."""


def check_source(value: object) -> Source | None:
    """Return `value` if it is a `Source` or `None`."""
    if value is None or isinstance(value, Source):
        return value
    raise InvalidInput(f"source must be a Source, such as Source.web(url), not {brief(value)}")
