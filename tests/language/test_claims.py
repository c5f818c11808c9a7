"""Lasting facts, found by rule."""

import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.extraction import score
from evoca.language.claims import StatedFact, claims
from evoca.language.commitments import commitments
from tests.language.test_mentions import names, topics

NOW = datetime(2026, 6, 15, 12, tzinfo=UTC)


def triples(text):
    return [(claim.subject, claim.predicate, claim.object) for claim in claims(text, NOW)]


def test_shared_cases_meet_the_targets(shared):
    result = score(shared / "cases" / "extraction.jsonl")
    assert result.precision >= 0.95, result.wrong
    assert result.recall >= 0.8, result.missed


def test_cases_that_the_rules_were_tuned_on_are_all_right():
    result = score(Path(__file__).with_name("tuning.jsonl"))
    assert (result.wrong, result.missed) == ([], [])


def test_held_out_cases_meet_the_targets():
    result = score(Path(__file__).with_name("held_out.jsonl"))
    assert result.precision >= 0.95
    assert result.recall >= 0.8


def test_quote_is_the_sentence_verbatim():
    text = "Hi!  I’m based in  **Lyon** these days.\nBye."
    assert claims(text, NOW) == [
        StatedFact(None, "lives_in", "Lyon", "I’m based in  **Lyon** these days.")
    ]


@pytest.mark.parametrize(
    ("text", "since"),
    [
        ("I moved to Lima in March.", "2026-03-01"),
        ("I moved to Lima in September.", "2025-09-01"),
        ("Last month we moved to Lima.", "2026-05-01"),
        ("Last month, we moved to Lima.", "2026-05-01"),
        ("I joined Acme yesterday.", "2026-06-14"),
        ("I moved to Lima on March 3, 2024.", "2024-03-03"),
        ("I've lived in Lima for three years.", "2023-01-01"),
        ("I have worked at Acme since 2019. It is fine.", "2019-01-01"),
        ("Vivo en Concepción desde 2019.", "2019-01-01"),
        ("Vivo en Lima desde hace dos meses.", "2026-04-01"),
        ("Me mudé a Lima en marzo", "2026-03-01"),
        ("I moved to Lima on Jan. 15", "2026-01-15"),
        ("I joined Acme on 15 January 2026", "2026-01-15"),
        ("I joined Acme on March 3.", "2026-03-03"),
        ("I joined Acme on 2026-04-15", "2026-04-15"),
        ("I live in Lima.", None),
        ("I love skiing in January.", None),
        ("I moved to Lima, and my lease ends in May.", None),
    ],
)
def test_since_is_counted_from_when_it_was_said(text, since):
    [claim] = claims(text, NOW)
    assert claim.since == (since and datetime.fromisoformat(since).replace(tzinfo=UTC))


@pytest.mark.parametrize("text", ["I got a job at Acme in 2027.", "I live in Lima from tomorrow."])
def test_change_in_the_future_is_a_plan(text):
    assert claims(text, NOW) == []


@pytest.mark.parametrize(
    ("text", "predicate", "object", "ended"),
    [
        ("I no longer work at Acme.", "works_at", "Acme", True),
        ("I left Acme last week.", "works_at", "Acme", True),
        ("I don't live in Oslo anymore", "lives_in", "Oslo", True),
        ("We stopped using Jira.", "uses", "Jira", True),
        ("I'm not a nurse any more.", "works_as", "nurse", True),
        ("ya no vivo en Quito", "lives_in", "Quito", True),
        ("Renuncié a Codelco.", "works_at", "Codelco", True),
        ("Ya no uso Windows.", "uses", "Windows", True),
        ("I don't like jazz any more.", "dislikes", "jazz", False),
    ],
)
def test_what_no_longer_holds_is_marked(text, predicate, object, ended):
    assert [(c.predicate, c.object, c.ended) for c in claims(text, NOW)] == [
        (predicate, object, ended)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Marta works at Codelco.", [("Marta", "works_at", "Codelco")]),
        ("Acme is based in Lyon.", [("Acme", "located_in", "Lyon")]),
        ("Tomás vive en La Serena.", [("Tomás", "lives_in", "La Serena")]),
        ("My sister Eva lives in Oslo.", [("Eva", "lives_in", "Oslo"), (None, "sister", "Eva")]),
        ("It is my son Leo's birthday.", [(None, "son", "Leo")]),
        ("My dog's name is Rex.", [(None, "dog", "Rex")]),
        ("Mi hermana se llama Eva.", [(None, "sister", "Eva")]),
        ("Eva is my sister.", [(None, "sister", "Eva")]),
        ("Eva is my sister's friend.", []),
        ("I miss my dog, Ana.", []),
        ("Tuesday works for Ana.", []),
        ("That works for Ana.", []),
        ("Nobody lives in Pripyat.", []),
        ("If Marta works at Codelco, ask her.", []),
        ("Marta lives in Lima and works at Acme.", [("Marta", "lives_in", "Lima")]),
    ],
)
def test_third_parties_need_a_name_and_a_plain_statement(text, expected):
    assert triples(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I left Ana at the station.",
        "I left Paris yesterday.",
        "I joined the Lyon Chess Club in May.",
        "I prefer clear, measurable goals.",
        "I love spending time with them.",
        "I love the warmth and love theme.",
        "I don't work at Acme on Fridays.",
    ],
)
def test_errands_clubs_and_half_phrases_are_not_facts(text):
    assert triples(text) == []


def test_decomposed_accents_stay_in_their_word():
    text = unicodedata.normalize("NFD", "Me mudé a Concepción.")
    assert triples(text) == [(None, "lives_in", "Concepción")]


PIECES = """I I'm my sister Eva live in work at love the and , . ? " ' ` ``` \n * Lima as a nurse
since 2019 remind me to when tomorrow vivo en me gusta el de ¿ \x00 \ud800 \u0301 ﬁ … ½ ¨ 北京 's"""


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(PIECES.replace("\n", " \n ").split(" ")), max_size=25).map(" ".join)
    | st.text()
)
def test_any_text_is_read_and_every_quote_is_in_it(text):
    for claim in claims(text, NOW):
        assert claim.quote in text
        assert claim.object
        assert claim.since is None or claim.since <= NOW
    assert all(each.quote in text and each.then and each.when for each in commitments(text))
    assert all(names(text) + topics(text))


@pytest.mark.parametrize(
    ("text", "ties"),
    [
        ("My manager is Tom Becker.", [("manager", "Tom Becker")]),
        ("My husband is Javier and my dog is Rex", [("husband", "Javier"), ("dog", "Rex")]),
        ("Mi jefa es Carmen Soto.", [("manager", "Carmen Soto")]),
        ("My wife is Italian. My boss is Ghanaian. My son is OK. My mum is Catholic.", []),
        ("My sister is Eva's age. My friend is Google. My boss is Harvard educated.", []),
        ("If my boss is Tom, I resign. So my manager is Tom?", []),
    ],
)
def test_tie_is_stated_with_a_plain_is(text, ties):
    assert [triple[1:] for triple in triples(text)] == ties


@pytest.mark.parametrize("head", ["From: Graeme\nSubject: AGM", "Dear all,", "Asunto: cena"])
def test_a_pasted_message_tells_nothing_of_the_user(head):
    assert triples("I am allergic to peanuts.")
    assert triples(f"What does he want?\n\n{head}\nI am allergic to peanuts.") == []
