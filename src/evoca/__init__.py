"""Durable memory for LLM agents. Start with `Memory`; the names here are the public ones."""

from importlib import import_module
from typing import TYPE_CHECKING

from evoca.api.everyday import MemoryRecord
from evoca.api.forgotten import Forgetting
from evoca.api.history import Changes, Holding, Past
from evoca.api.listings import Page
from evoca.api.memory import Memory, Run
from evoca.api.scope import Scope
from evoca.api.session import IsolatedSession, Session
from evoca.api.tools.toolbox import Tools
from evoca.api.waiting import HeldInScope, RunInScope
from evoca.base.errors import (
    Conflict,
    EvocaError,
    Forbidden,
    InvalidInput,
    MissingExtra,
    NotFound,
    PolicyError,
    StorageError,
    Unauthenticated,
    Unsupported,
)
from evoca.base.text import estimate_tokens
from evoca.base.trust import Source, Trust
from evoca.core.gate.audit import Explanation, LogEntry
from evoca.core.gate.erasure import Erasure, Holder
from evoca.core.gate.policy import Policy, Rule
from evoca.core.gate.records import Receipt
from evoca.core.gate.review import Held, Revocation
from evoca.core.ledger.archive import Transfer
from evoca.core.ledger.verify import Verification
from evoca.core.models.embedder import Embedder
from evoca.core.models.language import LanguageModel, ModelError, Reply, load_model
from evoca.dreaming.dream import Dream
from evoca.dreaming.proposals import Evidence, Proposal
from evoca.exchange.documents.documents import SyncedDocuments
from evoca.exchange.files.browsing import Match
from evoca.exchange.files.syncing import Synced
from evoca.exchange.importers.result import Imported
from evoca.kinds.blocks import Block
from evoca.kinds.entries import Entry
from evoca.kinds.episodes import Note
from evoca.kinds.facts.queries import Dispute, Entity, Fact
from evoca.kinds.facts.timeline import Predicate
from evoca.kinds.facts.values import Literal
from evoca.kinds.intents.states import Intent
from evoca.kinds.profile import Statement
from evoca.kinds.reflections import Reflection
from evoca.kinds.skills.folders import SkillExport, SkillImport
from evoca.kinds.skills.versions import Skill
from evoca.language.triggers import Trigger
from evoca.retrieval.context.builder import Context
from evoca.retrieval.context.packing import Item
from evoca.retrieval.graph.graph import GraphImport, Push
from evoca.retrieval.recall.search import Hit
from evoca.retrieval.recall.vectors import VectorStatus
from evoca.runs.replay import StepFailed
from evoca.runs.run import Action
from evoca.runs.views import RunEvent, RunState, RunView, Schedule
from evoca.sessions.briefing import Prompt
from evoca.sessions.compaction import Compaction

if TYPE_CHECKING:
    from evoca.api.aio import AsyncMemory
    from evoca.client.remote import AsyncClient, Client
else:
    _LAZY = {"AsyncMemory": "api.aio", "AsyncClient": "client.remote", "Client": "client.remote"}

    def __getattr__(name: str) -> type:
        if name not in _LAZY:
            raise AttributeError(f"module 'evoca' has no attribute {name!r}")
        return getattr(import_module(f"evoca.{_LAZY[name]}"), name)


__version__ = "0.1.0"

__all__ = [
    "Action",
    "AsyncClient",
    "AsyncMemory",
    "Block",
    "Changes",
    "Client",
    "Compaction",
    "Conflict",
    "Context",
    "Dispute",
    "Dream",
    "Embedder",
    "Entity",
    "Entry",
    "Erasure",
    "Evidence",
    "EvocaError",
    "Explanation",
    "Fact",
    "Forbidden",
    "Forgetting",
    "GraphImport",
    "Held",
    "HeldInScope",
    "Hit",
    "Holder",
    "Holding",
    "Imported",
    "Intent",
    "InvalidInput",
    "IsolatedSession",
    "Item",
    "LanguageModel",
    "Literal",
    "LogEntry",
    "Match",
    "Memory",
    "MemoryRecord",
    "MissingExtra",
    "ModelError",
    "NotFound",
    "Note",
    "Page",
    "Past",
    "Policy",
    "PolicyError",
    "Predicate",
    "Prompt",
    "Proposal",
    "Push",
    "Receipt",
    "Reflection",
    "Reply",
    "Revocation",
    "Rule",
    "Run",
    "RunEvent",
    "RunInScope",
    "RunState",
    "RunView",
    "Schedule",
    "Scope",
    "Session",
    "Skill",
    "SkillExport",
    "SkillImport",
    "Source",
    "Statement",
    "StepFailed",
    "StorageError",
    "Synced",
    "SyncedDocuments",
    "Tools",
    "Transfer",
    "Trigger",
    "Trust",
    "Unauthenticated",
    "Unsupported",
    "VectorStatus",
    "Verification",
    "estimate_tokens",
    "load_model",
]
