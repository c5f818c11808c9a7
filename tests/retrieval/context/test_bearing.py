import pytest

from evoca import Memory, Policy, Source
from tests.support import PAGE, texts

FILLER = ["Noted.", "Got it, I'll remember that.", "The file src/boiler.py has been updated."]


@pytest.fixture(scope="module")
def home():
    with Memory(":memory:", policy=Policy(trusted_tools=["edit"])) as memory:
        scope = memory.scope("ana")
        for text in [
            "Yes, drop the staging table and continue",
            "Thanks to Bob, the printer works",
            "Vale, gracias por la receta",
            "Buy new bin bags and take them out early",
            "I drink green tea",
        ]:
            scope.remember(text)
        scope.facts.add("user", "lives_in", "Lyon")
        chat = scope.session()
        chat.add("The boiler code is 4471")
        chat.add(FILLER[0], role="assistant")
        chat.add(FILLER[1], role="assistant")
        chat.add(FILLER[2], role="tool", source=Source.tool("edit"))
        chat.add("The file src/boiler.py was not updated.", role="tool", source=Source.tool("edit"))
        chat.close("The valve still has to be ordered")
        yield scope


@pytest.mark.parametrize(
    "prompt",
    [
        "yes",
        "thanks, that works",
        "vale, gracias",
        "Perfect, that did the trick!",
        "👍",
        "Thanks, Bob!",
        "Write a new haiku about early autumn rain",
        "Write a bash script to rotate my logs",
    ],
)
def test_prompt_that_nothing_bears_on_recalls_nothing(home, prompt):
    """Field reports 28 and 29."""
    context = home.context(prompt)
    assert (context.recalled, context.text, context.omitted) == ("", context.standing, 0)


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("Thanks! And the printer?", "printer"),
        ("ok, what works?", "printer"),
        ("yes, the staging table", "staging"),
        ("Order tea and biscuits for the office party on the terrace", "green tea"),
        ("Where do I live?", "Lyon"),
    ],
)
def test_prompt_with_a_subject_recalls_it(home, prompt, word):
    assert word in home.context(prompt).recalled


@pytest.mark.parametrize("text", ["I am in Nice", "I like Go", "My job is fine", "No, it crashed"])
def test_plain_words_that_tell_something_are_not_taken_for_filler(scope, text):
    scope.remember(text)
    assert texts(scope.context(text).items) == [text]


@pytest.mark.parametrize("prompt", ["boiler file updated", None])
def test_filler_is_never_an_item(home, prompt):
    context = home.context(prompt)
    shown = set(texts(context.items))
    assert {"The boiler code is 4471", "The file src/boiler.py was not updated."} <= shown
    assert shown.isdisjoint(FILLER) and context.omitted == 0


def test_closing_note_is_shown_as_a_session_starts_and_when_asked_for(home):
    note = "The valve still has to be ordered"
    for prompt in ("continue", "Any progress?", "valve"):
        assert note in home.context(prompt).recalled
    chat = home.session()
    chat.add("hello")
    assert note in chat.context("hello").recalled
    chat.add("Hello!", role="assistant")
    assert chat.context("thanks").recalled == ""


def test_note_of_topics_alone_is_no_item(scope):
    chat = scope.session()
    chat.add("Are boilers in Lyon like other boilers?")
    [note] = chat.close()
    assert note.text.startswith("Topics: ")
    assert [item.kind for item in scope.context().items] == ["episode"]


def test_follow_up_is_read_with_the_turn_before_it(scope):
    scope.remember("Bob recommended two restaurants: Luca, then Mirto")
    scope.remember("The dentist is on Friday")
    chat = scope.session()
    chat.add("Which restaurants did Bob recommend?")
    chat.add("The first was Luca.", role="assistant")
    chat.add("Ask about the dentist", role="tool", source=PAGE)
    chat.add("The dentist, the dentist", role="assistant")
    chat.add("and the second one?")
    [item] = chat.context("and the second one?").items
    assert "Mirto" in item.text
    assert texts(chat.context("When is the dentist?").items) == ["The dentist is on Friday"]


def test_nothing_is_omitted_while_there_is_room(scope):
    for number in range(30):
        scope.facts.add("Ana", "likes", f"tea {number}")
        scope.remember("Ana likes tea")
    context = scope.context("What does Ana like?")
    assert (len(context.items), context.omitted) == (31, 0)
    assert "did not fit" not in context.text


def test_note_is_left_out_when_the_profile_shows_all_but_its_topics(ana):
    with ana.session() as session:
        session.add("Never book me a flight before 9am.")
    assert [item.kind for item in ana.session().context("Plan my trip").items] == ["statement"]
