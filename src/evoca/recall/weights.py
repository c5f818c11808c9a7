"""What each signal is worth. `python -m benchmarks.fit` fits these, and prints them as here."""

from evoca.recall.signals import Signals

KEYWORDS = Signals(
    words=2.7,
    coverage=2.1,
    question=1.8,
    before=2.1,
    after=0.7,
    reply=2.2,
    session=2.0,
    session_best=1.6,
    speaker=2.4,
    own_words=1.6,
    date=4.6,
    answer_type=1.7,
    first_person=0.6,
    length=2.4,
    opening=0.7,
    recent=0.3,
)
"""With no embedder."""

WITH_MEANING = Signals(
    words=1.5,
    coverage=2.3,
    question=1.5,
    before=1.7,
    after=0.6,
    reply=1.3,
    session=1.9,
    session_best=1.3,
    speaker=2.2,
    own_words=1.9,
    date=4.4,
    answer_type=1.6,
    first_person=0.7,
    length=3.0,
    opening=0.6,
    meaning=2.3,
    meaning_before=0.9,
    recent=0.2,
)
"""With one."""
