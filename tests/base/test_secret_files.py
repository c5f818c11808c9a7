import pytest

from evoca.base.secret_files import arguments_to_record, file_shown_by, result_to_record

NOTE = "[left out: the contents of .env, a file of secrets]"


def test_a_file_of_secrets_is_known_by_its_name():
    secret = [".env", "/a/.env.local", r"C:\app\.ENV", "prod.env", "~/.ssh/id_rsa", "tls.pem"]
    secret += [".netrc", ".npmrc", "/home/ana/.aws/credentials", "server.key", "secrets.yaml"]
    others = [".env.example", ".env.local.sample", "id_rsa.pub", "credentials.py", ".env/bin/pip"]
    assert [path for path in secret + others if file_shown_by({"file_path": path})] == secret


@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "cd app && sudo head -5 './.env' | sort",
        "grep -n URL .env",
        "echo $(cat .env)",
        "git show HEAD:.env",
        "docker exec web cat /app/.env",
        "python -c \"print(open('.env').read())\"",
        ["bash", "-lc", "cat .env"],
    ],
)
def test_the_output_of_a_command_that_shows_one_is_left_out(command):
    call = {"command": command}
    assert result_to_record("A=b", file_shown_by(call)) == NOTE
    assert arguments_to_record(call) == call


@pytest.mark.parametrize(
    "command",
    [
        "source .env && pytest",
        "cp .env.example .env",
        "echo .env >> .gitignore",
        "docker compose --env-file .env up",
        "grep -rn process.env src",
        "grep -r credentials src",
        "git commit -m 'Ignore .env'",
        "ssh -i deploy.pem web uptime",
    ],
)
def test_a_command_that_only_uses_one_is_recorded(command):
    call = {"command": command}
    assert (file_shown_by(call), arguments_to_record(call)) == (None, call)


@pytest.mark.parametrize(
    "command",
    [
        "echo A=b >> .env",
        "cat > .env <<EOF\nA=b\nEOF",
        "echo A=b | tee -a .env",
        "sed -i 's/A=.*/A=b/' .env",
        ["apply_patch", "*** Begin Patch\n*** Update File: .env\n+A=b"],
    ],
)
def test_a_command_that_writes_one_is_left_out(command):
    assert arguments_to_record({"command": command}) == {"command": NOTE}


def test_its_lines_are_left_out_of_a_search_or_a_diff():
    found = "a.py:1:A\n./.env:3:A=b\n./.env-4-C=d\n.env:E=f\n.env.example:1:A=\n.env"
    assert result_to_record(found, None) == f"a.py:1:A\n{NOTE}\n.env.example:1:A=\n.env"
    ours, other = "diff --git a/.env b/.env", "diff --git a/a b/a\n+x"
    assert result_to_record(f"{ours}\n+A=b\n{other}", None) == f"{ours}\n{NOTE}\n{other}"
