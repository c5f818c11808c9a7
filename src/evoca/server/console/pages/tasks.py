"""Pages for what the agent does: intents, skills and runs."""

from collections.abc import Mapping, Sequence

from starlette.responses import Response

from evoca import Conflict, InvalidInput, NotFound, RunView, Scope, Skill
from evoca.api.inspector import INTENT_ORDER, Inspector, paged
from evoca.base.limits import brief
from evoca.kinds.skills.versions import numbered
from evoca.runs.journal import OPEN, STATUSES
from evoca.server.console import forms
from evoca.server.console.notices import Notice
from evoca.server.console.pages import dreams, review
from evoca.server.console.rendering import of_unified
from evoca.server.console.visit import Handler, Visit

_RUNS = 25


def intents(visit: Visit, scope: Scope) -> Response:
    """The due ones first and, within each status, the newest."""
    status = visit.choice("status", INTENT_ORDER)
    found, counts = Inspector(scope).intents(status, visit.page, 25)
    return visit.show("intents", intents=found, counts=counts, status=status)


def change_intent(visit: Visit, scope: Scope) -> Response:
    """Complete an intent, snooze it for a day, or cancel it."""
    id, choice = visit.name("id"), visit.field("change")
    if choice == "done":
        receipt = scope.intents.done(id, source=visit.source)
    elif choice == "snooze":
        receipt = scope.intents.snooze(id, "1d", source=visit.source)
    elif choice == "cancel":
        receipt = scope.intents.cancel(id, source=visit.source)
    else:
        raise InvalidInput("the change to an intent is done, snooze or cancel")
    place = {key: visit.text(key) for key in ("status", "page")}
    return visit.go("intents", Notice.of(receipt, "Done."), **place)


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
    return visit.show("skill", skill=shown, history=history[::-1], against=against, changes=changes)


def rollback_skill(visit: Visit, scope: Scope) -> Response:
    """Go back to an earlier version."""
    name = visit.name("skill")
    receipt = scope.skills.rollback(name, to=visit.number("to", 0) or None, source=visit.source)
    return visit.go("skill", Notice.of(receipt, "Done."), skill=name)


def retire_skill(visit: Visit, scope: Scope) -> Response:
    """Take a skill out of use."""
    name = visit.name("skill")
    receipt = scope.skills.retire(name, source=visit.source)
    return visit.go("skill", Notice.of(receipt, "Done."), skill=name)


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
    """Take an action, if the run still waits at the step that its page showed."""
    view, action, step = scope.runs.get(visit.name("run")), visit.name("action"), visit.name("step")
    if step != view.current_step or action not in view.valid_actions:
        raise Conflict(f"the run no longer waits for {brief(action)} at {brief(step)}")
    form = forms.filled(view.action_schemas[action], {key: visit.field(key) for key in visit.form})
    if form.faulty:
        return _show_run(visit, scope, view, {action: form})
    by = visit.caller.name
    receipt = scope.runs.act(view.id, action, form.data, by=by, step=step, source=visit.source)
    return visit.go("run", Notice.of(receipt, "Recorded."), run=view.id)


def retry_run(visit: Visit, scope: Scope) -> Response:
    """Queue a failed run again."""
    receipt = scope.runs.retry(visit.name("run"), by=visit.caller.name, source=visit.source)
    return visit.go("run", Notice.of(receipt, "Recorded."), run=visit.name("run"))


def cancel_run(visit: Visit, scope: Scope) -> Response:
    """End a run for good."""
    receipt = scope.runs.cancel(visit.name("run"), by=visit.caller.name, source=visit.source)
    return visit.go("run", Notice.of(receipt, "Done."), run=visit.name("run"))


def _version_to_show(history: Sequence[Skill]) -> Skill:
    """The version that stands for these: the latest that is or was in use, or else the latest."""
    used = [each for each in history if each.status in ("current", "superseded")]
    return (used or history)[-1]


def _show_run(
    visit: Visit, scope: Scope, view: RunView, sent: Mapping[str, forms.Form]
) -> Response:
    blank = {name: forms.blank(schema) for name, schema in view.action_schemas.items()}
    journal = scope.runs.timeline(view.id)
    return visit.show(
        "run",
        400 if sent else 200,
        run=view,
        is_open=view.status in OPEN,
        actions={**blank, **sent},
        journal=paged(journal, visit.number("page", len(journal)), 50),
    )


PAGES = [
    *review.PAGES,
    *dreams.PAGES,
    Handler("GET", "intents", "read", intents),
    Handler("POST", "intents/change", "write", change_intent),
    Handler("GET", "skills", "read", skills),
    Handler("GET", "skill", "read", skill),
    Handler("POST", "skills/rollback", "write", rollback_skill),
    Handler("POST", "skills/retire", "write", retire_skill),
    Handler("GET", "runs", "read", runs),
    Handler("GET", "run", "read", run),
    Handler("POST", "runs/act", "write", act_on_run),
    Handler("POST", "runs/retry", "write", retry_run),
    Handler("POST", "runs/cancel", "write", cancel_run),
]
