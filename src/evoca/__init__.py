"""Durable memory for LLM agents. Start with `Memory`; the names here are the public ones."""

from evoca.context.model import Context, Item
from evoca.errors import (
    Conflict,
    EvocaError,
    InvalidInput,
    MissingExtra,
    NotFound,
    PolicyError,
    StorageError,
)
from evoca.gate.erasure import Erasure
from evoca.gate.log import LogEntry
from evoca.gate.policy import Policy
from evoca.gate.review import Held
from evoca.gate.writes import Receipt
from evoca.importers.importing import Imported
from evoca.kinds.blocks import Block
from evoca.kinds.notes import Note
from evoca.kinds.reflections import Reflection
from evoca.kinds.skills.folders import SkillExport, SkillImport
from evoca.kinds.skills.versions import Skill
from evoca.ledger.archive import Transfer
from evoca.ledger.verify import Verification
from evoca.memory import Memory
from evoca.models.embedder import Embedder
from evoca.models.language import LanguageModel, ModelError, Reply
from evoca.recall.hits import Hit
from evoca.scope import Scope
from evoca.session import Session
from evoca.text.tokens import estimate_tokens
from evoca.trust import Source, Trust
from evoca.working.compaction import Compaction

__version__ = "0.1.0"

__all__ = [
    "Block",
    "Compaction",
    "Conflict",
    "Context",
    "Embedder",
    "Erasure",
    "EvocaError",
    "Held",
    "Hit",
    "Imported",
    "InvalidInput",
    "Item",
    "LanguageModel",
    "LogEntry",
    "Memory",
    "MissingExtra",
    "ModelError",
    "NotFound",
    "Note",
    "Policy",
    "PolicyError",
    "Receipt",
    "Reflection",
    "Reply",
    "Scope",
    "Session",
    "Skill",
    "SkillExport",
    "SkillImport",
    "Source",
    "StorageError",
    "Transfer",
    "Trust",
    "Verification",
    "estimate_tokens",
]
