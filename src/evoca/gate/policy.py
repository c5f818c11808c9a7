"""The write policy, kept in the store so that every process applies the same one."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase

from evoca.errors import InvalidInput
from evoca.ledger.events import Event
from evoca.ledger.transaction import Transaction
from evoca.ledger.views import View
from evoca.limits import brief, check_name
from evoca.storage.columns import to_json
from evoca.storage.database import Sql
from evoca.trust import Source, Trust

POLICY_SET = "policy.set"

_TRUST_BY_ORIGIN = {"operator": Trust.OPERATOR, "user": Trust.USER, "agent": Trust.AGENT}


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What the gate lets in."""

    trusted_tools: Sequence[str] = ()
    """Names or globs of tools whose results have agent trust, and so taint no session."""

    redact: bool = True
    """Whether credentials in recognisable formats are replaced before they are stored."""

    def __post_init__(self) -> None:
        tools: object = self.trusted_tools
        if not isinstance(tools, list | tuple | set | frozenset):
            raise InvalidInput(f"trusted_tools must be a list of names, not {brief(tools)}")
        names = sorted({check_name(tool, "a trusted tool's name") for tool in tools})
        object.__setattr__(self, "trusted_tools", tuple(names))
        if not isinstance(self.redact, bool):
            raise InvalidInput(f"redact must be True or False, not {brief(self.redact)}")

    def trust_of(self, source: Source) -> Trust:
        """The trust that `source` has before taint and lineage lower it."""
        if source.kind == "tool" and any(fnmatchcase(source.name, t) for t in self.trusted_tools):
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


def stored_policy(sql: Sql) -> Policy | None:
    """The policy that was last set, if one was."""
    settings = sql.value("SELECT settings FROM policies")
    return None if settings is None else Policy(**json.loads(settings))


def policy_in(tx: Transaction) -> Policy:
    """The policy that this transaction's writes must pass."""
    if Policy not in tx.memo:
        tx.memo[Policy] = stored_policy(tx.sql) or Policy()
    policy: Policy = tx.memo[Policy]
    return policy


def set_policy(tx: Transaction, policy: Policy) -> None:
    """Put `policy` in force. `tx` is on the store's own scope."""
    if policy != stored_policy(tx.sql):
        tx.append(POLICY_SET, {"policy": asdict(policy)})
