import pytest

from evoca import Source
from tests.support import texts

ROOT = Source.operator("root")
CHAT = "We walked along the river at dawn, ate bread, olives and cheese, and met an old painter."
LIBRARY = {
    "fill-forms": "Fill in PDF forms and check the fields",
    "deploy-service": "Ship a release to the production cluster",
    "write-report": "Write the weekly sales report",
}


def listed(context):
    return [item.text.partition(":")[0] for item in context.items if item.kind == "skill"]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("Can you deploy the new billing code before lunch?", ["deploy-service"]),
        ("I have a PDF with twelve empty fields from the bank", ["fill-forms"]),
        ("pdf", ["fill-forms"]),
        ("Write a poem", []),
        ("The cluster of grapes on my neighbour's vine looks ripe", []),
        (f"{CHAT} Then ship the release to production.", ["deploy-service"]),
        (f"{CHAT} Could you fill out this form?", ["fill-forms"]),
        (f"My ship came in. {CHAT} The service was good. {CHAT} What a release!", []),
        (None, ["write-report", "deploy-service", "fill-forms"]),
    ],
)
def test_context_lists_the_skills_that_suit_the_query(scope, query, names):
    for name, description in LIBRARY.items():
        scope.skills.add(name, description, "A poem on grapes", source=ROOT)
    assert listed(scope.context(query)) == names


def test_context_shows_only_the_name_and_description_of_the_current_version(ana):
    for word in ("first", "second", "third"):
        ana.skills.add("deploy", f"Ship the {word} way", "BODY", source=ROOT)
    ana.skills.add("deploy", "Ship the held way", "BODY")
    ana.skills.rollback("deploy", source=ROOT)

    context = ana.context("deploy")
    assert texts(context.items) == ["deploy: Ship the second way"]
    assert "BODY" not in context.text
    assert context.withheld == 1
    ana.skills.retire("deploy", source=ROOT)
    assert ana.context("deploy").items == ana.context().items == []


def test_skill_that_keeps_failing_is_marked(scope):
    scope.skills.add("deploy", "Ship it", "body", source=ROOT)
    for _ in range(3):
        assert "flagged" not in scope.context("deploy").text
        scope.session().outcome("ship", success=False, skill="deploy")
    assert "(flagged: it keeps failing) deploy:" in scope.context("deploy").text


def test_many_skills_leave_room_for_memories_and_are_counted(scope):
    for number in range(12):
        scope.skills.add(f"deploy-{number}", "Ship a release. " * 60, "body", source=ROOT)
    scope.remember("We never deploy on Fridays")
    context = scope.context("deploy", budget=400)
    assert "Fridays" in context.text
    assert len(listed(context)) + context.omitted == 12
