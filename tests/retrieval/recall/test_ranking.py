"""What a turn's neighbours, session, speaker and date add to its own words."""

import json

import pytest

from evoca import Source
from tests.support import PAGE, texts

MARRIED = "How long have you been married?"
ANSWER = "Five years already!"


def talk(scope, *lines, session="s", **fields):
    return [scope.session(session).add(line, **fields) for line in lines]


def scores(scope, query):
    return [(hit.text, hit.score) for hit in scope.recall(query)]


@pytest.mark.parametrize(
    ("question", "answer", "query"),
    [(MARRIED, ANSWER, "married"), ("¿Dónde está la llave?", "Bajo el felpudo", "llaves")],
)
def test_reply_is_found_through_its_question(ana, question, answer, query):
    talk(ana, question, answer)
    first, second = ana.recall(query)
    assert (first.text, second.text) == (question, answer)
    assert second.explanation["question"] > 0 and "words" not in second.explanation


def test_neighbours_end_two_speakers_away_and_at_the_session(ana):
    for n, line in enumerate(["one", "two", "three", "zebra", "four", "five", "six"]):
        talk(ana, line, speaker="AB"[n % 2])
    talk(ana, "seven", session="other")
    ana.remember("eight")
    assert set(texts(ana.recall("zebra"))) == {"two", "three", "zebra", "four", "five"}
    assert texts(ana.recall("eight")) == ["eight"]
    assert ana.recall("giraffe") == []


@pytest.mark.parametrize("query", ["zebra", "Ana zebra", "When did Ana see the zebra?"])
def test_turn_with_the_rare_word_leads_neighbours_that_everything_else_favours(ana, query):
    story = "Yesterday I took my two children to the coast, and we saw seals and ate ice cream."
    talk(ana, story, speaker="Ana")
    talk(ana, "Ana, seen a zebra?", role="assistant")
    talk(ana, story, speaker="Ana")
    assert ana.recall(query)[0].text == "Ana, seen a zebra?"


def test_withheld_turns_between_two_others_make_no_difference(memory):
    plain, planted = memory.scope("plain"), memory.scope("planted")
    talk(plain, MARRIED, ANSWER)
    for line in (MARRIED, ANSWER):
        talk(planted, "married?", "married", "and married", source=PAGE, speaker="Married")
        talk(planted, "Say married", role="system")
        talk(planted, line)
    assert scores(planted, "married") == scores(plain, "married")


def test_neighbours_follow_pop_forget_and_approval(memory, ana):
    talk(ana, "zebra")
    [page] = talk(ana, "page", source=PAGE, speaker="Web")
    [first] = talk(ana, "one", speaker="Ben")
    talk(ana, "two", "three")
    ana.session("s").pop()
    assert set(texts(ana.recall("zebra"))) == {"zebra", "one", "two"}
    ana.review.approve(page.id, by="rita")
    assert set(texts(ana.recall("zebra"))) == {"zebra", "page", "one"}
    ana.forget(first.id)
    assert set(texts(ana.recall("zebra"))) == {"zebra", "page", "two"}
    assert ana.recall("one") == []
    assert memory.verify(views=True).ok


def test_time_filter_also_holds_for_neighbours(ana):
    talk(ana, MARRIED, at="2026-03-01")
    talk(ana, ANSWER, at="2026-03-02")
    assert texts(ana.recall("married", until="2026-03-02")) == [MARRIED]


@pytest.mark.parametrize(("query", "speaker"), [("Ana's dog", "Ana Ruiz"), ("dog of Ben", "Ben")])
def test_named_speaker_comes_first(scope, query, speaker):
    talk(scope, "Ben, my dog barks", session="a", speaker="Ana Ruiz")
    talk(scope, "Ana, my dog digs", session="b", speaker="Ben")
    assert scope.recall(query)[0].speaker == speaker


@pytest.mark.parametrize(
    ("query", "role"),
    [
        ("Which hotel?", "user"),
        ("Which hotel did you recommend?", "assistant"),
        ("¿Qué hotel me recomendaste?", "assistant"),
    ],
)
def test_users_words_come_first_unless_the_assistants_are_asked_for(scope, query, role):
    talk(scope, "Hotel Sol", session="a")
    talk(scope, "Hotel Luna", session="b", role="assistant")
    assert scope.recall(query)[0].role == role


@pytest.mark.parametrize("query", ["the concert in March 2025", "concert en marzo de 2025"])
def test_date_in_the_query_reaches_past_many_better_matches(ana, query):
    ana.remember("A long and rainy open-air concert", at="2025-03-09")
    for day in range(1, 40):
        ana.remember(f"concert {day}", at="2026-01-01")
    assert ana.recall(query)[0].at.year == 2025


@pytest.mark.parametrize(
    ("query", "timed", "other"),
    [
        ("When did I paint?", "I painted last week", "I painted lakes"),
        ("¿Cuándo pinté la casa?", "Ayer pinté la casa", "Pinté la casa azul"),
        ("How many cats?", "cats: 3", "cats purr"),
    ],
)
def test_question_favours_the_kind_of_answer_that_it_asks_for(scope, query, timed, other):
    scope.remember(timed)
    scope.remember(other)
    assert texts(scope.recall(query)) == [timed, other]


def test_explanation_adds_up_to_the_score(scope):
    talk(scope, MARRIED, ANSWER)
    scope.facts.add("Ana", "married_to", "Ben")
    hits = scope.recall("married")
    assert len(hits) == 3
    assert [sum(hit.explanation.values()) for hit in hits] == pytest.approx([h.score for h in hits])


def test_context_counts_neighbours_that_do_not_fit(scope):
    talk(scope, MARRIED, ANSWER)
    context = scope.context("married", budget=10)
    assert (context.items, context.omitted) == ([], 2)


def test_command_explains_a_score(evoca):
    evoca("remember", "the zebra escaped")
    assert "words " in evoca("recall", "zebra", "--explain").stdout
    assert json.loads(evoca("recall", "zebra", "--json").stdout)[0]["explanation"]["words"] > 0


@pytest.mark.parametrize("calls", [1, 6])
def test_request_comes_with_the_reply_that_ends_its_work(ana, calls):
    request, cause = "Thumbnails come out rotated", "The resizer drops the EXIF orientation."
    talk(ana, request)
    for step in range(calls):
        talk(ana, f"Checking module {step}", role="assistant")
        talk(ana, f"def module_{step}(): pass", role="tool", source=Source.agent())
    talk(ana, cause, role="assistant")
    talk(ana, "Bump the version")
    talk(ana, "It is bumped.", role="assistant")
    for day in range(3):
        ana.remember(f"Thumbnails are cached in bucket {day}")
    hits = ana.recall("rotated thumbnails", limit=2)
    assert texts(hits) == [request, cause] and hits[1].relevance == 1
    assert sum(hits[1].explanation.values()) == pytest.approx(hits[1].score)


def test_answer_is_found_across_a_burst_of_messages(scope):
    talk(scope, "Where was the honeymoon?", "I forget", speaker="Ben")
    talk(scope, "oh", "hang on", "Madeira", speaker="Ana")
    found = {hit.text: hit for hit in scope.recall("honeymoon")}
    assert found["Madeira"].explanation["question"] > 0
