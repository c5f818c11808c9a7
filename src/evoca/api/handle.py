"""What a scope and a session both offer. They differ in who a call counts as."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evoca.api import everyday
from evoca.api.everyday import MemoryRecord
from evoca.base.clock import Time
from evoca.base.limits import check_metadata
from evoca.base.trust import Source, Trust
from evoca.core.gate.access import Access
from evoca.core.gate.records import Receipt
from evoca.core.metadata import Where
from evoca.exchange.entries import EntryStore
from evoca.exchange.files.browsing import Files
from evoca.kinds.blocks import Blocks
from evoca.kinds.episodes import episode_write
from evoca.kinds.facts.facts import Facts
from evoca.kinds.intents.intents import Intents
from evoca.kinds.profile import Profile
from evoca.kinds.reflections import Reflection, lessons_for, reflection_write
from evoca.kinds.skills.skills import Skills
from evoca.retrieval.context.builder import Context, build_context
from evoca.retrieval.graph.graph import Graph
from evoca.retrieval.recall.search import Hit, recall
from evoca.retrieval.recall.vectors import Vectors
from evoca.runs.projections import projection_section
from evoca.sessions.window import shown_whole


class Handle:
    """Reads and writes on one scope's memory."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self.blocks = Blocks(access)
        self.profile = Profile(access)
        self.skills = Skills(access)
        self.intents = Intents(access)
        self.facts = Facts(access)
        self.graph = Graph(access)
        self.vectors = Vectors(access)
        self.files = Files(access)

    def remember(
        self,
        text: str,
        *,
        source: Source | None = None,
        at: Time | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Store `text` as an episode, said now or `at`. The same `key` again is a duplicate.

        Raises `InvalidInput` for blank or oversized text, and `PolicyError` if the gate refuses.
        """
        return self._access.submit(episode_write(text, source, at, key, metadata))

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        min_trust: Trust | str = "agent",
        kinds: Iterable[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> builtins.list[Hit]:
        """The records that best match `query`, which is plain text, best first.

        `since` (inclusive) and `until` (exclusive) filter by when a thing was said, and `where` by
        metadata, as in `list`. Reading untrusted records through a session taints it.
        """
        since, until = self._access.time(since), self._access.time(until)
        return recall(
            self._access, query, limit, min_trust, kinds, since, until, where=Where.of(where)
        )

    def list(
        self,
        *,
        kinds: Iterable[str] | None = None,
        where: Mapping[str, Any] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> builtins.list[MemoryRecord]:
        """The memories in effect, newest first. For the next page, give the last id as `before`.

        `where` keeps those whose metadata has these values, or any of a list of them.

        Types must agree, and a field that holds a list or a mapping matches nothing. A page may
        repeat some records if `before` was backdated and has since been forgotten.
        """
        return everyday.list_records(self._access, kinds, where, since, until, limit, before)

    def get(self, id: str) -> MemoryRecord:
        """One memory, whether or not it is still in effect. Raises `NotFound`."""
        return everyday.get_record(self._access, id)

    def update(
        self,
        id: str,
        text: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        source: Source | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Write a memory's next version, whose id the receipt gives. It gains no trust.

        `metadata` is added to what it has. What was drawn from the old text stops holding. Raises
        `NotFound`, `Conflict` if `id` is not in effect, and `InvalidInput` if it takes no edit.

        `id` may be the short one that a context shows. The next dream reads the new text. By kind:

        - A turn leaves its session's window and becomes a remembered text. A tool's or a system
          turn is refused, and so is a closing note, for which there is `Session.close`.
        - A fact takes its own sentence with another value, as a correction.
        - An intent takes its action, until it has fired or been snoozed.
        - A skill takes its body, and is held unless `source` is an operator.
        """
        return everyday.update_record(self._access, id, text, metadata, source, key)

    def history(self, id: str) -> builtins.list[MemoryRecord]:
        """Every version of a memory, oldest first, from the id of any. Raises `NotFound`."""
        return everyday.record_history(self._access, id)

    def reflect(
        self,
        task: str,
        lesson: str,
        *,
        source: Source | None = None,
        key: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Keep a lesson for the next attempt at a task like this. It counts as the agent's."""
        write = reflection_write(task, lesson, source=source, key=key)
        return self._access.submit(replace(write, metadata=check_metadata(metadata)))

    def reflections(self, task: str, limit: int = 3) -> builtins.list[Reflection]:
        """The latest lessons from tasks like this one, newest first."""
        return lessons_for(self._access, task, limit)

    def context(
        self,
        query: str | None = None,
        *,
        budget: int = 2000,
        untrusted_share: float = 0.0,
        projections: Sequence[str] = (),
        where: Mapping[str, Any] | None = None,
    ) -> Context:
        """Cited text for a prompt, in at most `budget` tokens; with no query, what is most recent.

        `untrusted_share` gives that part of the budget to a fenced section of untrusted episodes. A
        session's context leaves out the turns that are still in its window. `projections` names
        views of the scope's state to include. `where` filters by metadata, as in `list`, but keeps
        a block, skill, statement or intent that has no such field.
        """
        session = self._access.session
        return build_context(
            self._access,
            query,
            budget=budget,
            untrusted_share=untrusted_share,
            state=projection_section(self._access, projections),
            where=Where.of(where),
            notice=self._context_notice(),
            window=partial(shown_whole, session=session) if session else None,
        )

    def entry_store(self) -> EntryStore:
        """Internal: the values that a framework's own storage keeps in this scope."""
        return EntryStore(self._access)

    def _context_notice(self) -> str:
        """A warning for the top of the context, or nothing."""
        return ""
