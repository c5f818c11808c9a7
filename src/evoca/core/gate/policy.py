"""The write policy and its rules, kept in the store so that every process applies the same."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_count, check_name
from evoca.base.trust import SOURCE_KINDS, Source, Trust
from evoca.core.gate.trusted_sources import is_trusted, parse_pattern
from evoca.core.ledger.events import Event
from evoca.core.ledger.transaction import Transaction, View
from evoca.core.storage.database import Sql, to_json

PolicyClass = Literal[
    "episode", "fact", "intent", "block", "skill", "reflection", "note", "outcome", "entry",
    "statement",
]  # fmt: skip
KINDS: tuple[PolicyClass, ...] = get_args(PolicyClass)

_RATE = re.compile(r"(\d{1,9})\s*(?:/|per |an? )\s*(second|minute|hour|day)", re.I)

T = TypeVar("T", bound="Policy | Rule")

POLICY_SET = "policy.set"

_TRUST_BY_ORIGIN = {"operator": Trust.OPERATOR, "user": Trust.USER, "agent": Trust.AGENT}


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Narrows what some writers may write. What it leaves as `None`, it does not limit."""

    name: str
    sources: Sequence[str] = ("*",)
    """Whom it applies to: a kind such as `web`, or a glob such as `tool:crm_*`."""

    trust: Trust | str | None = None
    """If given, it applies only to writes that end up with this trust, after taint."""

    kinds: Sequence[str] | None = None
    predicates: Sequence[str] | None = None
    blocks: Sequence[str] | None = None
    metadata: Sequence[str] | None = None
    """With the three above, what is allowed. Predicates, blocks and fields may be globs."""

    max_size: int | None = None
    """The characters of one write, metadata included."""

    rate: str | None = None
    """Such as `100/hour`: for all the writers that it applies to together, in each scope."""

    otherwise: Literal["refuse", "hold"] = "refuse"

    def __post_init__(self) -> None:
        check_name(self.name, "a rule's name")
        try:
            self._check()
        except InvalidInput as error:
            raise InvalidInput(f"the rule {brief(self.name)}: {error}") from None

    def applies_to(self, source: Source, trust: Trust) -> bool:
        """Internal: whether a write from `source` that has `trust` must keep this rule."""
        patterns = (pattern if ":" in pattern else f"{pattern}:*" for pattern in self.sources)
        named = f"{source.kind}:{source.name}"
        return self.trust in (None, str(trust)) and any(fnmatchcase(named, p) for p in patterns)

    @property
    def allowance(self) -> tuple[int, timedelta] | None:
        """Internal: `rate`, as a count and a span."""
        if self.rate is None:
            return None
        match = _RATE.fullmatch(self.rate.strip()) if isinstance(self.rate, str) else None
        if match is None:
            raise InvalidInput(
                f"rate is a count per second, minute, hour or day, as in '100/hour', "
                f"not {brief(self.rate)}"
            )
        return int(match[1]), timedelta(**{f"{match[2].lower()}s": 1})

    def _check(self) -> None:
        for field in ("sources", "kinds", "predicates", "blocks", "metadata"):
            if field == "sources" or getattr(self, field) is not None:
                object.__setattr__(self, field, check_names(getattr(self, field), field))
        for pattern in self.sources:
            if not any(fnmatchcase(kind, pattern.partition(":")[0]) for kind in SOURCE_KINDS):
                raise InvalidInput(f"{brief(pattern)} is no source: use {', '.join(SOURCE_KINDS)}")
        for kind in self.kinds or ():
            if kind not in KINDS:
                raise InvalidInput(f"{brief(kind)} is no kind: use {', '.join(KINDS)}")
        if self.trust is not None:
            object.__setattr__(self, "trust", str(Trust.of(self.trust)))
        if self.max_size is not None:
            check_count(self.max_size, "max_size")
        if self.otherwise not in ("refuse", "hold"):
            raise InvalidInput(f"otherwise is 'refuse' or 'hold', not {brief(self.otherwise)}")
        limits = (self.kinds, self.predicates, self.blocks, self.metadata, self.max_size)
        if self.allowance is None and all(limit is None for limit in limits):
            raise InvalidInput("it limits nothing")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What the gate lets in."""

    trusted_tools: Sequence[str] = ()
    """Names or globs of tools whose results have agent trust, and so taint no session."""

    trusted_sources: Sequence[str] = ()
    """Pages and documents that have agent trust, as in `https://docs.example.com/*`."""

    redact: bool = True
    """Whether credentials in recognisable formats are replaced before they are stored."""

    rules: Sequence[Rule] = ()
    """Each narrows the defaults. A write must keep every rule that applies to it."""

    unverified: Literal["withhold", "label"] = "withhold"
    """With `label`, a context shows held findings, fenced, and reading one taints the session."""

    def __post_init__(self) -> None:
        if self.unverified not in ("withhold", "label"):
            raise InvalidInput(f"unverified is 'withhold' or 'label', not {brief(self.unverified)}")
        object.__setattr__(self, "trusted_tools", check_names(self.trusted_tools, "trusted_tools"))
        sources = check_names(self.trusted_sources, "trusted_sources")
        object.__setattr__(self, "trusted_sources", sources)
        for pattern in sources:
            parse_pattern(pattern)
        if not isinstance(self.redact, bool):
            raise InvalidInput(f"redact must be True or False, not {brief(self.redact)}")
        if not isinstance(self.rules, list | tuple):
            raise InvalidInput(f"rules must be a list, not {brief(self.rules)}")
        rules = [
            r if isinstance(r, Rule) else _from_settings(Rule, r, "a rule") for r in self.rules
        ]
        object.__setattr__(self, "rules", tuple(rules))

    @classmethod
    def default(
        cls, *, trusted_tools: Sequence[str] = (), trusted_sources: Sequence[str] = ()
    ) -> Self:
        """Trust by origin, redaction, and no further rule."""
        return cls(trusted_tools=trusted_tools, trusted_sources=trusted_sources)

    @classmethod
    def strict(
        cls, *, trusted_tools: Sequence[str] = (), trusted_sources: Sequence[str] = ()
    ) -> Self:
        """For an agent that is open to the public.

        Outside sources write episodes alone, all else that the agent writes waits for review, and
        sizes and rates are limited.
        """
        outside = ("tool", "web", "document")
        rules = (
            Rule(name="outside sources write episodes only", sources=outside, kinds=["episode"]),
            Rule(name="outside text is limited", sources=outside, max_size=200_000),
            Rule(
                name="the agent's writes are reviewed",
                sources=["agent"],
                kinds=["episode", "note"],
                otherwise="hold",
            ),
            Rule(name="the agent is limited", sources=["agent"], max_size=50_000, rate="1000/hour"),
        )
        return cls(trusted_tools=trusted_tools, trusted_sources=trusted_sources, rules=rules)

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """The policy with these fields. Raises `InvalidInput` for one that it does not know."""
        return _from_settings(cls, settings, "a policy")

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """The policy in a TOML file, whose `extends = "strict"` starts from that one's rules.

        Raises `InvalidInput`, naming the file and what is wrong.
        """
        text = read_text(Path(path))
        try:
            settings = tomllib.loads(text)
            if not settings:  # as a failed save leaves it, which must not lift every rule
                raise InvalidInput('it sets nothing; for the default, write extends = "default"')
            base = settings.pop("extends", "default")
            if base not in ("default", "strict"):
                raise InvalidInput(f"extends is 'default' or 'strict', not {brief(base)}")
            policy = cls.from_dict(settings)
        except (tomllib.TOMLDecodeError, InvalidInput, RecursionError) as error:
            raise InvalidInput(f"{path}: {error}") from None
        inherited = cls.strict().rules if base == "strict" else ()
        return replace(policy, rules=(*inherited, *policy.rules))

    def trust_of(self, source: Source) -> Trust:
        """The trust that `source` has before taint and lineage lower it."""
        if source.kind == "tool" and any(fnmatchcase(source.name, t) for t in self.trusted_tools):
            return Trust.AGENT
        if source.kind in ("web", "document") and is_trusted(source, self.trusted_sources):
            return Trust.AGENT
        return _TRUST_BY_ORIGIN.get(source.kind, Trust.UNTRUSTED)


class Policies(View):
    """The policy in force: one row, from the store's own scope."""

    name = "policy"
    schema = ("CREATE TABLE policies (scope INTEGER PRIMARY KEY, settings TEXT NOT NULL)",)

    def apply(self, tx: Transaction, event: Event) -> None:
        if event.type == POLICY_SET and event.payload:
            self.clear(tx)
            tx.sql.insert("policies", (tx.scope, to_json(event.payload["policy"])))


def check_names(values: object, what: str) -> tuple[str, ...]:
    """`values`, a list of names, sorted and without repeats."""
    if not isinstance(values, list | tuple | set | frozenset):
        raise InvalidInput(f"{what} must be a list of names, not {brief(values)}")
    return tuple(sorted({check_name(value, f"a name in {what}") for value in values}))


def stored_policy(sql: Sql) -> Policy | None:
    """The policy that was last set, if one was."""
    settings = sql.value("SELECT settings FROM policies")
    return None if settings is None else _parse_policy(settings)


def current_policy(sql: Sql) -> Policy:
    """The policy that was last set, or else the default one."""
    return stored_policy(sql) or Policy()


def policy_in(tx: Transaction) -> Policy:
    """The policy that this transaction's writes must pass."""
    if Policy not in tx.memo:
        tx.memo[Policy] = current_policy(tx.sql)
    policy: Policy = tx.memo[Policy]
    return policy


def set_policy(tx: Transaction, policy: Policy) -> None:
    """Put `policy` in force. `tx` is on the store's own scope."""
    if policy != stored_policy(tx.sql):
        settings = asdict(policy)
        for name in ("unverified", "trusted_sources"):
            if settings[name] == getattr(Policy, name):  # an earlier release refuses what it lacks
                del settings[name]
        tx.append(POLICY_SET, {"policy": settings})


def _from_settings(make: type[T], settings: object, what: str) -> T:
    if not isinstance(settings, Mapping):
        raise InvalidInput(f"{what} is a table of settings, not {brief(settings)}")
    known = [field.name for field in fields(make)]
    for key in settings:
        if key not in known:
            from difflib import get_close_matches

            close = get_close_matches(str(key).lower(), known, 1)
            advice = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}"
            raise InvalidInput(f"{what} has no setting {brief(key)}; {advice}")
    if "name" in known and "name" not in settings:
        raise InvalidInput(f"{what} needs a name, which its refusals will give")
    return make(**settings)


@lru_cache(maxsize=16)
def _parse_policy(settings: str) -> Policy:
    return Policy.from_dict(json.loads(settings))
