"""Build a context: read its sections from one snapshot, in order of priority, and pack them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace

from evoca.base.errors import InvalidInput
from evoca.base.limits import MAX_QUERY, brief, check_count, check_text
from evoca.base.text import one_line, quoted
from evoca.base.trust import Trust
from evoca.core import index
from evoca.core.gate.access import Access
from evoca.core.gate.review import Held
from evoca.core.gate.sharing import shared_with
from evoca.core.ledger.transaction import Snapshot
from evoca.core.metadata import Where
from evoca.kinds.intents.intents import Intents
from evoca.kinds.intents.states import Intent
from evoca.language.prompts import is_acknowledgement
from evoca.retrieval.context import bearing, profile, sections
from evoca.retrieval.context.findings import findings_for
from evoca.retrieval.context.packing import Item, Section, cited, joined, pack_parts
from evoca.retrieval.context.superseded import with_changes
from evoca.retrieval.recall.vectors import Vectors, embed_held_findings


@dataclass(frozen=True, slots=True)
class Context:
    """Text for a prompt, with an account of what is in it and what is not."""

    text: str
    tokens: int
    items: list[Item]
    intents: list[Intent]
    """The intents that are due."""

    omitted: int
    """Relevant records that did not fit the budget."""

    withheld: int
    """Relevant records kept out because they are untrusted or wait for review."""

    trust: Trust
    """The lowest trust among the items."""

    standing: str = ""
    """The first part of `text`. It is the same for every prompt, so a provider can cache it."""

    recalled: str = ""
    """The rest of `text`, which belongs to this prompt. It is empty if nothing bears on it."""

    held: list[Held] = field(default_factory=list)
    """At most three findings that bear on the prompt and wait for review. They are for a person.

    Never show them to the model. `scope.review.approve` puts exactly that text in effect.
    """

    def __post_init__(self) -> None:
        if not self.standing and not self.recalled:  # as in a run's journal from an older release
            object.__setattr__(self, "recalled", self.text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return (
            f"Context({len(self.items)} items, tokens={self.tokens}, omitted={self.omitted}, "
            f"withheld={self.withheld}, trust={self.trust})"
        )


def build_context(
    access: Access,
    query: str | None,
    *,
    budget: int,
    untrusted_share: float,
    state: Section,
    notice: str,
    window: Callable[[Snapshot], Collection[int]] | None = None,
    due: list[Intent] | None = None,
    where: Where | None = None,
    speaker: str | None = None,
) -> Context:
    """The context for `query`, in at most `budget` tokens.

    `state` is the section on the scope's runs, and `notice` a line to put before every section.
    `window` gives the records that the model reads anyway, which are left out. No intent is fired
    if the caller gives those that are `due`. `speaker` is who asks, if the window has no turn of
    theirs. Raises `InvalidInput` for a bad argument.
    """
    if query is not None:
        query = check_text(query, "the query", limit=MAX_QUERY).strip() or None
    check_count(budget, "budget")
    if not isinstance(untrusted_share, int | float) or not 0 <= untrusted_share <= 1:
        raise InvalidInput(f"untrusted_share must be from 0 to 1, not {brief(untrusted_share)}")

    is_idle = query is not None and is_acknowledgement(query)
    if query and not is_idle:
        Vectors(access).catch_up(min_trust=Trust.UNTRUSTED if untrusted_share else Trust.AGENT)
        embed_held_findings(access)
    due = Intents(access).due() if due is None else due
    with access.read() as snapshot:
        in_window = window(snapshot) if window else ()
        if query and not is_idle:
            query = bearing.query_for(snapshot, query, in_window)
        request = sections.Request(
            access.store,
            snapshot,
            query,
            budget,
            access.session,
            in_window,
            where,
            is_idle,
            speaker,
        )
        others = request.others([intent.id for intent in due])
        due = [intent for intent in due if intent.id not in others]
        findings = findings_for(request)
        by_priority = [
            sections.due_intents(request, due),
            sections.core_blocks(request),
            profile.rules(request),
            profile.core(request),
            replace(state, unprompted=True),
            profile.bearing_on_the_prompt(request),
            sections.last_note(request),
            findings.shown,
            sections.lessons(request),
            sections.skills(request),
            sections.facts(request),
            *_from_shared_scopes(request),
            findings.unverified,
            *([sections.untrusted_episodes(request, untrusted_share)] if untrusted_share else []),
            findings.without_quoted(sections.trusted_episodes(request)),  # in the room that is left
        ]
        if is_idle:
            by_priority = [each for each in by_priority if each.standing or each.unprompted]
        by_priority = cited(snapshot, with_changes(request, by_priority))
        if where:
            by_priority = [sections.without_others(request, section) for section in by_priority]
        hidden = [index.HELD]
        if not untrusted_share:
            hidden.append(index.partition("episode", Trust.UNTRUSTED))
        withheld = index.count(
            snapshot, index.Filter(hidden, exclude=in_window, where=where), query
        )

    count = access.store.count_tokens
    standing, recalled = pack_parts(by_priority, budget, count, notice)
    lines = sorted([*standing.lines, *recalled.lines], key=lambda line: line.item.kind != "intent")
    items = [line.item for line in lines]
    also_shown = [replace(line.item, id=id) for line in lines for id in line.rests_on]
    access.record_exposure([*items, *also_shown])
    text = joined(standing, recalled)
    return Context(
        text,
        tokens=count(text) if standing.text else recalled.tokens,
        items=items,
        intents=due,
        omitted=standing.omitted + recalled.omitted,
        withheld=withheld,
        trust=min((item.trust for item in items), default=Trust.OPERATOR),
        standing=standing.text,
        recalled=recalled.text,
        held=findings.held if access.has_reviewer else [],
    )


def _from_shared_scopes(request: sections.Request) -> Iterator[Section]:
    """Each shared scope's blocks and rules and, given a query, whatever bears on it."""
    builders = [sections.core_blocks, profile.rules]
    if request.query:
        builders += [profile.bearing_on_the_prompt, sections.skills, sections.facts]
        builders += [lambda request: findings_for(request).shown, sections.trusted_episodes]
    for name, snapshot in shared_with(request.snapshot).items():
        theirs = replace(request, snapshot=snapshot, session=None, in_window=(), speaker=None)
        for section in (build(theirs) for build in builders):
            title = f"{section.title} (shared from {quoted(one_line(name, 40))})"
            yield replace(section, title=title, share=0.15)
