"""The workflows and projections that this process has the code for."""

import inspect
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeVar

from evoca.base.credentials import Reach, redact
from evoca.base.errors import Conflict, InvalidInput, NotFound
from evoca.base.limits import brief
from evoca.core.gate.access import Access
from evoca.runs import values
from evoca.runs.values import adapter_for, check_label, validated

F = TypeVar("F", bound=Callable[..., Any])

RUNS_PROJECTION = "runs"


@dataclass(frozen=True, slots=True)
class Workflow:
    """A registered function, which takes a run and may take its input."""

    name: str
    function: Callable[..., object]
    adapter: Any
    """Pydantic's validator for the input, if the workflow has one."""

    takes_input: bool

    def start_data(self, input: object) -> dict[str, Any]:
        """The data of a record that starts this workflow. Raises `InvalidInput`."""
        what = f"the input of {brief(self.name)}"
        if input is not None and not self.takes_input:
            raise InvalidInput(f"the workflow {brief(self.name)} takes no input")
        if self.adapter is None:
            plain, shape = values.encode(input, what, {})
            return {"workflow": self.name, "input": plain} | ({"shape": shape} if shape else {})
        value = validated(self.adapter, values.as_json(input, what), what)
        # Defaults are stored, so that a replay has the same ones. They may be random, so a second
        # start is compared with a digest of what the caller gave.
        whole, given = (
            self.adapter.dump_python(
                value, mode="json", by_alias=True, round_trip=True, exclude_unset=unset
            )
            for unset in (False, True)
        )
        validated(self.adapter, whole, f"{what}, as it would be stored,")
        given = redact(given, set(), Reach.FORMATS)
        digest = sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()
        return {"workflow": self.name, "input": whole, "given": digest[:16]}

    def input_from(self, plain: object, shape: values.Shape) -> object:
        """The stored input, as the function takes it."""
        if self.adapter is None:
            return values.decode(plain, shape, {})
        return validated(self.adapter, plain, "the run's input")


class Registry:
    """The workflows and projections that are registered with one open store."""

    open_scope: Callable[[Access], Any]
    """Makes a `Scope`, which belongs to a higher layer. The store's `Memory` supplies it."""

    def __init__(self) -> None:
        self.workflows: dict[str, Workflow] = {}
        self.projections: dict[str, Callable[[Any], object]] = {}
        self.closed = threading.Event()

    def workflow_decorator(self, name: str, input: object) -> Callable[[F], F]:
        """Registers a function as the workflow `name`, in place of any earlier one."""
        check_label(name, "a workflow's name")
        adapter = None if input is None else adapter_for(input, "input")

        def register(function: F) -> F:
            takes_input = _takes(function, 2, "workflow")
            if not takes_input and (adapter or not _takes(function, 1, "workflow")):
                raise InvalidInput(f"the workflow {brief(name)} must take a run and its input")
            self.workflows[name] = Workflow(name, function, adapter, takes_input)
            return function

        return register

    def projection_decorator(self, name: str) -> Callable[[F], F]:
        """Registers a function as the projection `name`, in place of any earlier one."""
        if check_label(name, "a projection's name") == RUNS_PROJECTION:
            raise Conflict(f"the projection {brief(name)} is built in; choose another name")

        def register(function: F) -> F:
            if not _takes(function, 1, "projection"):
                raise InvalidInput(f"the projection {brief(name)} must take one argument, a scope")
            self.projections[name] = function
            return function

        return register

    def workflow(self, name: str) -> Workflow:
        """The workflow with this name. Raises `NotFound`."""
        if check_label(name, "a workflow's name") not in self.workflows:
            raise NotFound(
                f"no workflow named {brief(name)} is registered with @memory.workflow; this "
                f"process has {', '.join(sorted(self.workflows)) or 'none'}"
            )
        return self.workflows[name]

    def close(self) -> None:
        """Tell the store's workers to stop."""
        self.closed.set()


def _takes(function: Callable[..., object], count: int, what: str) -> bool:
    if not callable(function) or inspect.iscoroutinefunction(function):
        steps = "; only steps may be async" if callable(function) else ""
        raise InvalidInput(f"a {what} must be a plain function, not {brief(function)}{steps}")
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True
