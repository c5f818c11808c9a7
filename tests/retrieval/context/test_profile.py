"""What was said once is in the context that needs it, and is there once."""

import pytest

from benchmarks.profile import on_scenario
from evoca import Source

RULE = "Never touch the migrations folder."
ALLERGY = "I'm allergic to shellfish."


def say(scope, *turns, **options):
    with scope.session() as session:
        for turn in turns:
            session.add(turn, **options)


def statements(context):
    return [item.text for item in context.items if item.kind == "statement"]


def test_an_allergy_and_a_rule_outlast_twenty_days_of_likes(ana, clock):
    say(ana, ALLERGY, RULE)
    for day in range(20):
        clock.advance(days=1)
        say(ana, f"I love the novels of Author{chr(97 + day)}.")
    ana.dream(apply=True)

    booking, column = (
        ana.context(prompt, budget=400)
        for prompt in ("book me a restaurant", "add a notes column to the shipments table")
    )
    assert statements(booking)[:2] == [ALLERGY, RULE]
    assert booking.standing == column.standing and RULE in column.standing


def test_a_thing_is_shown_once_and_the_rest_of_its_turn_is_kept(scope):
    say(scope, f"{ALLERGY} The waiter at Luigi's apologised about the shellfish soup on Friday.")
    say(scope, ALLERGY)
    scope.dream(apply=True)
    assert [fact.predicate for fact in scope.facts.get()] == ["allergic_to"]

    text = scope.context("Am I allergic to shellfish soup?").text
    assert text.count("allergic") == 1 and "The waiter at Luigi's" in text


def test_a_taste_beyond_the_core_comes_by_its_domain_in_either_language(scope):
    scope.profile.add("Tengo un perro que se llama Bruno.", category="detail")
    scope.profile.add("Her acting is why I adore Joan Crawford.", category="preference")
    for number in range(60):
        scope.profile.add(f"I like colour number {number}.", category="preference")

    assert "Crawford" in scope.context("Suggest a movie", budget=600).recalled
    assert "Bruno" in scope.context("fireworks tonight, what about the dog?", budget=600).recalled
    unrelated = scope.context("Reverse a linked list", budget=600)
    assert (unrelated.recalled, unrelated.omitted) == ("", 0)


def test_tastes_take_at_most_half_of_the_budget(scope):
    for number in range(100):
        scope.profile.add(f"I like film number {number}.", category="preference")
    context = scope.context("Which film number do I like?", budget=1000)
    assert 400 < context.tokens <= 560 and context.omitted


def test_the_context_and_the_dream_say_when_rules_outgrow_their_room(scope):
    scope.profile.add(ALLERGY, category="constraint")
    assert scope.dream().warnings == []
    for number in range(120):
        scope.profile.add(f"Ask before you change module number {number}.", category="rule")

    context = scope.context("hello")
    left_out = 121 - len(statements(context))
    assert ALLERGY in context.standing and context.omitted == left_out > 0
    assert f"{left_out} more rules did not fit" in context.standing
    assert "no longer all fit" in scope.dream().report


def test_a_shared_scopes_rules_stand_in_its_readers_contexts(memory):
    team = memory.scope("team", shared=True)
    team.profile.add("Quote prices in euros.", category="rule", source=Source.operator())
    team.profile.add("Quote prices in shells.", category="rule")
    standing = memory.scope("ana", reads=["team"]).context("hello").standing
    assert "euros" in standing and "shells" not in standing


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("coding.json", 11), ("assistant.json", 18)])
def test_the_scenarios_reach_their_targets(shared, name, least):
    shown = on_scenario(shared / "cases" / name, None, 2000)["shown"]
    assert int(shown.split()[0]) >= least


@pytest.mark.parametrize("budget", [350, 420])
def test_omitted_is_what_a_larger_budget_would_bring(scope, budget):
    with scope.session() as chat:
        for place in ("Porto", "Lyon", "Oslo", "Lima", "Kyoto", "Quito", "Perth", "Cork"):
            chat.add(f"Never book a hotel in {place} without asking me first.")
    for number in range(12):
        scope.remember(f"The hotel bill of trip {number} came to {number * 31 + 90} euros in all")
    small, large = (scope.context("hotel", budget=each) for each in (budget, 5000))
    assert large.omitted == 0 < small.omitted == len(large.items) - len(small.items)
