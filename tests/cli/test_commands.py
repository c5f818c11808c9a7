"""The real command, in a real process."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from evoca import Memory
from tests.command import in_this_process, run_command


def test_demo_shows_a_rule_and_an_allergy_that_nobody_asked_for(evoca):
    shown = json.loads(evoca("demo", "--json").stdout)["after"]
    assert "shellfish" in shown["standing"] and "without asking me" in shown["standing"]
    assert "Crab Shack" not in shown["text"]


def test_demo_leaves_a_store_that_its_own_hints_explore(evoca):
    hints = re.findall(r"^evoca (.*)", evoca("demo").stdout, re.M)
    assert hints
    evoca("demo")
    for hint in hints:
        assert evoca(*shlex.split(hint)).stdout


@pytest.mark.slow
def test_real_conversation_goes_in_and_a_cited_context_comes_out(evoca, shared):
    transcript = shared / "data/locomo/conv-26.jsonl"
    assert "419 turns stored" in evoca("import", transcript).stdout
    assert "0 turns stored; 419 already there" in evoca("import", transcript).stdout
    context = evoca("context", "When did Caroline go to the support group?", "--budget", 500)
    assert re.search(r"8 May 2023\n§\w+ Caroline .*2023-05-07.* I went to a LGBTQ", context.stdout)


def test_store_and_scope_come_from_flags_in_either_place_or_the_environment(evoca, target):
    evoca("--db", target, "remember", "I like tea", "--scope", "ana")
    found = evoca("recall", "tea", "--json", env={"EVOCA_DB": target, "EVOCA_SCOPE": "ana"})
    [hit] = json.loads(found.stdout)
    assert (hit["text"], hit["trust"], hit["source"]["kind"]) == ("I like tea", "user", "user")
    assert json.loads(evoca("--db", target, "recall", "tea", "--json").stdout) == []


def test_every_data_command_prints_json(evoca):
    def run(*arguments, **options):
        return json.loads(evoca(*arguments, "--json", **options).stdout)

    assert run("import", "-", input='{"text": "I like tea"}')[0]["stored"] == 1
    page = run("remember", "-", "--source", "https://example.com/", input="tea on a page")
    assert run("context", "tea")["withheld"] == 1
    assert run("review") == []
    assert run("review", "approve", page["id"], "--by", "rita")["trust"] == "operator"
    assert run("policy", "--trust-tool", "crm")["trusted_tools"] == ["crm"]
    erased = run("forget", page["id"], "--yes")
    assert erased == {"records": 1, "remains": None, "holders": [], "leftovers": []}
    assert [entry["status"] for entry in run("log")][1:3] == ["stored", "erased"]
    assert run("rebuild") == {"scopes": 1}
    assert run("export", "all.jsonl") == run("--db", "copy.db", "restore", "all.jsonl")
    assert run("--db", "copy.db", "verify", "--views")["ok"]
    assert run("erase", input="y\n")["records"] == 1
    assert run("scopes") == []


def test_pipe_gets_one_plain_line_a_hit_and_no_escape_codes(evoca):
    evoca("remember", "tea\n\x1b]0;title\x07[red]two[/red]\tlines")
    [line] = evoca("recall", "tea").stdout.splitlines()
    assert line.split("\t")[2:] == ["user", r"tea \x1b]0;title\x07[red]two[/red] lines"]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_terminal_gets_a_table_in_which_markup_is_text(evoca, tmp_path):
    import pty

    evoca("remember", "tea [red]x[/red] \x1b[2J")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "evoca", "--db", tmp_path / "evoca.db", "recall", "tea"]
    subprocess.run(command, stdout=theirs, check=True, env={**os.environ, "COLUMNS": "100"})
    shown = os.read(ours, 10_000).decode()
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert "───" in shown and "[red]x[/red]" in shown and "\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["remember", " "], 1, "text is empty"),
        (["import", "absent.jsonl"], 1, "cannot read absent.jsonl"),
        (["import", "."], 1, "holds no file"),
        (["verify"], 1, "no store at evoca.db"),
        (["remember", "x", "--at", "1/2/2026"], 1, "ambiguous"),
        (["remember", "x", "--source", "friend:ana"], 2, "a source's kind"),
        (["recall", "x", "--limit", "0"], 2, "--limit"),
        (["recal"], 2, "No such command"),
    ],
)
def test_failure_has_a_status_and_a_cause(evoca, arguments, status, message):
    assert message in evoca(*arguments, status=status).stderr


def test_reading_creates_no_store(evoca, tmp_path):
    assert "no store at evoca.db" in evoca("context", "tea").stderr
    assert list(tmp_path.iterdir()) == []


def test_erasure_needs_confirming(evoca):
    evoca("remember", "I like tea")
    assert "nothing was changed" in evoca("erase", status=1).stderr
    assert "I like tea" in evoca("recall", "tea").stdout


def test_altered_file_fails_verify(evoca, tmp_path):
    evoca("remember", "I owe 10 euros")
    store = tmp_path / "evoca.db"
    store.write_bytes(store.read_bytes().replace(b"10 euros", b"99 euros"))
    assert "event 2" in evoca("verify", status=1).stdout


@pytest.mark.slow
def test_context_command_loads_no_heavy_library(evoca_process):
    evoca_process("remember", "I like tea")
    loaded = evoca_process("context", "tea", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    heavy = "rich pydantic psycopg pyoxigraph yaml numpy dateutil asyncio temporalio"
    assert re.findall(rf"\| +({heavy.replace(' ', '|')})$", loaded, re.M) == []
    assert re.search(r"\| +click$", loaded, re.M)


@pytest.mark.slow
def test_pipe_gets_utf8_whatever_the_system_s_code_page(evoca, tmp_path):
    evoca("remember", "我下周去北京出差")
    program = (
        "import sys; sys.stdout.reconfigure(encoding='cp1252');"
        "from evoca.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "--db", "evoca.db", "--scope", "default"]
    done = subprocess.run([*command, "recall", "北京"], cwd=tmp_path, capture_output=True)
    assert "我下周去北京出差".encode() in done.stdout
    assert "`evoca scopes`" in evoca("--scope", "typo", "recall", "北京").stderr


def test_json_flag_holds_before_a_subcommand_too(evoca):
    evoca("intents", "add", "Call Ben", "--event", "landed")
    before, after = evoca("intents", "--json", "list"), evoca("intents", "list", "--json")
    assert json.loads(before.stdout) == json.loads(after.stdout) != []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_standard_input_is_decoded_as_a_file_is(tmp_path, encoding):
    text = "Zoë lives in Kraków.\r\nShe likes 寿司."
    piped = text.encode(encoding)
    run_command(in_this_process, tmp_path, "blocks", "set", "zoe", "-", input=piped)
    with Memory(tmp_path / "evoca.db") as memory:
        assert memory.scope("default").blocks.get("zoe").text == text


def test_standard_input_in_a_legacy_code_page_is_refused(tmp_path):
    piped = "Zoë".encode("cp1252")
    done = run_command(in_this_process, tmp_path, "remember", "-", input=piped, status=1)
    assert "standard input is not UTF-8" in done.stderr
