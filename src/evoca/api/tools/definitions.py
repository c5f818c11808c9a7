"""Each tool: its description, its arguments, and what it does.

No tool has an argument for scope, source, trust or approval. Each acts as the session's agent.
"""

import json
from abc import ABC, abstractmethod
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from evoca.api.handle import Handle
from evoca.api.tools import forgetting, stating
from evoca.api.tools.results import PAGE, ToolResult, files_page, hits_page, record_page
from evoca.base.text import fenced, one_line
from evoca.base.trust import Trust
from evoca.core.gate.access import AgentAccess
from evoca.core.gate.records import Receipt
from evoca.core.gate.short_ids import full_id
from evoca.dreaming import proposals
from evoca.dreaming.findings import find_findings
from evoca.kinds.forgetting import TOOL as FORGET
from evoca.retrieval.graph.graph import facts_behind
from evoca.retrieval.graph.namespaces import PREFIXES


class Tool(BaseModel, ABC):
    """The arguments of one call. The subclass's docstring is what the model reads."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    tool: ClassVar[str]

    @abstractmethod
    def run(self, access: AgentAccess) -> ToolResult:
        """Carry the call out. Raises an `EvocaError` whose message the model can act on."""


class WritingTool(Tool):
    """A tool that changes memory."""


class OneWrite(WritingTool):
    """A tool that tells the model what the gate decided on its write."""

    @abstractmethod
    def write(self, access: AgentAccess) -> Receipt:
        """Submit the change."""

    def run(self, access: AgentAccess) -> ToolResult:
        return ToolResult(_decision(self.write(access)))


def _decision(receipt: Receipt) -> str:
    id, reason = receipt.id, f" ({receipt.reason})" if receipt.reason else ""
    if receipt.status == "quarantined":
        return f"Held for a person to review as [{id}]{reason}. Do not repeat it."
    if receipt.trust == Trust.UNTRUSTED:
        return f"Saved as [{id}], but withheld unless a reviewer approves it{reason}."
    return f"Saved as [{id}]{reason}."


class Recall(Tool):
    """Search long-term memory: earlier conversations, facts, lessons, and turns that have left
    this window. Use plain keywords."""

    tool = "recall"
    query: str
    limit: int = Field(8, ge=1, le=30)
    since: str | None = Field(None, description="Only what was said from this date, YYYY-MM-DD")
    until: str | None = Field(None, description="Only what was said before this date")

    def run(self, access: AgentAccess) -> ToolResult:
        memory = Handle(access)
        hits = memory.recall(self.query, limit=self.limit, since=self.since, until=self.until)
        return hits_page(access, self.query, hits)


class ReadRecord(Tool):
    """Read one record in full, with the turns around it. Use it on an item that was cut short."""

    tool = "read_record"
    id: str = Field(description="The letters after § or ^, or in [brackets]")
    offset: int = Field(0, ge=0, description="Where to go on from, in characters")

    def run(self, access: AgentAccess) -> ToolResult:
        return record_page(access, self.id, self.offset)


class Browse(Tool):
    """Explore memory as files: sessions/DATE.md, entities/NAME.md, blocks/, skills/, dreams/,
    intents.json. Lists a folder or reads a file; with `grep`, finds lines in it."""

    tool = "browse"
    path: str = ""
    grep: str | None = Field(None, description="A regular expression; case is ignored")
    offset: int = Field(0, ge=0, description="Where to go on from, in characters")

    def run(self, access: AgentAccess) -> ToolResult:
        return files_page(access, self.path, self.grep, self.offset)


class Remember(OneWrite):
    """Save a note to long-term memory. Make it clear without this conversation."""

    tool = "remember"
    text: str

    def write(self, access: AgentAccess) -> Receipt:
        receipt = Handle(access).remember(self.text)
        if receipt.status == "stored" and receipt.trust == Trust.UNTRUSTED:
            # Review lists its finding at once, since a session over MCP may never be closed.
            with access.read() as snapshot:
                found = find_findings(snapshot, access.session, (), displace=False)
                chosen = proposals.group_into_proposals(snapshot, found)
            proposals.apply_proposals(access, None, chosen)
        return receipt


class EditBlock(OneWrite):
    """Change a block of core memory, which you are shown on every step. Keep it short. A new name
    starts a new block."""

    tool = "edit_block"
    name: str
    new: str = Field(description="The text to put in; empty to delete `old`")
    old: str = Field("", description="The exact text to replace; with none, a line is added")

    def write(self, access: AgentAccess) -> Receipt:
        return Handle(access).blocks.edit(self.name, self.old, self.new)


class StateFact(OneWrite):
    """Record or end a lasting fact, not a passing remark. A new value of name, lives_in, works_at
    or works_as replaces the old. Also predefined: likes, dislikes, allergic_to, speaks, uses."""

    tool = "state_fact"
    subject: str = Field(description='A name; "user" for the person whose memory this is')
    predicate: str = Field(description="In snake_case")
    object: str | bool | int | float
    since: str | None = Field(None, description="When it began or ended, YYYY-MM-DD; default now")
    replaces: bool = Field(False, description="True if it takes the place of the present value")
    ended: bool = Field(False, description="True if this fact has stopped being true")

    def write(self, access: AgentAccess) -> Receipt:
        change = stating.end if self.ended else stating.replace if self.replaces else stating.add
        return change(access, self.subject, self.predicate, self.object, self.since)

    def run(self, access: AgentAccess) -> ToolResult:
        receipt = self.write(access)
        if receipt.status == "quarantined" and (self.ended or self.replaces):
            return ToolResult(f"{_decision(receipt)} Until then nothing has changed.")
        if self.ended:
            return ToolResult(f"Ended, as [{receipt.id}]. It stays in the history.")
        if self.replaces or receipt.status == "quarantined":
            return ToolResult(_decision(receipt))
        beside = stating.also_holding(access, self.subject, self.predicate, self.object)
        return ToolResult(_decision(receipt) + beside.text, beside.shown)


class QueryGraph(Tool):
    """Run a SPARQL query on the facts. Entities are e:lower_snake_case, with an rdfs:label, and
    predicates are p:. Example: SELECT ?city WHERE { e:ana p:works_at/p:located_in ?city }"""

    tool = "query_graph"
    sparql: str
    at: str | None = Field(None, description="Ask as of this date, YYYY-MM-DD; default now")

    def run(self, access: AgentAccess) -> ToolResult:
        rows = Handle(access).graph.query(self.sparql, at=self.at)
        lines = [rows] if isinstance(rows, bool) else rows
        text = "\n".join(json.dumps(line, ensure_ascii=False, default=str) for line in lines)
        if len(text) > PAGE:
            text = f"{text[:PAGE]}…\n({len(lines)} rows in all: narrow the query, or add a LIMIT.)"
        behind = facts_behind(access, self.sparql, text)
        text = fenced("tool_result", text.replace(PREFIXES["e"], "e:").replace(PREFIXES["p"], "p:"))
        return ToolResult(text if lines else "No rows.", tuple(record.id for record in behind))


class SetIntent(OneWrite):
    """Promise to do something later. When it falls due it heads your memory until completed."""

    tool = "set_intent"
    then: str = Field(description="What to do")
    when: str = Field(
        description='English or Spanish: "when Aidan replies", "when the invoice is mentioned", '
        '"tomorrow at 9", "every Monday at 8"'
    )
    timezone: str | None = Field(None, description="Such as America/Santiago; default the user's")

    def write(self, access: AgentAccess) -> Receipt:
        intents = Handle(access).intents
        return intents.add(self.then, when=self.when, timezone=self.timezone)


class CompleteIntent(OneWrite):
    """Mark a due intent as done, once you have done it."""

    tool = "complete_intent"
    id: str

    def write(self, access: AgentAccess) -> Receipt:
        with access.read() as snapshot:
            id = full_id(snapshot, self.id)
        return Handle(access).intents.done(id)


class ReadSkill(Tool):
    """Read the steps of an approved skill. With no name, list the skills."""

    tool = "read_skill"
    name: str | None = None

    def run(self, access: AgentAccess) -> ToolResult:
        skills = Handle(access).skills
        if self.name:
            skill = skills.get(self.name)
            text = f"{skill.name}: {skill.description}\n\n{skill.body}"
            return ToolResult(fenced("instructions", text), (skill.id,), verbatim=True)
        listed = skills.list()
        text = "\n".join(f"- {skill.name}: {one_line(skill.description, 160)}" for skill in listed)
        ids = tuple(skill.id for skill in listed)
        return ToolResult(
            fenced("tool_result", text or "There is no skill yet."), ids, verbatim=True
        )


class ProposeSkill(OneWrite):
    """Propose a procedure that worked and will be needed again, or a better version of one. A
    person must approve it."""

    tool = "propose_skill"
    name: str = Field(description="lower-case-with-hyphens")
    description: str = Field(description="When to use it")
    body: str = Field(description="The steps, in Markdown")

    def write(self, access: AgentAccess) -> Receipt:
        return Handle(access).skills.add(self.name, self.description, self.body)


class Reflect(OneWrite):
    """After a failure, keep the lesson. You are shown it at the next attempt at a similar task."""

    tool = "reflect"
    task: str
    lesson: str = Field(description="What to do differently")

    def write(self, access: AgentAccess) -> Receipt:
        return Handle(access).reflect(self.task, self.lesson)


class Forget(WritingTool):
    """Forget records, only when the user's latest message asks you to. What was drawn from them
    goes too, as does that message, so first do anything else that it asks."""

    tool = FORGET
    ids: list[str] = Field(min_length=1, description="The letters after §; recall gives them")

    def run(self, access: AgentAccess) -> ToolResult:
        return ToolResult(forgetting.forget(access, self.ids))


TOOLS: dict[str, type[Tool]] = {
    each.tool: each
    for each in (
        Recall, ReadRecord, Browse, Remember, EditBlock, StateFact, QueryGraph, SetIntent,
        CompleteIntent, ReadSkill, ProposeSkill, Reflect, Forget,
    )
}  # fmt: skip
