import json

import skills_ref


def data(done):
    return json.loads(done.stdout)


def test_skill_is_proposed_approved_compared_and_rolled_back(evoca):
    evoca("skills", "add", "deploy", "Ship it", "tag", "--source", "operator")
    held = data(evoca("skills", "add", "deploy", "Ship it", "-", "--json", input="test\ntag"))
    assert "\n+test\n" in evoca("skills", "diff", "deploy").stdout
    evoca("review", "approve", held["id"], "--by", "rita")
    assert evoca("skills").stdout == "deploy\t2\t0/0 ok\tShip it\n"

    assert evoca("skills", "rollback", "deploy", "--source", "agent").stdout.startswith("quarant")
    assert evoca("skills", "rollback", "deploy").stdout.startswith("stored")
    assert evoca("skills", "show", "deploy").stdout.endswith("---\n\ntag\n")
    evoca("skills", "retire", "deploy")
    assert "retired" in evoca("skills", "show", "deploy", status=1).stderr
    evoca("skills", "restore", "deploy", 2)
    history = data(evoca("skills", "--json", "history", "deploy"))
    assert [skill["status"] for skill in history] == ["retired", "rolled_back", "current"]


def test_folder_moves_between_scopes(evoca, tmp_path):
    evoca("skills", "add", "deploy", "Ship it", "tag", "--source", "operator")
    assert "1 skill written" in evoca("skills", "export", "out").stdout
    assert skills_ref.validate(tmp_path / "out" / "deploy") == []
    (tmp_path / "out" / "deploy" / "run.sh").write_text("true")

    done = evoca("--scope", "ben", "skills", "import", "out")
    assert done.stdout.startswith("deploy: quarantined")
    assert "run.sh" in done.stderr
    assert "no file or folder" in evoca("skills", "import", "absent", status=1).stderr


def test_lessons_of_outcomes_and_reflections_are_listed(evoca):
    evoca("skills", "outcome", "ship v2", "failure", "--session", "s", "--lesson", "Tag first")
    evoca("skills", "reflect", "ship v2", "Drain the queue")
    found = data(evoca("skills", "lessons", "please ship v2", "--json"))
    assert [item["lesson"] for item in found] == ["Drain the queue", "Tag first"]
    assert "no skill" in evoca("skills", "history", "ship", status=1).stderr
