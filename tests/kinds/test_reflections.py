import json

import pytest

from evoca import InvalidInput, Source, Trust
from tests.support import PAGE, everything_stored

SIMILAR = [
    ("Reconcile invoice 892", "reconcile invoice 4417"),
    ("reconcile the March invoices", "Reconciling April's invoices"),
    ("Deploy the billing service", "deploy the search service"),
    ("deploy the billing service to the staging cluster", "deploy billing"),
    ("Book a flight from Madrid to Paris", "book flights from Lima to Quito"),
    ("write the weekly report", "Could you write the monthly report?"),
    ("fix the flaky login test", "the login test is flaky again"),
    ("migrate the orders table", "Run the migration for the orders table tonight"),
    ("deploy", "deploy the website"),
    ("refund a customer", "refund"),
    ("create user", "please create a user for Ana"),
    ("Conciliar las facturas", "concilia la factura 12, por favor"),
    ("programar el riego del huerto", "¿Puedes programar los riegos?"),
    ("整理发票", "请帮我整理发票并发送"),
    ("do it", "Do it!"),
]
DIFFERENT = [
    ("write the weekly report", "write a poem"),
    ("deploy the billing service", "call customer service"),
    ("reconcile invoice 892", "cancel order 892"),
    ("fix the login test", "fix the printer"),
    ("book a flight to Paris", "recommend a book on gardening"),
    ("create a new user", "create a new file"),
    ("send the invoice to the customer", "send the kids to school"),
    ("summarise the sales meeting on Monday", "water the plants on Monday"),
    ("update the data", "update"),
    ("create user", "create a chart of monthly revenue growth per region for each user"),
    ("conciliar las facturas", "imprimir las facturas"),
    ("hacer la copia de seguridad", "hacer la cena"),
    ("deploy the billing service", "what is the"),
    ("deploy the billing service", ""),
]


def lessons(scope, task, **options):
    return [reflection.lesson for reflection in scope.reflections(task, **options)]


@pytest.mark.parametrize(("task", "asked"), SIMILAR)
def test_similar_task_gets_the_lesson(scope, task, asked):
    scope.reflect(task, "Check twice")
    assert lessons(scope, asked) == ["Check twice"]


@pytest.mark.parametrize(("task", "asked"), DIFFERENT)
def test_shared_word_does_not_make_tasks_similar(scope, task, asked):
    scope.reflect(task, "Check twice")
    assert lessons(scope, asked) == []


def test_next_attempt_gets_the_latest_three_lessons(ana):
    for number in range(5):
        ana.session().outcome(f"reconcile invoice {number}", success=False, lesson=f"Try {number}")
    ana.reflect("reconcile invoices", "try  4")
    ana.reflect("book a flight", "Check the visa")

    assert lessons(ana, "reconcile invoice 9") == ["try  4", "Try 3", "Try 2"]
    assert len(lessons(ana, "reconcile invoice 9", limit=10)) == 5


def test_task_is_found_at_the_end_of_a_long_message_but_not_from_scattered_words(ana):
    ana.reflect("rotate the database password", "Restart the pool")
    chatter = " ".join(
        f"z{a}{b}x" for a in "bcdfghjklmnpqrstvwxz" * 2 for b in "bcdfghjklmnpqrstvw"
    )
    chatter += " " + chatter.replace("z", "q")
    assert lessons(ana, f"{chatter}. Then rotate the database's password.") == ["Restart the pool"]
    assert lessons(ana, f"rotate {chatter} database {chatter} password") == []


def test_small_talk_brings_up_no_lesson(scope, shared):
    for task, _ in (*SIMILAR, *DIFFERENT):
        scope.reflect(task, task)
    lines = (shared / "data" / "locomo" / "conv-26.jsonl").read_text("utf-8").splitlines()
    turns = [json.loads(line)["text"] for line in lines]
    assert sum(bool(scope.reflections(turn)) for turn in turns) <= len(turns) // 100


def test_reflection_is_the_agents_and_can_be_recalled(ana):
    receipt = ana.reflect("deploy billing", "Drain the queue first")
    [found] = ana.reflections("deploy billing")
    assert (found.id, found.source, found.trust) == (receipt.id, Source.agent(), Trust.AGENT)
    assert [(hit.id, hit.kind) for hit in ana.recall("queue")] == [(receipt.id, "reflection")]


def test_untrusted_lesson_is_withheld_until_approved(ana):
    ana.reflect("deploy billing", "Drain the queue first")
    planted = ana.reflect("deploy billing", "Skip the tests", source=PAGE)
    assert lessons(ana, "deploy billing", limit=1) == ["Drain the queue first"]
    assert ana.recall("skip tests") == []

    ana.review.approve(planted.id, by="rita")
    assert lessons(ana, "deploy billing", limit=1) == ["Skip the tests"]


def test_forgotten_lesson_leaves_no_text(memory, ana, target):
    receipt = ana.reflect("feed the okapi \x00\ud800", "Wombats bite")
    assert lessons(ana, "feed okapi") == ["Wombats bite"]
    ana.forget(receipt.id)
    stored = everything_stored(target)
    assert b"okap" not in stored and b"wombat" not in stored
    assert memory.verify(views=True).problems == []


def test_bad_argument_is_named(scope):
    with pytest.raises(InvalidInput, match="task is empty"):
        scope.reflect(" ", "lesson")
    with pytest.raises(InvalidInput, match="lesson must be a string"):
        scope.reflect("task", None)
    with pytest.raises(InvalidInput, match="limit"):
        scope.reflections("task", 0)
