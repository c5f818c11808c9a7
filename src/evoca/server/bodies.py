"""What the bodies of requests share. They check types, and leave the rest to the library."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from evoca.server.idempotency import write_key
from evoca.trust import Source, SourceKind

When = Annotated[str, Field(description="An ISO 8601 date or time; with no zone, UTC.")]


class Body(BaseModel):
    """A misspelt field is refused, not dropped."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    def keywords(self) -> dict[str, Any]:
        """The fields, as keyword arguments for the library."""
        return dict(self)


class NamedSource(Body):
    """A source, in the form that responses give it."""

    kind: SourceKind
    name: str


def parsed_source(given: str | None) -> Source | None:
    """The source that a query string names, if it names one."""
    return None if given is None else Source.parse(given)


def _source(given: str | NamedSource) -> Source:
    return Source.parse(given) if isinstance(given, str) else Source(given.kind, given.name)


Origin = Annotated[
    str | NamedSource,
    AfterValidator(_source),
    Field(description="Such as user:ana, tool:crm or a URL.", examples=["user:ana"]),
]


class Written(Body):
    """What every write takes. A source above the token's trust is replaced by the token's name."""

    source: Origin | None = None
    key: Annotated[str | None, Field(description="The same key again stores nothing.")] = None

    def keywords(self) -> dict[str, Any]:
        return {**dict(self), "key": write_key() if self.key is None else self.key}


NO_MORE = Written()
"""The default of a write that needs no body."""
