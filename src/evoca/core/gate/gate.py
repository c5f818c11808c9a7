"""Give a write its trust, and store, hold or refuse it, inside the transaction that appends it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import product

from evoca.base.clock import to_micros
from evoca.base.credentials import Reach, redact
from evoca.base.errors import InvalidInput, NotFound, PolicyError
from evoca.base.limits import brief
from evoca.base.trust import Source, Trust
from evoca.base.zones import placed
from evoca.core.gate import records, sharing, taint
from evoca.core.gate.kind import Kind, guard_of, kind_of_type
from evoca.core.gate.lineage import Edges
from evoca.core.gate.policy import Policies, Policy, Rule, policy_in
from evoca.core.gate.records import Receipt, Record, Write
from evoca.core.gate.register import RETRACTED, Register, retire
from evoca.core.index import Index
from evoca.core.ledger.events import Event, Lineage, Payload, Ref
from evoca.core.ledger.ledger import Redatings
from evoca.core.ledger.transaction import Transaction, View
from evoca.core.metadata import MetadataValues
from evoca.core.storage.database import from_column
from evoca.language.terms import fold


class Gate:
    """Authority comes from a write's origin and lineage. The gate never reads text for intent."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self.register = Register([*kinds, sharing.Sharing()])
        self.views: list[View] = [
            Policies(),
            Edges(),
            taint.Taints(),
            Index(),
            MetadataValues(),
            self.register,
            _RecordRedatings(self.register),
            *self.register.kinds,
        ]
        """Every view that the gate and its kinds need the ledger to keep."""

    def submit(self, tx: Transaction, writes: Sequence[Write]) -> list[Receipt]:
        """Store or hold each write, in order. If one is refused, the transaction must end."""
        ids = [tx.new_id(write.type, write.key) for write in writes]
        known = tx.events_by_id([id for id, write in zip(ids, writes, strict=True) if write.key])
        receipts: list[Receipt] = []
        for id, write in zip(ids, writes, strict=True):
            if event := known.get(id):
                state = "written" if event.payload else "written, and then forgotten"
                receipt = Receipt(id, "duplicate", event.trust, f"this key was already {state}")
            else:
                try:
                    known[id], receipt = self._admit(tx, id, write)
                except (InvalidInput, PolicyError) as error:
                    error.place = len(receipts)
                    raise
            receipts.append(receipt)
        return receipts

    def _admit(self, tx: Transaction, id: str, write: Write) -> tuple[Event, Receipt]:
        kind, policy = self.register.kind_of(write.type), policy_in(tx)
        if write.at is not None:
            write = replace(write, at=placed(write.at, tx.zone))
        if write.complete:
            write = replace(write, data={**write.data, **write.complete(tx)})
        write = kind.prepare(tx, write)
        source = write.source
        assert source is not None, "the access or the kind gives every write a source"
        trust, lowered = _trust(tx, policy, write, source)
        held = _reason_to_hold(tx, policy, kind, write, trust)
        credentials: set[str] = set()
        reach = kind.redaction if policy.redact else Reach.PRIVATE
        payload = _payload(write, source, held, credentials, reach)
        targets = records.find(tx, (*write.changes, *write.retires)) if held else []
        if Trust.OPERATOR in map(guard_of, targets):
            payload["overrides"] = True
        lineage = _lineage(tx, write, source)
        event = tx.append(write.type, payload, trust=trust, id=id, lineage=lineage)
        record = records.appended(tx, event)

        if write.session is not None:
            taint.add_to_view(tx, record)
            exposes = trust == Trust.UNTRUSTED or _carries_untrusted(policy, write)
            if exposes and not taint.is_tainted(tx, write.session):
                taint.taint(tx, write.session, [id])
        if not held:
            retire(tx, record)
            for other in self.register.kinds:
                if reactions := list(other.react(tx, record)):
                    self.submit(tx, reactions)

        notes = [held, lowered, *(f"redacted: {name}" for name in sorted(credentials))]
        reason = "; ".join(note for note in notes if note) or None
        return event, Receipt(
            id, "quarantined" if held else "stored", trust, reason, bool(credentials)
        )


class _RecordRedatings(Redatings):
    """A record that is given another time is filed again under it."""

    def __init__(self, register: Register) -> None:
        self._register = register

    def move(self, tx: Transaction, seq: int, at: int) -> None:
        found = records.load(tx, [seq])
        super().move(tx, seq, at)
        for before, after in zip(found, records.load(tx, [seq]), strict=True):
            self._register.change(tx, before, after)


def _trust(tx: Transaction, policy: Policy, write: Write, source: Source) -> tuple[Trust, str]:
    """The write's trust, and why it is not simply that of its source."""
    inputs = [_input_trust(tx, id) for id in write.derived_from]
    if write.extracted and inputs:
        return min(write.ceiling, *inputs), ""
    own = min(policy.trust_of(source), write.ceiling)
    # Its parent may be tainted at any time, and writes its prompts. The host writes a system turn.
    if taint.is_isolated(write.session) and kind_of_type(write.type) and own < Trust.OPERATOR:
        return Trust.UNTRUSTED, "the session is isolated"
    # A trusted tool or page counts as the agent: a tainted agent chose the arguments or the URL.
    if own == Trust.AGENT and (
        (write.session is not None and taint.is_tainted(tx, write.session))
        or _carries_untrusted(policy, write)
    ):
        return Trust.UNTRUSTED, "the session is tainted: it has read untrusted text"
    if write.asked_in and own == Trust.AGENT:
        return min(write.ceiling, Trust.USER, records.trust_of(tx, write.asked_in)), ""
    if inputs and min(inputs) < own:
        return min(inputs), f"it derives from a record with {min(inputs)} trust"
    if source.kind == "tool" and own == Trust.UNTRUSTED:
        return own, "the policy does not list this tool in trusted_tools"
    return own, ""


def _input_trust(tx: Transaction, id: str) -> Trust:
    try:
        return records.trust_of(tx, id)
    except NotFound:
        if not sharing.owning_scopes(tx, [id]):
            raise
        return Trust.OPERATOR  # a shared scope shows others nothing with less


def _carries_untrusted(policy: Policy, write: Write) -> bool:
    return Trust.UNTRUSTED in map(policy.trust_of, write.carries)


def _reason_to_hold(
    tx: Transaction, policy: Policy, kind: Kind, write: Write, trust: Trust
) -> str | None:
    changed = (*write.changes, *write.retires)
    targets = records.find(tx, changed)
    if len(targets) < len(changed):  # `require` names the first that is missing
        targets = [records.require(tx, id) for id in changed]
    by_rule = _check_rules(tx, policy, write, trust, targets)
    if trust < kind.least_trust:
        if trust == Trust.UNTRUSTED:
            return "an untrusted write is quarantined until it is reviewed"
        return f"{kind.name} need a reviewer's approval"
    for target in targets:
        if trust < guard_of(target):
            return f"{trust} trust cannot change {target.id}, which has {target.trust} trust"
    if trust < Trust.OPERATOR and kind_of_type(write.type) and sharing.is_shared(tx):
        return "a shared scope takes only an operator's writes, or approved ones"
    return kind.objection(tx, write, trust) or by_rule or write.hold


def _check_rules(
    tx: Transaction, policy: Policy, write: Write, trust: Trust, targets: Sequence[Record]
) -> str | None:
    """The reason to hold `write`, if a rule gives one. Raises `PolicyError` if one refuses it."""
    kinds, held = [kind_of_type(write.type)], None
    # Evoca's own retractions, of notes, popped turns and dreams, are an operator's.
    if write.type == RETRACTED and write.source and write.source.kind != "operator":
        kinds = [kind_of_type(target.type) for target in targets[: len(write.changes)]]
    # A closing note is Evoca's extract of turns that have passed the rules already.
    if write.source is None or (kinds == ["note"] and write.extracted):
        return None
    trust = min(trust, Trust.AGENT) if write.asked_in else trust  # the agent's rules still bind
    for rule, kind in product(policy.rules, dict.fromkeys(kinds)):
        if kind and rule.applies_to(write.source, trust):
            for breach in _breaches(tx, rule, kind, write, targets):
                reason = f"the policy's rule {brief(rule.name)}: {breach}"
                # A held turn would leave a hole in its window.
                if rule.otherwise == "refuse" or write.type == "turn.added":
                    raise PolicyError(f"refused by {reason}")
                held = held or f"held by {reason}"
    return held


def _breaches(
    tx: Transaction, rule: Rule, kind: str, write: Write, targets: Sequence[Record]
) -> Iterator[str]:
    who = brief(str(write.source))
    if rule.kinds is not None and kind not in rule.kinds:
        yield f"{who} may not write the kind {kind}"
    if rule.predicates is not None and kind == "fact":
        allowed = [_normal_predicate(pattern) for pattern in rule.predicates]
        touched = [write.data, *(target.data for target in targets)]
        named = [data["predicate"] for data in touched if "predicate" in data]
        if not named:
            yield f"{who} may write only some predicates, and a merge touches all"
        for predicate in named:
            if not _matches(_normal_predicate(predicate), allowed):
                yield f"{who} may not write the predicate {brief(predicate)}"
    if rule.blocks is not None and kind == "block":
        blocks = [target.data for target in targets if kind_of_type(target.type) == kind]
        for name in [data["name"] for data in (write.data, *blocks) if "name" in data]:
            if not _matches(name, rule.blocks):
                yield f"{who} may not write the block {brief(name)}"
    metadata = {} if write.extracted else write.metadata  # an extract only inherits its turn's
    for field in metadata:
        if rule.metadata is not None and not _matches(field, rule.metadata):
            yield f"{who} may not write the metadata field {brief(field)}"
    if rule.max_size:
        size = _size(dict(write.data)) + _size(dict(metadata), top=False)
        if size > rule.max_size:
            yield f"the write has {size:,} characters, and the limit is {rule.max_size:,}"
    if (allowance := rule.allowance) and not write.extracted:  # a dream's writes come in a burst
        most, span = allowance
        if _written_since(tx, rule, tx.now - span) >= most:
            yield f"the rate of {rule.rate} has been reached"


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _normal_predicate(predicate: str) -> str:
    """`Lives in`, `livesIn` and `lives_in` are one predicate."""
    return re.sub(r"[\s_-]+", "_", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", predicate.strip())))


def _size(value: object, top: bool = True) -> int:
    """The characters that the writer supplied. Our own field names and a turn's role are free."""
    if isinstance(value, dict):
        fields = [(k, v) for k, v in value.items() if not (top and k == "role")]
        return sum((0 if top else len(k)) + _size(v, False) for k, v in fields)
    if isinstance(value, list | tuple):
        return sum(_size(item, False) for item in value)
    return len(value) if isinstance(value, str) else 1


def _written_since(tx: Transaction, rule: Rule, since: datetime) -> int:
    """How many writes that the rule applies to have been recorded after `since`."""

    def recorded_at(seq: int) -> int:
        return to_micros(tx.events_by_seq([seq])[seq].recorded_at)

    # One transaction has one time, so the count is carried on from where it last stopped.
    if (rule, since) not in tx.memo:
        seqs = range(1, tx.head.seq + 1)
        tx.memo[rule, since] = bisect_right(seqs, to_micros(since), key=recorded_at), 0
    after, count = tx.memo[rule, since]
    for type, trust, origin, name, n in tx.sql.rows(
        """SELECT e.type, e.trust, r.origin, r.origin_name, count(*)
        FROM records r JOIN events e ON e.scope = r.scope AND e.seq = r.seq
        WHERE r.scope = ? AND r.seq > ?
        GROUP BY e.type, e.trust, r.origin, r.origin_name""",
        tx.scope,
        after,
    ):
        if kind_of_type(type) and rule.applies_to(Source(origin, from_column(name)), Trust(trust)):
            count += n
    tx.memo[rule, since] = tx.head.seq, count
    return int(count)


def _payload(
    write: Write, source: Source, held: str | None, credentials: set[str], reach: Reach
) -> Payload:
    content: Payload = {"source": [source.kind, source.name], "data": dict(write.data)}
    if write.carries:
        content["carries"] = [[each.kind, each.name] for each in write.carries]
    if write.metadata:
        content["metadata"] = dict(write.metadata)
    payload: Payload = redact(content, credentials, reach)
    if write.at is not None:
        payload["at"] = write.at.isoformat()
    if write.session is not None:
        payload["session"] = write.session
    if write.replaces:
        payload["replaces"] = write.replaces
    if write.retires:
        payload["retires"] = list(write.retires)
    if held:
        payload["held"] = held
    return payload


def _lineage(tx: Transaction, write: Write, source: Source) -> Lineage:
    saw = list(write.saw)
    # Code made an extract from its inputs alone, whatever else the session's agent had read.
    is_extract = write.extracted and write.derived_from
    if write.session is not None and source.kind == "agent" and not is_extract:
        saw += taint.in_view(tx, write.session)
    named = (*write.derived_from, *write.saw)
    foreign = sharing.owning_scopes(tx, [id for id in named if (Trust, id) not in tx.memo])

    def refs(ids: Iterable[str]) -> tuple[Ref, ...]:
        return tuple(Ref(foreign.get(id, tx.head.uid), id) for id in dict.fromkeys(ids))

    return Lineage(refs(write.derived_from), refs(saw))
