"""The sections that come from the shared scopes which a scope reads."""

from collections.abc import Iterator
from dataclasses import replace

from evoca.context.episodes import trusted_episodes
from evoca.context.facts import relevant_facts
from evoca.context.model import Request, Section
from evoca.context.skills import relevant_skills
from evoca.context.working import core_blocks
from evoca.gate.sharing import shared_with
from evoca.text.quoting import one_line, quoted

SHARE = 0.15
"""The part of the budget that each takes before the scope's own episodes have had their turn."""


def shared_sections(request: Request) -> Iterator[Section]:
    """Each shared scope's blocks and, given a query, its skills, facts and episodes."""
    builders = [core_blocks]
    builders += [relevant_skills, relevant_facts, trusted_episodes] if request.query else []
    for name, snapshot in shared_with(request.snapshot).items():
        theirs = replace(request, snapshot=snapshot, session=None, in_window=())
        for section in (build(theirs) for build in builders):
            title = f"{section.title} (shared from {quoted(one_line(name, 40))})"
            yield replace(section, title=title, share=SHARE)
