"""A dream in Markdown. Stored text in it stays text: it can hold no link, image or heading."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evoca.dreaming.proposals import Proposal, Sort
from evoca.text.counting import plural
from evoca.text.quoting import markdown

if TYPE_CHECKING:
    from evoca.dreaming.dream import Dream

MOST_LISTED = 200
"""Of each kind. `proposals` has them all."""

_HEADINGS: dict[Sort, str] = {
    "fact": "Facts",
    "merge": "Duplicates to merge",
    "intent": "Commitments",
    "skill": "Skills, to approve",
    "conflict": "Conflicts to settle",
    "stale": "Still true?",
}
_QUOTES = 2


def markdown_report(dream: "Dream", scope: str) -> str:
    """The whole report."""
    sections = {
        "Problems": [f"- {markdown(text, 400)}" for text in dict.fromkeys(dream.problems)],
        "The week": list(_week(dream)),
        **{heading: list(_listed(dream, kind)) for kind, heading in _HEADINGS.items()},
        "Names that recur": list(_names(dream)),
    }
    blocks = [f"# Dream of {markdown(scope)}, {dream.at.date()}", _summary(dream)]
    blocks += ["\n".join([f"## {title}\n", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks) + "\n"


def _summary(dream: "Dream") -> str:
    statuses = {proposal.status for proposal in dream.proposals}
    parts = [f"Read {plural(dream.turns, 'new turn')}."] if dream.turns else []
    if dream.untrusted:
        parts.append(f"Passed over {dream.untrusted:,} as untrusted.")
    if dream.usage.calls:
        used = dream.usage
        parts.append(
            f"Model calls: {used.calls:,}, with {used.input_tokens:,} tokens in and "
            f"{used.output_tokens:,} out."
        )
    if dream.problems:
        parts.append(
            "The rules read the turns that the model failed on; it is asked again next time."
        )
    if not statuses:
        parts.append("Nothing to propose.")
    elif statuses & {"stored", "quarantined"}:
        parts.append(f"Applied{'' if dream.applied else ' in part'}, as the dream `{dream.id}`.")
    else:
        parts.append("Undone." if "undone" in statuses else "Nothing has been changed.")
    return " ".join(parts)


def _week(dream: "Dream") -> Iterator[str]:
    for label, topics in (("Topics", dream.topics), ("Rising", dream.rising)):
        if topics:
            yield f"- {label}: {', '.join(map(markdown, topics))}"


def _listed(dream: "Dream", kind: Sort) -> Iterator[str]:
    proposals = [proposal for proposal in dream.proposals if proposal.kind == kind]
    for proposal in proposals[:MOST_LISTED]:
        yield f"- **{markdown(proposal.text)}** `{proposal.id}`{_fate(proposal)}"
        for each in proposal.evidence[:_QUOTES]:
            yield f"  - {each.at.date()}: “{markdown(each.quote, 160)}” `{each.id}`"
        if len(proposal.evidence) > _QUOTES:
            yield f"  - and {len(proposal.evidence) - _QUOTES} more"
    if len(proposals) > MOST_LISTED:
        yield f"- and {len(proposals) - MOST_LISTED:,} more"


def _fate(proposal: Proposal) -> str:
    if proposal.status in ("proposed", "to confirm", "stored"):
        return ""
    status = "held for review" if proposal.status == "quarantined" else proposal.status
    return f" ({status}: {markdown(proposal.reason)})" if proposal.reason else f" ({status})"


def _names(dream: "Dream") -> Iterator[str]:
    for entity in dream.entities:
        others = ", ".join(map(markdown, entity.alongside))
        together = f", often with {others}" if others else ""
        yield f"- {markdown(entity.name)}: {len(entity.turns)} turns{together}"
