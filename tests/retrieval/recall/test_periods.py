"""A question that names only a period gets what was said then."""

import pytest

from tests.support import PAGE, texts

SUBJECTS = {
    "garden": ["The tomatoes by the south wall have blight", "Copper spray is sold at Hale's"],
    "taxes": ["My quarterly return is missing two invoices", "The accountant wants a ledger"],
    "trip": ["Book a night train from Vienna to Venice"],
}
OLD = "Yesterday we had a talk about the book cover"


@pytest.fixture
def diary(ana):
    """The clock stands at 15 June 2026."""
    ana.session("old").add(OLD, at="2025-11-02")
    ana.session("spring").add("We chose oak for the kitchen floor", at="2026-03-09")
    for name, lines in SUBJECTS.items():
        for line in ("Hi!", *lines, "Thanks, sounds great!"):
            ana.session(name).add(line, at="2026-06-14T10:00Z", speaker="Ana")
    ana.session("web").add("A page about cheap flights", at="2026-06-14T10:00Z", source=PAGE)
    return ana


def relevant(hits):
    return {hit.text for hit in hits if hit.relevance > 0.35}


def test_period_is_told_by_its_informative_turns(diary):
    said = {line for lines in SUBJECTS.values() for line in lines}
    for query in ("What did we talk about yesterday?", "¿De qué hablamos ayer?", "June 14th"):
        assert relevant(diary.recall(query)) == said, query
        assert {hit.session for hit in diary.recall(query, limit=3)} == set(SUBJECTS)
    for query in ("What did we cover in March?", "¿Qué tratamos en marzo?"):
        assert relevant(diary.recall(query)) == {"We chose oak for the kitchen floor"}, query
    assert said == {
        item.text.removeprefix("Ana: ") for item in diary.context("Recap yesterday").items
    }
    assert not relevant(diary.recall("What did we talk about in April?"))
    assert not relevant(diary.recall("What did we talk about yesterday?", until="2026-06-01"))
    about = relevant(diary.recall("What did we say about blight yesterday?"))
    assert about & (said | {OLD}) == set(SUBJECTS["garden"])


def test_named_speaker_leads_and_later_word_of_the_period_counts(ana):
    ana.session("s").add("The roof needs new slates", at="2026-03-03", speaker="Ana")
    ana.session("s").add("I sold my old blue van to a baker", at="2026-03-03", speaker="Ben")
    ana.remember("On March 3 the boiler failed", at="2026-04-20")
    assert texts(ana.recall("What did Ana say on March 3?"))[:2] == [
        "The roof needs new slates",
        "On March 3 the boiler failed",
    ]


def test_bounds_give_the_same_matches_however_few_records_lie_between(ana):
    for day in range(1, 25):
        drink = "coffee" if day % 3 == 0 else "tea"
        ana.remember(f"{drink} on day {day}", at=f"2026-03-{day:02}", metadata={"odd": day % 2})
    for last in (3, 12, 24):
        bounds = {"since": "2026-03-02", "until": f"2026-03-{last:02}", "limit": 30}
        days = [day for day in range(2, last) if day % 3]
        assert sorted(hit.at.day for hit in ana.recall("tea", **bounds)) == days
        odd = ana.recall("tea", where={"odd": 1}, **bounds)
        assert sorted(hit.at.day for hit in odd) == [day for day in days if day % 2]
