"""`BaseStore` over entries: each user's namespaces in that user's scope, written by the gate."""

import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from langgraph.store import base as lg

from evoca.api.aio import AsyncMemory, AsyncScope
from evoca.api.aio_wrapper import in_thread, unwrapped
from evoca.api.memory import Memory
from evoca.api.scope import Scope
from evoca.base.errors import InvalidInput, PolicyError
from evoca.base.limits import MAX_QUERY, brief, check_count, check_json, check_text
from evoca.base.trust import Source, check_source
from evoca.exchange.entries import Change, EntryStore, Relevance, StoredValue
from evoca.integrations.langgraph.callback import bound_session
from evoca.kinds.entries import Entry, LivePath, Path, check_path

Namespace: TypeAlias = tuple[str, ...]

SPACE = "langgraph"
"""The first label of each path, and the scope of namespaces that are too short to name one."""


_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class EvocaStore(lg.BaseStore):
    """A store for `compile(store=)`, over a `Memory` or over one scope.

    Over a `Memory`, the label at `scope_label` names a namespace's scope: 0 for `(user, "notes")`,
    1 for `("notes", user)`. Writes come from `source`, by default the agent. In a run that has an
    `EvocaCallback`, they are that session's, and carry its taint.

    Namespaces that are too short to name a scope go to the scope `langgraph`. `index=` on a `put`
    chooses the fields that are searched, and a filter's key may be a dotted path.
    """

    def __init__(
        self,
        memory: Memory | Scope | AsyncMemory | AsyncScope,
        *,
        scope_label: int = 0,
        source: Source | None = None,
    ) -> None:
        if not (isinstance(memory, AsyncMemory) or isinstance(unwrapped(memory), Memory | Scope)):
            raise InvalidInput(f"a store takes a Memory or a scope, not {brief(memory)}")
        self._target: Any = memory
        self._label = check_count(scope_label, "scope_label", least=0)
        self._source = check_source(source) or Source.agent(SPACE)

    def batch(self, ops: Iterable[lg.Op]) -> list[lg.Result]:
        """Reads see the store as it was before the batch. A scope's writes commit together."""
        results: list[lg.Result] = []
        puts: dict[Path, lg.PutOp] = {}
        for op in ops:
            lg.validate_op_namespace(op)
            if isinstance(op, lg.PutOp):
                puts[_path(op.namespace, op.key)] = op
            results.append(None if isinstance(op, lg.PutOp) else self._read(op))
        self._write(puts)
        return results

    async def abatch(self, ops: Iterable[lg.Op]) -> list[lg.Result]:
        """As `batch`, in a thread."""
        given = list(ops)
        return await in_thread(lambda: self.batch(given))

    def history(self, namespace: Namespace, key: str) -> list[Entry]:
        """Each version of an item that took effect, deletions included, oldest first."""
        return self._entries(namespace).history(_path(namespace, key))

    def _read(self, op: object) -> lg.Result:
        if isinstance(op, lg.GetOp):
            found = self._entries(op.namespace).get(_path(op.namespace, op.key))
            return lg.Item(**_item_fields(found)) if found else None
        if isinstance(op, lg.SearchOp):
            return self._search(op)
        if isinstance(op, lg.ListNamespacesOp):
            return self._list(op)
        raise InvalidInput(f"{brief(op)} is not an operation of a store")

    def _search(self, op: lg.SearchOp) -> list[lg.SearchItem]:
        prefix, page = tuple(op.namespace_prefix), _page(op)
        query = check_text(op.query or "", "the query", limit=MAX_QUERY)
        keep = partial(_passes, filter=check_json(op.filter, "the filter")) if op.filter else None
        matches = [
            _Match(entries, head, score)
            for entries in self._entries_under(prefix)
            for head, score in entries.search((SPACE, *prefix), query, keep).items()
        ]
        return [
            lg.SearchItem(**_item_fields(found), score=score.relevance if score else None)
            for entries, head, score in sorted(matches, key=_Match.rank)[page]
            if (found := entries.load(head))
        ]

    def _list(self, op: lg.ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        wanted = next((tuple(c.path) for c in conditions if c.match_type == "prefix"), ())
        prefix = wanted[: wanted.index("*")] if "*" in wanted else wanted
        found = {
            head.path[1:-1]
            for entries in self._entries_under(prefix)
            for head in entries.search((SPACE, *prefix))
        }
        kept = {each[: op.max_depth] for each in found if all(_meets(each, c) for c in conditions)}
        return sorted(kept)[_page(op)]

    def _write(self, puts: Mapping[Path, lg.PutOp]) -> None:
        by_scope: dict[str, tuple[EntryStore, list[Change]]] = {}
        session = bound_session()
        bound = session.entry_store() if session else None
        for path, op in puts.items():
            entries = self._entries(op.namespace)
            if bound and bound.location != entries.location:  # its taint would not count there
                raise PolicyError(
                    f"this run is bound to a session of the scope {brief(bound.scope)}, and "
                    f"cannot write to {brief(op.namespace)}, in the scope {brief(entries.scope)}; "
                    "scope_label says which label of a namespace names its scope"
                )
            by_scope.setdefault(entries.scope, (entries, []))[1].append(_change(path, op))
        for entries, changes in by_scope.values():
            for receipt in entries.apply(changes, self._source):
                # `put` has no result in which to say so.
                if receipt.status == "quarantined" or receipt.redacted:
                    fate = "altered" if receipt.status == "stored" else "held for review"
                    message = f"a write to the store was {fate}: {receipt.reason}"
                    warnings.warn(message, RuntimeWarning, stacklevel=4)

    def _entries(self, namespace: Sequence[str]) -> EntryStore:
        label = self._label
        return self._entries_of_scope(namespace[label] if len(namespace) > label else SPACE)

    def _entries_under(self, prefix: Namespace) -> list[EntryStore]:
        """The entries of each scope that may hold a namespace with this prefix."""
        target = unwrapped(self._target)
        if isinstance(target, Scope) or len(prefix) > self._label:
            return [self._entries(prefix)]
        return list(map(self._entries_of_scope, target.scopes_with_entries((SPACE, *prefix))))

    def _entries_of_scope(self, name: str) -> EntryStore:
        """As the run's session, if it has one in that scope, and otherwise as the host."""
        target, session = unwrapped(self._target), bound_session()
        scope: Scope = target if isinstance(target, Scope) else target.scope(name)
        entries = scope.entry_store()
        bound = session.entry_store() if session else entries
        return bound if bound.location == entries.location else entries


class _Match(NamedTuple):
    entries: EntryStore
    head: LivePath
    score: Relevance | None

    def rank(self) -> tuple[float, float, Path, int]:
        relevance, tiebreak = self.score or (0, 0)
        return -relevance, -tiebreak, self.head.path[:-1], self.head.first


def _change(path: Path, op: lg.PutOp) -> Change:
    check_path(path)  # before any scope of the batch has been written to
    if op.value is None:
        return Change(path)
    if not isinstance(op.value, Mapping):
        raise InvalidInput(f"a value must be a mapping, not {type(op.value).__name__}")
    value = check_json(op.value, "the value")
    if op.index is None:
        return Change(path, value)
    texts = [text for field in op.index or () for text in lg.get_text_at_path(value, field)]
    return Change(path, value, text="\n".join(texts))


def _path(namespace: Sequence[str], key: str) -> Path:
    return SPACE, *namespace, str(key)


def _page(op: lg.SearchOp | lg.ListNamespacesOp) -> slice:
    if not all(isinstance(n, int) and n >= 0 for n in (op.offset, op.limit)):
        raise InvalidInput(f"offset and limit count from 0, not {op.offset!r} and {op.limit!r}")
    return slice(op.offset, op.offset + op.limit)


def _item_fields(found: StoredValue) -> dict[str, Any]:
    _, *namespace, key = found.path
    times = {"created_at": found.created_at, "updated_at": found.updated_at}
    return {"namespace": tuple(namespace), "key": key, "value": found.value, **times}


def _passes(value: Mapping[str, Any], filter: Mapping[str, Any]) -> bool:
    """Whether each field that the filter names matches. Raises `InvalidInput` for an operator."""
    return all(_matches(_field(value, name), wanted) for name, wanted in filter.items())


def _meets(namespace: tuple[str, ...], condition: lg.MatchCondition) -> bool:
    """Whether a namespace begins or ends with the condition's labels, where `*` is any one."""
    if condition.match_type not in ("prefix", "suffix"):
        raise InvalidInput(f"match_type is 'prefix' or 'suffix', not {brief(condition.match_type)}")
    spare = len(namespace) - len(condition.path)
    labels = namespace if condition.match_type == "prefix" else namespace[spare:]
    pairs = zip(labels, condition.path, strict=False)
    return spare >= 0 and all(wanted in ("*", label) for label, wanted in pairs)


def _field(value: Any, name: str) -> Any:
    """The field with this name or, failing that, at this dotted path; `None` if there is none."""
    if name in value:
        return value[name]
    for key in name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        alike = isinstance(value, list) and len(value) == len(wanted)
        return alike and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, bound) for name, bound in wanted.items())
    return isinstance(value, dict) and _passes(value, wanted)


def _compares(value: Any, name: str, bound: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, bound))
    if name not in _ORDERINGS:
        known = ", ".join([*_EQUALITIES, *_ORDERINGS])
        raise InvalidInput(f"a filter's operators are {known}; {brief(name)} is not one")
    try:
        return bool(_ORDERINGS[name](float(value), float(bound)))
    except (TypeError, ValueError, OverflowError):  # ISO dates are ordered as text
        both_text = isinstance(value, str) and isinstance(bound, str)
        return both_text and bool(_ORDERINGS[name](value, bound))
