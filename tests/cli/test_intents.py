"""`evoca intents`, as a real process."""

import json

from evoca import Memory


def test_intent_is_set_fired_snoozed_and_done(evoca, tmp_path):
    added = evoca("intents", "add", "send the quote", "--when", "when Aidan replies", "--json")
    receipt = json.loads(added.stdout)
    assert receipt["reason"] == "due when Aidan writes"
    assert "Nothing is due" in evoca("intents", "due").stderr
    with Memory(tmp_path / "evoca.db") as memory:
        memory.scope("default").session().add("hello", speaker="Aidan")

    [intent] = json.loads(evoca("intents", "due", "--json").stdout)
    assert (intent["id"], intent["trigger"]["senders"]) == (receipt["id"], ["Aidan"])
    evoca("intents", "snooze", receipt["id"], "2d")
    assert "\tsnoozed\t" in evoca("intents", "show", receipt["id"]).stdout
    evoca("intents", "done", receipt["id"])
    assert json.loads(evoca("intents", "--json").stdout) == []
    assert "\tdone\t" in evoca("intents", "list", "--all").stdout


def test_event_fires_an_intent_that_is_then_cancelled(evoca):
    id = evoca("intents", "add", "tell Ben", "--event", "paid", "--standing").stdout.split()[1]
    evoca("intents", "notify", "paid")
    assert "tell Ben" in evoca("context", "anything").stdout
    evoca("intents", "cancel", id)
    assert "cancelled" in evoca("intents", "done", id, status=1).stderr


def test_bad_requests_fail_with_a_reason(evoca):
    assert "Write it like" in evoca("intents", "add", "x", "--when", "pigs fly", status=1).stderr
    assert "no intent" in evoca("intents", "done", "nosuchrecord", status=1).stderr
    assert "THEN" in evoca("intents", "add", status=2).stderr
