"""Record one event in the session that has the agent's own id, and answer it."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoca.api.scope import Scope
from evoca.base.credentials import redact
from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput
from evoca.base.text import one_line
from evoca.base.trust import Source
from evoca.integrations.hooks.briefing import HookBriefing
from evoca.integrations.hooks.events import UNSEEN, HookEvent
from evoca.integrations.hooks.excerpts import arguments_text, excerpt, is_only_text, result_text
from evoca.integrations.hooks.offers import answers_in, offer
from evoca.sessions.offers import Verdict
from evoca.sessions.transcript import SeenTurn, hash_of, hook_key

MAX_LENGTH = 10_000
"""The longest text of a hook's that each program passes on whole, by its own measure."""

_OFFER_LENGTH = MAX_LENGTH - 1_000
"""A warning may share the message."""

_RESULT_LENGTH = 2_000
_SPEECH_LENGTH = 40_000
_UNREPORTED = "[…]"


@dataclass(frozen=True, slots=True)
class HookOutput:
    """What a hook prints."""

    context: str = ""
    """For the model."""

    warning: str = ""
    """For the person."""

    ask: bool = False
    """The call is to go ahead only if the person allows it."""

    stop: bool = False
    """The prompt was for Evoca alone, and is not to reach the model."""

    def output(self, event: HookEvent) -> dict[str, Any]:
        """In the program's form; empty if there is nothing to say."""
        warning = f"Evoca: {self.warning}"
        if self.stop:
            return {"decision": "block", "reason": warning}
        output: dict[str, Any] = {"systemMessage": warning} if self.warning else {}
        if self.context:
            specific = {"hookEventName": event.names[event.name], "additionalContext": self.context}
            output["hookSpecificOutput"] = specific
        return output | event.guard(warning) if self.ask else output


class Missed:
    """What a session read while the store was out of reach, so that no taint is lost.

    Each missed event leaves one small file, which holds a tool's name and none of its text.
    """

    def __init__(self, folder: Path, session: str) -> None:
        self._folder = folder
        self._prefix = hashlib.sha256(ascii(session).encode()).hexdigest()[:24]

    def add(self, origin: Source) -> None:
        """Note that text from `origin` reached the session and was not recorded."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        note = self._folder / f"{self._prefix}-{secrets.token_hex(6)}"
        note.write_text(str(origin), "utf-8", "replace")

    @contextmanager
    def taken(self) -> Iterator[list[Source]]:
        """The origins noted so far. They are dropped only if the block succeeds."""
        notes = list(self._folder.glob(f"{self._prefix}-*"))
        yield [_noted_origin(note) for note in notes]
        for note in notes:
            note.unlink(missing_ok=True)


class Hook:
    """Handles one event. Handling the same event again records nothing more."""

    def __init__(self, scope: Scope, event: HookEvent, budget: int) -> None:
        self._event = event
        self._session = scope.session(event.session)
        self._transcript = self._session.transcript()
        self._briefing = HookBriefing(self._session, budget, MAX_LENGTH, event.length)
        self._warning, self._review, self._stop = "", "", False
        # An import may have read the transcript in the middle of this exchange.
        self._imported = self._transcript.imported(event.program, event.prompt_id)

    def answer(self, missed: Missed) -> HookOutput:
        """Record the event. Raises an `EvocaError` if the store or its policy does not take it."""
        event, was_tainted = self._event, self._session.tainted
        with missed.taken() as origins:
            unrecorded = [origin for origin in origins if not self._transcript.trusts(origin)]
            if unrecorded:
                self._transcript.taint()
        unrecorded += self._add_unreported()
        context = self._handle()
        if not was_tainted and self._session.tainted and not self._warning:
            cause = next(iter(unrecorded), event.origin or UNSEEN)
            read = "text that Evoca did not see" if cause == UNSEEN else one_line(cause.name)
            self._warning = (
                f"this session has read untrusted text ({read}), so what {event.speaker} writes "
                "from now on is withheld from memory until it is reviewed. Your own words are "
                "kept, and you will be offered its findings when a later prompt needs them."
            )
        message = "\n\n".join(filter(None, (self._warning, self._review)))
        return HookOutput(context, message, stop=self._stop)

    def _handle(self) -> str:
        match self._event.name:
            case "SessionStart":
                return self._on_start()
            case "UserPromptSubmit":
                return self._on_prompt()
            case "PostToolUse" | "PostToolUseFailure":
                return self._on_result()
            case "PreToolUse":
                self._add_call()  # by which `evoca mcp` finds this session
            case "Stop":
                self._add_replies()
                self._transcript.take_statements()  # a closed terminal sends no `SessionEnd`
            case "PreCompact" | "SessionEnd":
                self._add_replies()
                self._session.close()
                if self._event.name == "PreCompact" and not self._event.compaction_is_reported:
                    self._briefing.clear()
        return ""

    def _on_start(self) -> str:
        start = self._event.start
        # A fork has a new id, and the event does not say whose history it begins with.
        if start == "fork" or (start in ("resume", "compact") and not self._transcript.size()):
            self._transcript.taint()
        if start == "compact":
            return self._briefing.after_compaction()
        if start == "clear":
            self._briefing.clear()
        return self._briefing.at_start() if self._event.takes_context else ""

    def _on_prompt(self) -> str:
        prompt, typed = self._event.prompt, None
        answers: Mapping[str, Verdict] = {}
        if self._transcript.is_own_result(prompt):  # the model scheduled it
            self._session.add(prompt, role="tool", key=self._text_key("tool", prompt))
            return self._briefing.after_tool()
        for origin, text in self._event.prompt_parts():
            if origin is None:
                typed = text
                answers = answers_in(text) if self._event.is_by_hand else {}
                if not answers:
                    self._add_speech("user", text)
            elif text:
                key = self._text_key("tool", text)
                self._session.add(self._shortened(text), role="tool", source=origin, key=key)
        if typed is None:
            return "" if self._event.in_subagent else self._briefing.after_tool()
        if answers:
            return self._on_answers(answers)
        context, held = self._briefing.for_prompt(typed)
        if not self._event.in_subagent:
            self._review = offer(self._transcript.offers(), typed, held, _OFFER_LENGTH)
        return context

    def _on_answers(self, answers: Mapping[str, Verdict]) -> str:
        offers = self._transcript.offers()
        outcomes = [offers.answer(code, verdict, by="user") for code, verdict in answers.items()]
        kept = [outcome.kept for outcome in outcomes if outcome.kept]
        self._review, self._stop = " ".join(outcome.remark for outcome in outcomes), not kept
        return self._briefing.for_kept(kept) if kept else ""

    def _add_unreported(self) -> list[Source]:
        """Put a note in place of each result that no event brings. Gives the untrusted origins."""
        uses = Counter(self._event.unreported())
        untrusted = [origin for origin in uses if not self._transcript.trusts(origin)]
        for origin in untrusted if self._event.name == "PreToolUse" else uses:
            key = self._key("unreported", str(origin), uses[origin])
            self._session.add(_UNREPORTED, role="tool", source=origin, key=key)
        return untrusted

    def _add_call(self) -> None:
        event = self._event
        arguments = arguments_text(event.arguments)
        call = {"id": self._call_id(), "name": event.tool, "arguments": arguments}
        self._session.add("", role="assistant", tool_calls=[call], key=self._call_key("call"))

    def _on_result(self) -> str:
        event = self._event
        if event.reads_our_resource:
            return ""
        if imported := [turn for turn in self._imported if turn.answers == event.call_id]:
            source = event.result_source(self._transcript.trusts)
            self._transcript.expose([SeenTurn(imported[0], source)])
            return ""
        # With both, `PreToolUse` has recorded the call under a key that this event cannot know.
        if not (event.occasion and event.call_id):
            self._add_call()
        text = result_text(event.result)
        is_own = self._transcript.is_own_result(text)
        if is_own and not is_only_text(event.result):
            # Otherwise an image could come in under the words of our own result.
            text, is_own = f"{text}\n[and more]", False
        if event.name == "PostToolUse" and event.is_ours and not is_own:
            self._warning = (
                f"{one_line(event.tool)} did not act as this session, so its result is untrusted "
                "and its writes carry none of the session's taint. Give `evoca mcp` the hook's "
                "--db and --scope, or run it with --hold."
            )
        self._session.add(
            self._shortened(text),
            role="tool",
            source=event.result_source(self._transcript.trusts),
            tool_call_id=self._call_id(),
            key=self._call_key("result"),
        )
        # It will come back as a prompt, and must not pass for the user's.
        if event.tool in event.schedulers and isinstance(
            prompt := event.arguments.get("prompt"), str
        ):
            self._transcript.record_result(event.tool, prompt)
        return "" if event.in_subagent else self._briefing.after_tool()

    def _add_replies(self) -> None:
        event = self._event
        earlier = [text for text in event.remarks() if text not in event.reply]
        for text in (*earlier, event.reply):
            self._add_speech("assistant", text)

    def _add_speech(self, role: str, text: str) -> None:
        said = [turn.text.strip() for turn in self._imported if turn.role == role]
        if (text := text.strip()) and not (said and (text in said or redact(text, set()) in said)):
            kept = excerpt(text, _SPEECH_LENGTH)
            self._session.add(kept, role=role, key=self._text_key(role, text))

    def _call_id(self) -> str:
        event = self._event
        call = (event.tool, arguments_text(event.arguments), event.result)
        return event.call_id or hash_of(event.prompt_id + event.occasion, *call)[:32]

    def _call_key(self, kind: str) -> str:
        return self._key(kind, self._call_id() + self._event.occasion)

    def _shortened(self, text: str) -> str:
        """An excerpt, except of Evoca's own result, which the gate knows only if it is whole."""
        return text if self._transcript.is_own_result(text) else excerpt(text, _RESULT_LENGTH)

    def _text_key(self, role: str, text: str) -> str:
        """With no prompt id, the same words are a repeat until someone else has spoken."""
        if self._event.prompt_id:
            return self._key(role, self._event.prompt_id, text)
        return self._key(role, self._transcript.last_turn_not_by(role), text)

    def _key(self, *parts: object) -> str:
        return hook_key(self._event.program, self._session.id, *parts)


def failed(event: HookEvent, missed: Missed, reason: str) -> HookOutput | None:
    """Note the origin of an event that was not recorded, and give the answer if it needs one."""
    for origin in filter(None, {event.origin, *event.unreported()}):
        missed.add(origin)
    if event.name == "PreToolUse" and event.is_ours:
        warning = f"cannot tell whether this session has read untrusted text: {reason}"
        return HookOutput(warning=warning, ask=True)
    return None


def _noted_origin(note: Path) -> Source:
    try:
        origin = Source.parse(read_text(note))
    except (OSError, InvalidInput):
        return UNSEEN
    return origin if origin.kind == "tool" else UNSEEN
