"""The sections of working memory: the core blocks, and the last session's note."""

from evoca.context.model import Candidate, Item, Request, Section
from evoca.kinds.blocks import all_blocks
from evoca.kinds.notes import latest_notes


def core_blocks(request: Request) -> Section:
    """Every block, whatever the query."""
    items = [
        Item(block.id, "block", f"{block.name}: {block.text}", block.at, block.source, block.trust)
        for block in all_blocks(request.snapshot)
    ]
    return Section("Core memory", [Candidate(item) for item in items])


def last_note(request: Request) -> Section:
    """Where the last session left off. A session is not shown its own note: it has its window."""
    notes = latest_notes(request.snapshot, besides=request.session)
    candidates = [Candidate(Item.of(note, "note", note.data["text"])) for note in notes]
    return Section("Last session", candidates, share=0.25)
