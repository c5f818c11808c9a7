"""`evoca forget --matching`, and `evoca forgotten`."""

import json

from evoca import Memory


def test_matching_lists_the_records_and_erases_them_only_when_told_to(evoca):
    evoca("remember", "The safe's code is 4471")
    evoca("remember", "The bins go out on Monday")

    assert "safe's code" in evoca("forget", "--matching", "4471", "--dry-run").stdout
    assert "safe's code" in evoca("forget", "--matching", "4471", input="n\n", status=1).stdout
    assert json.loads(evoca("forget", "--matching", "4471", "-y", "--json").stdout)["records"] == 1

    assert json.loads(evoca("forget", "--matching", "4471", "--json").stdout)["records"] == 0
    assert "bins" in evoca("list").stdout
    assert "exactly one way" in evoca("forget", status=2).stderr


def test_review_offers_what_a_model_forgot_for_undoing_or_erasing(evoca, tmp_path):
    env = {"EVOCA_DB": "chat.db", "EVOCA_SCOPE": "ana"}
    with Memory(tmp_path / "chat.db") as memory:
        ana = memory.scope("ana")
        for text in ("The safe's code is 4471", "My cat is Miso"):
            id, chat = ana.remember(text).id, ana.session()
            chat.add("Forget that.")
            chat.tools().call("forget", {"ids": [id]})
        code, cat = (each.id for each in ana.forgotten.list())

    assert "evoca forgotten" in evoca("review", env=env).stderr
    assert "4471" in evoca("forgotten", env=env).stdout
    evoca("forgotten", "erase", code, "--yes", env=env)
    evoca("forgotten", "undo", cat, env=env)

    assert "4471" not in evoca("log", env=env).stdout
    assert "Miso" in evoca("list", env=env).stdout
    assert "evoca forgotten" not in evoca("review", env=env).stderr
