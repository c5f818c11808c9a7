"""Pages for what the agent does: intents, skills and runs."""

from collections.abc import Mapping, Sequence
from functools import partial

from starlette.responses import Response

from evoca import Conflict, InvalidInput, NotFound, RunView, Scope, Skill
from evoca.api.inspector import INTENT_ORDER, Inspector, paged
from evoca.base.limits import brief
from evoca.base.zones import to_the_minute
from evoca.kinds.skills.versions import numbered
from evoca.runs.journal import OPEN, STATUSES
from evoca.server.console import forms
from evoca.server.console.notices import Notice, quoted
from evoca.server.console.pages.undoing import reversible
from evoca.server.console.rendering import of_unified
from evoca.server.console.visit import Handler, Visit

_RUNS = 25


def intents(visit: Visit, scope: Scope, problem: str | None = None) -> Response:
    """The due ones first and, within each status, the newest."""
    status = visit.choice("status", INTENT_ORDER)
    found, counts = Inspector(scope).intents(status, visit.page, 25)
    return visit.show(
        "intents",
        400 if problem else 200,
        intents=found,
        counts=counts,
        status=status,
        problem=problem,
    )


def add_intent(visit: Visit, scope: Scope) -> Response:
    """Add a reminder, and say how its time or condition was understood."""
    then, when = visit.field("then").strip(), visit.field("when").strip()
    if not (then and when):
        return intents(visit, scope, "say what to be reminded of, and when")
    try:
        receipt = scope.intents.add(then, when=when, source=visit.source, key=visit.key)
    except InvalidInput as error:
        # The rest of the message is about the library's other arguments.
        return intents(visit, scope, str(error).partition("; or give ")[0])
    done = ""
    if receipt.status != "quarantined":
        done = f"Added {quoted(then)}. It falls due {scope.intents.get(receipt.id).when}."
    return visit.go("intents", reversible(visit, [receipt], done))


def change_intent(visit: Visit, scope: Scope) -> Response:
    """Complete or snooze the firing that the page showed, or cancel an intent."""
    id, choice = visit.name("id"), visit.field("change")
    firing, source, key = visit.number("firing", 0) or None, visit.source, visit.key
    if choice == "done":
        receipt = scope.intents.done(id, firing=firing, source=source, key=key)
    elif choice == "snooze":
        until = visit.field("until") or "1d"
        receipt = scope.intents.snooze(id, until, firing=firing, source=source, key=key)
    elif choice == "cancel":
        receipt = scope.intents.cancel(id, source=source, key=key)
    else:
        raise InvalidInput("the change to an intent is done, snooze or cancel")
    intent = scope.intents.get(id)
    now = intent.status if choice != "done" or intent.status == "done" else "done for this time"
    until = f" until {to_the_minute(intent.snoozed_until)}" if intent.snoozed_until else ""
    done = f"{quoted(intent.then)} is {now}{until}."
    return visit.back(reversible(visit, [receipt], done), "intents")


def skills(visit: Visit, scope: Scope) -> Response:
    """Every skill, by the version in use or else its latest, with how many versions wait."""
    wanted = "-".join(visit.text("q").lower().split())
    every = Inspector(scope).skill_names()
    names = paged([name for name in every if wanted in name], visit.page, 25)
    rows = [
        (_version_to_show(history), sum(version.status == "held" for version in history))
        for history in map(scope.skills.history, names.items)
        if history
    ]
    return visit.show("skills", skills=names.showing(rows))


def skill(visit: Visit, scope: Scope) -> Response:
    """One version, compared with the one that it replaces or with any other."""
    name = visit.name("skill")
    if not (history := scope.skills.history(name)):
        raise NotFound(f"this scope has no skill {brief(name)}")
    shown = numbered(name, history, visit.number("version", _version_to_show(history).version))
    earlier = [each for each in history if each.version < shown.version]
    against = visit.number("against", _version_to_show(earlier).version if earlier else 0)
    changes = of_unified(scope.skills.diff(name, against, shown.version)) if against else []
    return visit.show(
        "skill",
        skill=shown,
        history=history[::-1],
        against=against,
        changes=changes,
        current=_in_use(history),
    )


def change_skill(visit: Visit, scope: Scope, change: str) -> Response:
    """Roll back, retire or restore a skill, if the version in use is as its page showed."""
    name, to = visit.name("skill"), visit.number("to", 0)
    current = visit.number("current", 0, least=0) if visit.text("current") else None
    source, key = visit.source, visit.key
    if change == "rollback":
        receipt = scope.skills.rollback(
            name, to=to or None, current=current, source=source, key=key
        )
    elif change == "retire":
        receipt = scope.skills.retire(name, current=current, source=source, key=key)
    else:
        receipt = scope.skills.restore(name, to, current=current, source=source, key=key)
    now = _in_use(scope.skills.history(name))
    restored = f", with the text of version {to}" if change == "restore" else ""
    done = f"Version {now} of {name} is in use{restored}." if now else f"{name} is out of use."
    return visit.go("skill", reversible(visit, [receipt], done), skill=name)


def runs(visit: Visit, scope: Scope) -> Response:
    """The runs, newest first, and the schedules that start them."""
    status = visit.choice("status", STATUSES)
    before = visit.name("run") if visit.text("run") else None
    found = scope.runs.list(status=status, limit=_RUNS + 1, before=before)
    return visit.show(
        "runs",
        runs=found[:_RUNS],
        more=len(found) > _RUNS,
        before=before,
        status=status,
        statuses=STATUSES,
        schedules=scope.runs.schedules(),
    )


def run(visit: Visit, scope: Scope) -> Response:
    """One run."""
    return _show_run(visit, scope, scope.runs.get(visit.name("run")), {})


def act_on_run(visit: Visit, scope: Scope) -> Response:
    """Take an action, if the run is still at the wait that its page showed."""
    view, action, wait = scope.runs.get(visit.name("run")), visit.name("action"), visit.text("wait")
    shown = next((each.data for each in scope.runs.timeline(view.id) if each.id == wait), {})
    if action not in shown.get("actions", ()):
        raise Conflict(f"the run does not wait for {brief(action)}")
    form = forms.filled(shown["actions"][action], {key: visit.field(key) for key in visit.form})
    if form.faulty and wait == view.wait:
        return _show_run(visit, scope, view, {action: form})
    receipt = scope.runs.act(
        view.id,
        action,
        form.data,
        by=visit.caller.name,
        wait=wait,
        source=visit.source,
        key=visit.key,
    )
    done = f"Recorded {quoted(action)} at {quoted(shown['step'])}."
    return visit.go("run", Notice.of([receipt], done), run=view.id)


def retry_run(visit: Visit, scope: Scope) -> Response:
    """Queue a failed run again."""
    id = visit.name("run")
    receipt = scope.runs.retry(id, by=visit.caller.name, source=visit.source, key=visit.key)
    return visit.go("run", Notice.of([receipt], "Queued again, from the step that failed."), run=id)


def cancel_run(visit: Visit, scope: Scope) -> Response:
    """End a run for good."""
    id = visit.name("run")
    receipt = scope.runs.cancel(id, by=visit.caller.name, source=visit.source, key=visit.key)
    return visit.go("run", Notice.of([receipt], f"Cancelled the run {quoted(id)}."), run=id)


def _in_use(history: Sequence[Skill]) -> int:
    """The number of the version in use, or 0."""
    return next((each.version for each in history if each.status == "current"), 0)


def _version_to_show(history: Sequence[Skill]) -> Skill:
    """The version that stands for these: the latest that is or was in use, or else the latest."""
    used = [each for each in history if each.status in ("current", "superseded")]
    return (used or history)[-1]


def _show_run(
    visit: Visit, scope: Scope, view: RunView, sent: Mapping[str, forms.Form]
) -> Response:
    blank = {name: forms.blank(schema) for name, schema in view.action_schemas.items()}
    journal = scope.runs.timeline(view.id)
    taken = next((each.data for each in reversed(journal) if each.type == "acted"), None)
    if taken and view.error and (refused := taken["action"]) in blank:
        # The workflow's own validators refused it, so the form comes back as it was filled in.
        blank[refused] = forms.blank(view.action_schemas[refused], taken["data"])
    return visit.show(
        "run",
        400 if sent else 200,
        run=view,
        is_open=view.status in OPEN,
        actions={**blank, **sent},
        journal=paged(journal, visit.number("page", len(journal)), 50),
    )


PAGES = [
    Handler("GET", "intents", "read", intents),
    Handler("POST", "intents/add", "write", add_intent),
    Handler("POST", "intents/change", "write", change_intent),
    Handler("GET", "skills", "read", skills),
    Handler("GET", "skill", "read", skill),
    *(
        Handler("POST", f"skills/{change}", "write", partial(change_skill, change=change))
        for change in ("rollback", "retire", "restore")
    ),
    Handler("GET", "runs", "read", runs),
    Handler("GET", "run", "read", run),
    Handler("POST", "runs/act", "write", act_on_run),
    Handler("POST", "runs/retry", "write", retry_run),
    Handler("POST", "runs/cancel", "write", cancel_run),
]
