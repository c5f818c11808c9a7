"""What a workflow is given: the calls that make its progress durable."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Generic, NoReturn, TypeVar, overload

from evoca.base.errors import InvalidInput
from evoca.base.limits import brief, check_content, check_count
from evoca.base.trust import Source, check_source
from evoca.runs import values
from evoca.runs.journal import ACTED, WAITED, WOKE
from evoca.runs.replay import Operation, Replay, Step
from evoca.runs.values import Duration, adapter_for, check_label, check_seconds, validated

S = TypeVar("S")
T = TypeVar("T")

TIMEOUT = "timeout"


@dataclass(frozen=True, slots=True)
class Action:
    """How a wait ended. If its time ran out, `name` is `"timeout"`."""

    name: str
    data: Any = None
    """An instance of the action's type, if it has one."""

    by: str | None = None


class Run(Generic[S]):
    """One run of a workflow. After a crash or a wait, the workflow is called again from its top.

    It must then make the same calls in the same order, so anything that can differ (a model, the
    time, a read of memory) belongs inside a step.
    """

    def __init__(self, replay: Replay, id: str, input: object, scope: S) -> None:
        self.id = id
        self.scope = scope
        """Writes made through it inside a step commit with the step's result, exactly once."""

        self._input = input
        self._replay = replay
        self._recorder = replay.recorder
        self._effects: Counter[str] = Counter()

    @overload
    def step(
        self,
        name: str,
        function: Callable[..., Awaitable[T]],
        /,
        *args: Any,
        source: Source | None = None,
        retries: int = 0,
        backoff: Duration = 1.0,
        **kwargs: Any,
    ) -> T: ...

    @overload
    def step(
        self,
        name: str,
        function: Callable[..., T],
        /,
        *args: Any,
        source: Source | None = None,
        retries: int = 0,
        backoff: Duration = 1.0,
        **kwargs: Any,
    ) -> T: ...

    def step(
        self,
        name: str,
        function: Callable[..., Any],
        /,
        *args: Any,
        source: Source | None = None,
        retries: int = 0,
        backoff: Duration = 1.0,
        **kwargs: Any,
    ) -> Any:
        """Call `function`, plain or async, and journal its result. A replay does not call it.

        `source` is the result's origin; an untrusted one taints the run. If it raises, it is tried
        `retries` more times, after `backoff` seconds and then twice as long each time. Raises
        `StepFailed` when no try is left.
        """
        step = self._begin_step("step", name, function, source, retries, backoff)
        return step.outcome(lambda: function(*args, **kwargs))

    def effect(
        self,
        name: str,
        function: Callable[..., Awaitable[T]] | Callable[..., T],
        /,
        *args: Any,
        idempotency_key: str | None = None,
        source: Source | None = None,
        retries: int = 0,
        backoff: Duration = 1.0,
        **kwargs: Any,
    ) -> T:
        """A step that acts on the outside world: at least once, always with the same key.

        `function` is given `idempotency_key=`. By default it is unique to this run and this call;
        a template such as `"pay-{input.id}"` may use `input`, `run`, `scope` and `step`.
        """
        key = self._idempotency_key(check_label(name, "a step's name"), idempotency_key)
        step = self._begin_step("effect", name, function, source, retries, backoff, key=key)
        self._effects[name] += 1
        result: T = step.outcome(lambda: function(*args, idempotency_key=key, **kwargs))
        return result

    def sleep(self, name: str, seconds: Duration) -> None:
        """Go on after this long by the store's clock. No thread or process need last that long."""
        check_label(name, "a sleep's name")
        seconds = check_seconds(seconds, "a sleep")
        heading, past = self._replay.enter("sleep", name)
        if past is None:
            self._suspend({**heading, "until": self._replay.time_after(seconds)})
        if past.latest.type == WAITED:  # a run is leased only when it is due
            self._recorder.append(WOKE, {"step": name})

    def wait(
        self,
        name: str,
        actions: Mapping[str, Any] | Iterable[str],
        *,
        timeout: Duration | None = None,
        details: object = None,
    ) -> Action:
        """Go on when someone takes one of `actions`, each a name with its data's type or `None`.

        `details` is shown to whoever decides. After `timeout`, the action is named `"timeout"`.
        """
        seconds = None if timeout is None else check_seconds(timeout, "timeout")
        check_label(name, "a wait's name")
        adapters = _adapters(actions)
        shown = values.as_json(details, "details")
        heading, past = self._replay.enter("wait", name)
        if past is None:
            entry = {**heading, "actions": _schemas(adapters)}
            entry |= {} if shown is None else {"details": shown}
            entry |= {} if seconds is None else {"until": self._replay.time_after(seconds)}
            self._suspend(entry)
        if past.latest.type == ACTED:
            return self._action_taken(past, adapters)
        if past.latest.type == WAITED:
            self._recorder.append(WOKE, {"step": name})
        return Action(TIMEOUT)

    def __repr__(self) -> str:
        return f"Run({self.id!r}, scope={self._recorder.lease.scope!r})"

    def _suspend(self, entry: Mapping[str, Any]) -> NoReturn:
        """Journal a sleep or a wait, and unwind the workflow until it is over."""
        self._recorder.append(WAITED, entry)
        self._recorder.halt()

    def _action_taken(self, wait: Operation, adapters: Mapping[str, Any]) -> Action:
        action, data, by = (wait.latest.data[field] for field in ("action", "data", "by"))
        if action not in adapters:
            self._replay.mismatch(wait, f"the code no longer offers {action!r}, which {by} chose")
        if adapters[action] is None:
            return Action(action, None, by)
        try:
            return Action(action, validated(adapters[action], data, f"the data for {action!r}"), by)
        except InvalidInput as error:
            if self._recorder.replaying:
                self._replay.mismatch(wait, str(error))
            # It passed the JSON Schema, but not the type's own validators: wait again, saying why.
            self._suspend({**wait.first.data, "actions": _schemas(adapters), "refused": str(error)})

    def _begin_step(
        self,
        kind: str,
        name: str,
        function: Callable[..., Any],
        source: Source | None,
        retries: int,
        backoff: Duration,
        **notes: str,
    ) -> Step:
        check_label(name, "a step's name")
        if not callable(function):
            raise InvalidInput(f"the {kind} {name!r} needs a function, not {brief(function)}")
        check_source(source)
        check_count(retries, "retries", least=0)
        seconds = check_seconds(backoff, "backoff")
        heading, past = self._replay.enter(kind, name)
        return Step(self._replay, heading | notes, past, function, source, retries, seconds)

    def _idempotency_key(self, name: str, template: str | None) -> str:
        lease = self._recorder.lease
        if template is None:
            unique = ascii((*lease.address, name, self._effects[name]))
            return sha256(unique.encode()).hexdigest()[:32]
        check_content(template, "idempotency_key")
        given = _DottedDict(self._input) if isinstance(self._input, dict) else self._input
        try:
            return template.format(input=given, run=self.id, scope=lease.scope, step=name)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise InvalidInput(
                f"the idempotency_key {brief(template)} cannot be filled in ({error!r}); it may "
                "use {input}, {run}, {scope} and {step}"
            ) from None


class _DottedDict(dict[str, object]):
    """Lets a template say `{input.id}` of a plain dict, as it does of a model."""

    def __getattr__(self, name: str) -> object:
        value = self[name]
        return _DottedDict(value) if isinstance(value, dict) else value


def _adapters(actions: object) -> dict[str, Any]:
    """The validator of each action's data, or `None` if it takes none. Raises `InvalidInput`."""
    if isinstance(actions, str) or not isinstance(actions, Iterable) or not actions:
        raise InvalidInput(f"actions must map names to types or None, not {brief(actions)}")
    types = actions if isinstance(actions, Mapping) else dict.fromkeys(actions)
    if TIMEOUT in types:
        raise InvalidInput(f"no action may be named {TIMEOUT!r}: a wait that times out gives that")
    adapters = dict.fromkeys(check_label(name, "an action's name") for name in types)
    for name, type in types.items():
        if type is not None:
            adapters[name] = adapter_for(type, f"the type of the action {name!r}")
    return adapters


def _schemas(adapters: Mapping[str, Any]) -> dict[str, Any]:
    from evoca.runs.schemas import schema_of

    return {name: adapter and schema_of(adapter) for name, adapter in adapters.items()}
