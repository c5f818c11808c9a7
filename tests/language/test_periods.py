from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evoca import InvalidInput
from evoca.base.clock import to_time
from evoca.language.times import find_period, period_in_record, read_schedule, read_span


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14T21:05:00Z",
        "2026-03-14 21:05",
        "2026/03/14 21:05",
        "14/03/2026 21:05",
        "3/14/2026 9:05 PM",
        "14.03.26 21:05",
        "March 14th, 2026 at 9:05 pm",
        "9:05 pm on 14 Mar, 2026",
        "Sat, 14 Mar 2026 16:05:00 EST",
        "Sat Mar 14 2026 23:05:00 GMT+0200 (Eastern European Time)",
        "sábado 14 de marzo de 2026 21:05",
        "1773522300",
        "1773522300000",
    ],
)
def test_common_spellings_give_the_same_time(spelling):
    assert to_time(spelling) == datetime(2026, 3, 14, 21, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("01/02/2026", "ambiguous"),
        ("1.2.26 10:00", "ambiguous"),
        ("14 March 2026 10:00 CST", "ambiguous"),
        ("March 2026", "incomplete"),
        ("10:30", "incomplete"),
        ("2026-02-30", "not a date"),
        ("", "not a date"),
        ("0001-01-01T00:00+05:00", "out of range"),
    ],
)
def test_doubtful_date_is_never_guessed(spelling, cause):
    with pytest.raises(InvalidInput, match=cause):
        to_time(spelling)


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("I saw her yesterday", "2026-06-16"),
        ("the day before yesterday", "2026-06-15"),
        ("last Friday was fun", "2026-06-12"),
        ("last Wednesday", "2026-06-10"),
        ("I have a conference in September", "2026-09"),
        ("I have a dog that I got in September", "2025-09"),
        ("Tengo un examen en septiembre", "2026-09"),
        ("Tengo un perro que adopté en septiembre", "2025-09"),
        ("see you next Monday", "2026-06-22"),
        ("a couple of weeks ago", "the week of 2026-06-01"),
        ("last weekend", "the weekend of 2026-06-13"),
        ("we moved in May", "2026-05"),
        ("we moved in October", "2025-10"),
        ("on March 3rd, 2024", "2024-03-03"),
        ("on 30 December", "2025-12-30"),
        ("in May 2023", "2023-05"),
        ("since 2019", "2019"),
        ("three years ago", "2023"),
        ("Lo vi anteayer", "2026-06-15"),
        ("el fin de semana pasado", "the weekend of 2026-06-13"),
        ("hace dos meses", "2026-04"),
        ("el 3 de marzo de 2024", "2024-03-03"),
        ("nos vemos pasado mañana", "2026-06-19"),
        ("I'll send the quote on Friday", "2026-06-19"),
        ("On Friday, I will send it", "2026-06-19"),
        ("I sent the quote on Friday", "2026-06-12"),
        ("Remind me to call Ben on Monday", "2026-06-22"),
        ("I'll send what we agreed on Monday", "2026-06-15"),
        ("I need it by Friday", "2026-06-19"),
        ("The workshop is on Tuesday", "2026-06-23"),
        ("I will move in May", "2027-05"),
        ("I moved in May and I will stay", "2026-05"),
        ("I am working there since May", "2026-05"),
        ("We'll launch on 3 March", "2027-03-03"),
        ("El viernes te envío la oferta", "2026-06-19"),
        ("Voy a viajar en mayo", "2027-05"),
        ("Me mudé en mayo", "2026-05"),
        ("Lo enviaré el lunes", "2026-06-22"),
        ("Prefiero correr por la mañana", None),
        ("I may sit in the sun", None),
        ("It cost 2019 dollars", None),
        ("on 31 February", None),
    ],
)
def test_period_is_counted_from_when_it_was_said(text, period):
    wednesday = datetime(2026, 6, 17, 12, tzinfo=UTC)
    found = find_period(text, wednesday)
    assert (found and str(found)) == period


def test_caller_says_which_way_to_look():
    text, wednesday = "the party on Friday, not in May", datetime(2026, 6, 17, tzinfo=UTC)
    assert str(find_period(text, wednesday, "back")) == "2026-06-12"
    assert str(find_period(text, wednesday, "ahead")) == "2026-06-19"
    assert str(find_period("not in May", wednesday, "back")) == "2026-05"
    assert str(find_period("not in May", wednesday, "ahead")) == "2027-05"


PIECES = """0 1 1.5 31 99 999999999 2026 2026-02-30 01/02/2026 9:99 5th first half a at in on of the
and every last next ago day weekend month year hour friday march tomorrow noon pm h , el la las de
y en hace cada media veinte primero ultimo dia mes viernes marzo mañana pasado cuarto menos"""


@given(st.lists(st.sampled_from(PIECES.split()), max_size=6).map(" ".join))
@example("el 1.5 de marzo")
@example("el media de marzo")
def test_any_words_give_a_time_or_none_or_a_clear_error(text):
    now = datetime(2026, 6, 17, tzinfo=UTC)
    assert (period := find_period(text, now)) is None or period.start < period.end
    assert (span := read_span(text)) is None or span.days >= 0
    with suppress(InvalidInput):
        schedule = read_schedule(text, now)
        assert schedule is None or schedule.at or schedule.every


def test_one_moment_has_another_yesterday_in_another_zone():
    late = datetime(2026, 3, 14, 23, tzinfo=UTC)
    east = late.astimezone(timezone(timedelta(hours=9)))
    days = [str(period_in_record("It rained yesterday", at)) for at in (late, east)]
    assert days == ["2026-03-13", "2026-03-14"]
