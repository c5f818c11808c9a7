"""Record one event in the session that has Claude Code's id, and answer it."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoca.api.scope import Scope
from evoca.base.decoding import read_text
from evoca.base.errors import InvalidInput
from evoca.base.text import one_line
from evoca.base.trust import MAX_SOURCE_NAME, Source
from evoca.exchange.importers.claude_code_rules import came_from
from evoca.integrations.claude_code import events
from evoca.integrations.claude_code.events import UNSEEN, HookEvent, excerpt, is_ours, origin_of
from evoca.integrations.hooks import review
from evoca.integrations.hooks.briefing import HookBriefing
from evoca.sessions.offers import Verdict
from evoca.sessions.transcript import hash_of

MAX_LENGTH = 10_000
"""The UTF-16 code units of a hook's text that Claude Code passes on whole."""

_OFFER_LENGTH = MAX_LENGTH - 1_000
"""A warning may share the message."""

_RESULT_LENGTH = 2_000
_SPEECH_LENGTH = 40_000
_SCHEDULERS = ("CronCreate", "ScheduleWakeup")


@dataclass(frozen=True, slots=True)
class HookOutput:
    """What a hook prints."""

    context: str = ""
    """For Claude."""

    warning: str = ""
    """For the person."""

    ask: bool = False
    """The call is to go ahead only if the person allows it."""

    stop: bool = False
    """The prompt was for Evoca alone, and is not to reach Claude."""

    def output(self, event: HookEvent) -> dict[str, Any]:
        """In Claude Code's form; empty if there is nothing to say."""
        warning = f"Evoca: {self.warning}"
        if self.stop:
            return {"decision": "block", "reason": warning}
        specific = {"additionalContext": self.context} if self.context else {}
        if self.ask:
            specific |= {"permissionDecision": "ask", "permissionDecisionReason": warning}
        output: dict[str, Any] = {"systemMessage": warning} if self.warning else {}
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
        return output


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
        self._briefing = HookBriefing(self._session, budget, MAX_LENGTH)
        self._warning, self._review, self._stop = "", "", False

    def answer(self, missed: Missed) -> HookOutput:
        """Record the event. Raises an `EvocaError` if the store or its policy does not take it."""
        event, was_tainted = self._event, self._session.tainted
        with missed.taken() as origins:
            unrecorded = [origin for origin in origins if not self._transcript.trusts(origin)]
            if unrecorded:
                self._transcript.taint()
        context = self._handle()
        if not was_tainted and self._session.tainted and not self._warning:
            cause = next(iter(unrecorded), origin_of(event) or UNSEEN)
            read = "text that Evoca did not see" if cause == UNSEEN else one_line(cause.name)
            self._warning = (
                f"this session has read untrusted text ({read}), so what Claude writes from now on "
                "is withheld from memory until it is reviewed. Your own words are kept, and you "
                "will be offered its findings when a later prompt needs them."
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
        return ""

    def _on_start(self) -> str:
        start = self._event.start
        # A fork has a new id, and the event does not say whose history it begins with.
        if start == "fork" or (start in ("resume", "compact") and not self._transcript.size()):
            self._transcript.taint()
        if start == "compact":
            return self._briefing.after_compaction()
        return self._briefing.after_clear() if start == "clear" else self._briefing.at_start()

    def _on_prompt(self) -> str:
        prompt, typed = self._event.prompt, None
        answers: Mapping[str, Verdict] = {}
        if self._transcript.is_own_result(prompt):  # Claude scheduled it
            self._session.add(prompt, role="tool", key=self._text_key("tool", prompt))
            return self._briefing.after_tool()
        for origin, text in events.prompt_parts(self._event):
            if origin is None:
                typed = text
                answers = review.answers_in(text) if events.is_by_hand(self._event) else {}
                if not answers:
                    self._add_speech("user", text)
            elif text:
                key = self._text_key("tool", text)
                self._session.add(self._shortened(text), role="tool", source=origin, key=key)
        if typed is None:
            return self._briefing.after_tool()
        if answers:
            return self._on_answers(answers)
        context, held = self._briefing.for_prompt(typed)
        if not self._event.in_subagent:
            self._review = review.offer(self._transcript.offers(), typed, held, _OFFER_LENGTH)
        return context

    def _on_answers(self, answers: Mapping[str, Verdict]) -> str:
        offers = self._transcript.offers()
        outcomes = [offers.answer(code, verdict, by="user") for code, verdict in answers.items()]
        kept = [outcome.kept for outcome in outcomes if outcome.kept]
        self._review, self._stop = " ".join(outcome.remark for outcome in outcomes), not kept
        return self._briefing.for_kept(kept) if kept else ""

    def _add_call(self) -> str:
        event = self._event
        arguments = events.arguments_text(event.arguments)
        id = event.call_id or hash_of(event.prompt_id, event.tool, arguments, event.result)[:32]
        call = {"id": id, "name": event.tool, "arguments": arguments}
        self._session.add("", role="assistant", tool_calls=[call], key=self._key("call", id))
        return id

    def _on_result(self) -> str:
        event = self._event
        if _reads_our_resource(event):
            return ""
        id, text = self._add_call(), events.result_text(event.result)
        is_own = self._transcript.is_own_result(text)
        if is_own and not events.is_only_text(event.result):
            # Otherwise an image could come in under the words of our own result.
            text, is_own = f"{text}\n[and more]", False
        if event.name == "PostToolUse" and is_ours(event) and not is_own:
            self._warning = (
                f"{one_line(event.tool)} did not act as this session, so its result is untrusted "
                "and its writes carry none of the session's taint. Give `evoca mcp` the hook's "
                "--db and --scope, or run it with --hold."
            )
        self._session.add(
            self._shortened(text),
            role="tool",
            source=self._result_source(),
            tool_call_id=id,
            key=self._key("result", id),
        )
        # It will come back as a prompt, and must not pass for the user's.
        if event.tool in _SCHEDULERS and isinstance(prompt := event.arguments.get("prompt"), str):
            self._transcript.record_result(event.tool, prompt)
        return "" if event.in_subagent else self._briefing.after_tool()

    def _add_replies(self) -> None:
        event = self._event
        replies = events.replies_since(event.transcript, event.prompt_id)
        earlier = [text for text in replies if text not in event.reply]
        for text in (*earlier, event.reply):
            self._add_speech("assistant", text)

    def _add_speech(self, role: str, text: str) -> None:
        if text := text.strip():
            kept = excerpt(text, _SPEECH_LENGTH)
            self._session.add(kept, role=role, key=self._text_key(role, text))

    def _result_source(self) -> Source | None:
        """A page goes under its URL, by which it can be trusted or revoked."""
        event, trusts = self._event, self._transcript.trusts
        origin, url = origin_of(event), event.arguments.get("url")
        is_page = event.tool == "WebFetch" and isinstance(url, str) and url.strip()
        if is_page and origin and not trusts(origin):
            page, text = Source.web(str(url)[:MAX_SOURCE_NAME]), events.result_text(event.result)
            is_sure = event.name == "PostToolUse" and came_from(page.name, text, event.result)
            return page if is_sure or not trusts(page) else origin
        return origin

    def _shortened(self, text: str) -> str:
        """An excerpt, except of Evoca's own result, which the gate knows only if it is whole."""
        return text if self._transcript.is_own_result(text) else excerpt(text, _RESULT_LENGTH)

    def _text_key(self, role: str, text: str) -> str:
        """With no prompt id, the same words are a repeat until someone else has spoken."""
        if self._event.prompt_id:
            return self._key(role, self._event.prompt_id, text)
        return self._key(role, self._transcript.last_turn_not_by(role), text)

    def _key(self, *parts: object) -> str:
        return f"claude-code/{hash_of(self._session.id, *parts)[:32]}"


def failed(event: HookEvent, missed: Missed, reason: str) -> HookOutput | None:
    """Note the origin of an event that was not recorded, and give the answer if it needs one."""
    if origin := origin_of(event):
        missed.add(origin)
    if event.name == "PreToolUse" and is_ours(event):
        warning = f"cannot tell whether this session has read untrusted text: {reason}"
        return HookOutput(warning=warning, ask=True)
    return None


def _reads_our_resource(event: HookEvent) -> bool:
    """Claude Code gives the server no call id with these, so there is no answer to know them by."""
    named = event.arguments.get("server") == "evoca"
    return named and event.tool in ("ReadMcpResourceTool", "ListMcpResourcesTool")


def _noted_origin(note: Path) -> Source:
    try:
        origin = Source.parse(read_text(note))
    except (OSError, InvalidInput):
        return UNSEEN
    return origin if origin.kind == "tool" else UNSEEN
