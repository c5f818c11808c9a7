"""Bring a window within a budget, giving up the least valuable text first.

1. The copies of the context, which is built again for the next request.
2. Tool output that a later result repeats.
3. Older tool output and long arguments, down to their opening.
4. The oldest exchanges, whose decisions, problems and commitments go into the summary.
5. Only if the newest exchange and the latest question cannot fit, the end of their text.

Pinned turns stay, turns that a provider needs together go together, and all that goes can still be
recalled.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from evoca.base.text import TokenCounter
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Record
from evoca.dreaming.reader import Reader
from evoca.kinds.bookkeeping import Reading
from evoca.kinds.episodes import is_speech
from evoca.sessions import extracts
from evoca.sessions.extracts import Extract
from evoca.sessions.messages.exchanges import Exchange, arrange, replies
from evoca.sessions.window import Window, WindowState

WARN_AT = 0.75
"""The share of a session's budget from which it warns of memory pressure."""

SETTLE_AT = 0.6
"""Automatic compaction aims here, so that it runs seldom and the prompt's prefix stays cached."""

SUMMARY_SHARE = 0.4
"""What the summary may take of the budget."""

SMALL_SUMMARY = 400
"""What it may take of a small budget, if the turns that must stay leave that much."""

_OPENING = 120
"""The characters that are left of an older tool result."""


@dataclass(frozen=True, slots=True)
class Compaction:
    """What a compaction did. `tokens` is over the budget only if what must stay is."""

    tokens_before: int
    tokens: int
    evicted: int
    cut: int


def compact(access: AgentAccess, budget: int, *, aim: int) -> Compaction:
    """Shrink the window towards `aim` tokens. Its newest exchange is cut only to reach `budget`."""
    count = access.store.count_tokens
    readings: Mapping[int, Reading] = {}
    if access.store.model:  # it reads what a trial compaction evicts, before any lock is taken
        with access.read() as snapshot:
            window = Window.load(snapshot, access.session)
        staying = {turn.seq for turn in _shrunk(window, budget, aim, count, {}).turns}
        going = [turn for turn in window.turns if turn.seq not in staying and is_speech(turn)]
        readings = Reader(access).read_or_warn(going)
    with access.transaction() as tx:
        before = Window.load(tx, access.session)
        after = _shrunk(before, budget, aim, count, readings)
        size_before, size = before.tokens(count), after.tokens(count)
        if after.state != before.state or size < size_before:
            access.store.gate.submit(tx, [after.state.write(access.session)])
    evicted = after.state.evicted - before.state.evicted
    return Compaction(size_before, size, evicted, len(after.state.cut))


def _shrunk(
    window: Window, budget: int, aim: int, count: TokenCounter, readings: Mapping[int, Reading]
) -> Window:
    """The window after as few of the five stages as bring it down to `aim` tokens."""
    if window.tokens(count) <= aim:
        return window
    window = replace(window, copies=())
    exchanges = arrange(window.turns)
    pinned = {turn.seq for turn in window.turns if turn.data.get("pinned")}
    asked = [turn.seq for turn in window.turns if turn.data["role"] == "user" and is_speech(turn)]
    groups = _inseparable(exchanges)
    # The host has yet to run an open call, and needs its arguments whole.
    unanswered = {e.seq for e in exchanges if e.unanswered()}
    running = {e.seq for e in exchanges if e.is_running()}
    newest = {*(turn.seq for turn in window.turns[-1:]), *(e.seq for e in exchanges[-1:]), *running}
    current = set(chain(asked[-1:], *(seqs for seqs in groups if not newest.isdisjoint(seqs))))
    movable = [seqs for seqs in groups if (pinned | current).isdisjoint(seqs)]
    all_movable = set(chain(*movable))

    cuts = list(_tool_cuts(window, all_movable))
    needed = bisect_left(
        range(len(cuts)), True, key=lambda n: _cut(window, dict(cuts[:n])).tokens(count) <= aim
    )
    window = _cut(window, dict(cuts[:needed]))
    if window.tokens(count) <= aim:
        return window

    found = extracts.found_in(window.turns, readings)
    found += [] if window.state.evicted else extracts.opening(window.turns)
    bare = _evict(window, all_movable, [], 0, count)
    spare = budget - replace(bare, state=replace(bare.state, evicted=0)).tokens(count)
    allowance = max(int(budget * SUMMARY_SHARE), min(SMALL_SUMMARY, spare))

    def without(n: int) -> Window:
        return _evict(window, set(chain(*movable[:n])), found, allowance, count)

    needed = bisect_left(range(len(movable)), True, key=lambda n: without(n).tokens(count) <= aim)
    smallest = without(needed)
    if smallest.tokens(count) <= budget:
        return smallest
    smallest = _cut_to_fit(smallest, current - pinned - unanswered, budget, count)
    excess = smallest.tokens(count) - budget
    if excess <= 0:
        return smallest
    summary = replace(smallest, turns=[]).tokens(count)
    with_less_summary = _evict(smallest, set(), [], summary - excess, count)
    # If pinned turns alone break the budget, losing the summary as well would gain nothing.
    return with_less_summary if with_less_summary.tokens(count) <= budget else smallest


def _inseparable(exchanges: list[Exchange]) -> list[list[int]]:
    """The turns that must leave together: a reply, and later ones that finish its hosted calls."""
    groups: list[list[int]] = []
    began: dict[str, list[int]] = {}
    for reply in replies(exchanges):
        pieces = [p for e in reply for p in (e.turn.item or {}, *(e.turn.parts or ()))]
        links = (str(p.get("tool_use_id") or p.get("approval_request_id")) for p in pieces)
        group = next((began[id] for id in links if id in began), None)
        if group is None:
            groups.append(group := [])
        group += [seq for exchange in reply for seq in exchange.seqs]
        began |= {str(piece["id"]): group for piece in pieces if piece.get("id")}
    return groups


def _tool_cuts(window: Window, movable: set[int]) -> Iterator[tuple[int, int]]:
    """The cuts to tool results and long calls, in the order in which to make them."""
    results = [turn for turn in window.turns if turn.data["role"] == "tool"]
    last_said = {turn.data["text"]: turn.seq for turn in results}
    bulky = [
        turn
        for turn in results
        if turn.seq in movable - window.state.cut.keys()
        and (len(turn.data["text"]) > 2 * _OPENING or turn.data.get("parts"))
    ]
    yield from ((turn.seq, 0) for turn in bulky if last_said[turn.data["text"]] != turn.seq)
    yield from ((turn.seq, _OPENING) for turn in bulky if last_said[turn.data["text"]] == turn.seq)
    for turn in window.turns:
        short = len(turn.data["text"]) <= 4 * _OPENING  # its words may hold a decision
        if turn.seq in movable - window.state.cut.keys() and short and _length(turn) > 8 * _OPENING:
            yield turn.seq, 4 * _OPENING


def _length(turn: Record) -> int:
    """The characters of its text or, if they are more, of a call's arguments."""
    arguments = [call["arguments"] for call in turn.data.get("calls", ())]
    return max(map(len, [turn.data["text"], *arguments]))


def _cut(window: Window, cuts: dict[int, int]) -> Window:
    return replace(window, state=replace(window.state, cut={**window.state.cut, **cuts}))


def _evict(
    window: Window, gone: set[int], found: list[Extract], allowance: int, count: TokenCounter
) -> Window:
    """The window without the turns in `gone`, and with a summary of at most `allowance` tokens."""
    staying = [turn for turn in window.turns if turn.seq not in gone]
    quoted: dict[int, Record] = {**window.quoted, **{turn.seq: turn for turn in window.turns}}
    through = max([window.state.through, *gone])
    state = WindowState(
        through,
        tuple(turn.seq for turn in staying if turn.seq <= through),
        {seq: size for seq, size in window.state.cut.items() if seq not in gone},
        evicted=window.state.evicted + len(gone),
    )

    def summarised(chosen: list[Extract], turns: list[Record]) -> Window:
        return Window(replace(state, extracts=tuple(sorted(chosen))), turns, quoted)

    candidates = [*window.state.extracts, *(extract for extract in found if extract.seq in gone)]
    chosen = extracts.choose(
        candidates, quoted, lambda some: summarised(some, []).tokens(count) <= allowance
    )
    return summarised(chosen, staying)


def _cut_to_fit(window: Window, seqs: set[int], budget: int, count: TokenCounter) -> Window:
    """The window with the turns at `seqs` cut to the greatest length that fits `budget`.

    A turn keeps at least a character for each token of the budget, about a quarter of the window.
    """
    lengths = {turn.seq: _length(turn) for turn in window.turns if turn.seq in seqs}

    def at_most(size: int) -> Window:
        return _cut(window, {seq: size for seq, n in lengths.items() if n > size + _OPENING})

    sizes = range(max(lengths.values(), default=0))
    too_long = bisect_left(sizes, True, key=lambda size: at_most(size).tokens(count) > budget)
    return at_most(max(too_long - 1, budget // max(len(lengths), 1)))
