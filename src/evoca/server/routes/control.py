"""A scope's settings, its review queue, its history, and taking things out of it."""

from dataclasses import dataclass, replace

from fastapi import Request
from pydantic import Field

from evoca import Changes, Erasure, Explanation, Held, Holding, LogEntry, Receipt, Revocation
from evoca.api.forgotten import Forgetting
from evoca.api.listings import Page
from evoca.server.bodies import Body, Origin
from evoca.server.routing import InScope, Name, Paged, Reviewer, Routes, Who

route = Routes("control")


class ScopeChange(Body):
    owner: str | None = None
    shared: bool = False
    reads: list[str] | None = None
    timezone: str | None = None


class Approval(Body):
    text: str | None = None


class RecordChoice(Body):
    ids: list[str] = Field(min_length=1)


class Previewed(Body):
    seen: list[str] | None = Field(
        default=None, description="The ids that a preview listed. Any other record is a conflict."
    )


class RecordErasure(RecordChoice, Previewed):
    pass


class SourceChoice(Body):
    source: Origin


class Trial(Body):
    dry_run: bool = False


class WordChoice(Body):
    text: str


class SourceRevocation(SourceChoice, Trial):
    pass


class SourceApproval(SourceChoice, Trial, Previewed):
    pass


class SessionApproval(Trial, Previewed):
    pass


@dataclass(frozen=True, slots=True)
class ScopeSettings:
    """`reads` lists the shared scopes that this scope reads and the token is bound to."""

    name: str
    owner: str | None
    shared: bool
    reads: list[str]
    timezone: str | None = None


@route("GET", "", "read")
def get_scope(within: InScope) -> ScopeSettings:
    """A scope's settings."""
    return ScopeSettings(within.name, within.owner, within.shared, within.reads, within.timezone)


@route("PATCH", "", "admin")
def change_scope(
    request: Request, within: InScope, caller: Who, body: ScopeChange
) -> ScopeSettings:
    """Set the owner or the time zone, share the scope for good, or say which scopes it reads."""
    settings = body.keywords()
    if body.reads is not None:
        asked = [caller.scope(name, "read").name for name in body.reads]
        # What the token cannot see, it cannot take away.
        unseen = set(request.app.state.memory.scope(within.name).reads) - set(within.reads)
        settings["reads"] = sorted({*asked, *unseen})
    request.app.state.memory.scope(within.name, **settings)
    return get_scope(within)


@route("DELETE", "", "admin")
def erase_scope(within: InScope) -> Erasure:
    """Erase the whole scope. Its name also leaves every token that named it."""
    return within.erase()


@route("GET", "/log", "read")
def get_log(within: InScope, page: Paged) -> Page[LogEntry]:
    """The ledger's events, newest first."""
    entries = within.log(limit=page.limit, before=page.offset or None)[::-1]
    return Page(entries, str(entries[-1].seq) if entries and entries[-1].seq > 1 else None)


@route("GET", "/holdings", "read")
def list_holdings(within: InScope, page: Paged, as_of: str) -> Page[Holding]:
    """All that default reads could see at a past moment."""
    with within.as_of(as_of) as past:
        return page.of(past.holdings())


@route("GET", "/changes", "read")
def list_changes(within: InScope, since: str, until: str | None = None) -> Changes:
    """What memory gained and lost between two moments; by default, up to now."""
    return within.diff(since, until)


@route("GET", "/records/{id}", "read")
def explain_record(within: InScope, id: Name) -> Explanation:
    """A record, with its lineage back to its origins."""
    return within.explain(id)


@route("DELETE", "/records/{id}", "write")
def forget_record(within: InScope, caller: Who, id: Name) -> Erasure:
    """Erase a record, with all that derives from it. None may have more trust than the token."""
    return caller.disclosed_erasure(within.forget(id))


@route("POST", "/forget", "write")
def forget_records(within: InScope, caller: Who, body: RecordErasure) -> Erasure:
    """Erase several records at once, or none if one is unknown or has more trust than the token."""
    return caller.disclosed_erasure(within.forget(*body.ids, seen=body.seen))


@route("POST", "/forget/preview", "read")
def preview_forget(within: InScope, caller: Who, body: RecordChoice) -> Erasure:
    """What erasing these records would take with it, and what else holds their words."""
    return caller.disclosed_erasure(within.forget(*body.ids, dry_run=True))


@route("POST", "/forget/matching", "read", "write")
def forget_matching(within: InScope, caller: Who, body: WordChoice) -> Erasure:
    """Erase each record that holds every word of `text`, or none if one is beyond the token."""
    return caller.disclosed_erasure(within.forget_matching(body.text))


@route("POST", "/forget/matching/preview", "read")
def preview_matching(within: InScope, caller: Who, body: WordChoice) -> Erasure:
    """The records that hold every word of `text`, with what erasing them would take too."""
    return caller.disclosed_erasure(within.forget_matching(body.text, dry_run=True))


@route("GET", "/forgotten", "read")
def list_forgotten(within: InScope, page: Paged) -> Page[Forgetting]:
    """What users asked a model to forget, and which waits to be erased, oldest first."""
    return page.of(list(within.forgotten.list()))


@route("POST", "/forgotten/{id}/preview", "read")
def preview_forgotten(within: InScope, caller: Who, id: Name) -> Erasure:
    """What erasing a forgetting would take, and what else holds its words."""
    return caller.disclosed_erasure(within.forgotten.erase(id, dry_run=True))


@route("POST", "/forgotten/{id}/erase", "write")
def erase_forgotten(
    within: InScope, caller: Who, id: Name, body: Previewed = Previewed()
) -> Erasure:
    """Erase, for good, all that a forgetting took."""
    return caller.disclosed_erasure(within.forgotten.erase(id, seen=body.seen))


@route("POST", "/forgotten/{id}/undo", "review")
def undo_forgotten(within: InScope, by: Reviewer, id: Name) -> Page[str]:
    """Bring back all that a forgetting took, and return the ids."""
    return Page(list(within.forgotten.undo(id, by=by)))


@route("POST", "/revoke", "review")
def revoke_source(within: InScope, caller: Who, by: Reviewer, body: SourceRevocation) -> Revocation:
    """Withdraw all that came from a source, and all that rests on that."""
    revoked = within.revoke(by=by, **body.keywords())
    outline = "a synced folder may still show the text"
    return replace(revoked, remains=caller.disclosed(revoked.remains, outline))


@route("GET", "/review", "review")
def list_held(within: InScope, page: Paged, source: str | None = None) -> Page[Held]:
    """The writes that wait for review, oldest first."""
    return page.of_held(within, source)


@route("POST", "/review/approve", "review")
def approve_source(within: InScope, by: Reviewer, body: SourceApproval) -> Page[Receipt]:
    """Approve every held write of one source."""
    return Page(within.review.approve_source(by=by, **body.keywords()))


@route("POST", "/review/reject", "review")
def reject_source(within: InScope, by: Reviewer, body: SourceChoice) -> Page[str]:
    """Reject every held write of one source, and return their ids."""
    return Page(within.review.reject_source(by=by, **body.keywords()))


@route("GET", "/review/{id}", "review")
def get_held(within: InScope, id: Name) -> Held:
    """One write that can be decided on."""
    return within.review.get(id)


@route("POST", "/review/{id}/approve", "review")
def approve_held(within: InScope, by: Reviewer, id: Name, body: Approval = Approval()) -> Receipt:
    """Put a write in effect, reworded as `text` if that is given."""
    return within.review.approve(id, by=by, text=body.text)


@route("POST", "/review/{id}/reject", "review")
def reject_held(within: InScope, by: Reviewer, id: Name) -> None:
    """Keep a write out for good."""
    within.review.reject(id, by=by)


@route("POST", "/review/{id}/undo", "review")
def undo_approval(within: InScope, by: Reviewer, id: Name) -> Page[str]:
    """Take back an approval, and return the ids of all that is held or withheld again."""
    return Page(within.review.undo(id, by=by))


@route("POST", "/sessions/{session}/approve", "review")
def approve_session(
    within: InScope, by: Reviewer, session: Name, body: SessionApproval = SessionApproval()
) -> Page[Receipt]:
    """Approve all that the agent wrote in a tainted session."""
    return Page(within.review.approve_session(session, by=by, **body.keywords()))
