import json


def test_a_statement_is_added_changed_traced_and_ended(evoca):
    def id_of(*arguments):
        return json.loads(evoca("profile", *arguments, "--json").stdout)["id"]

    first = id_of("add", "Answer in French.", "--category", "rule")
    second = id_of("update", first, "Answer in Spanish.")
    assert "Spanish" in evoca("profile", "--category", "rule").stdout
    assert "Spanish" in evoca("context", "Explain mortgages").stdout
    assert "French" in evoca("profile", "history", second).stdout
    assert "replaced by" in evoca("profile", "end", first, status=1).stderr

    evoca("profile", "end", second)
    assert json.loads(evoca("profile", "--json").stdout) == []
