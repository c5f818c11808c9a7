import json

import pytest

from evoca.base.credentials import redact

BODY = "a1B2c3D4" * 5


@pytest.mark.parametrize(
    "secret",
    [
        f"sk-proj-{BODY}",
        f"sk_live_{BODY}",
        "AKIA" + "A1B2" * 4,
        f"github_pat_{BODY}",
        f"xoxb-1234-{BODY}",
        f"AIza{BODY[:35]}",
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_credential_is_replaced_and_its_surroundings_kept(secret):
    found = set()
    redacted = redact(f"use {secret} today", found)
    assert redacted == f"use [redacted {found.pop()}] today"


def test_only_the_password_of_a_url_goes():
    assert redact("amqp://ana:hunter2@queue/x", set()) == "amqp://ana:[redacted password]@queue/x"


@pytest.mark.parametrize(
    "text",
    [
        "the task-management-and-planning-framework",
        "sk-learn-style-estimators-are-composable",
        "https://example.com:8080/@ana",
        "postgresql://ana:${PASSWORD}@host/db",
        "Bearer of bad news, commit 4f2a9c1e4f2a9c1e4f2a9c1e4f2a9c1e4f2a9c1e",
    ],
)
def test_ordinary_text_is_untouched(text):
    found = set()
    assert (redact(text, found), found) == (text, set())


ASSIGNMENTS = [
    ("DB_PASSWORD={}", "swordfish"),
    ("JWT_SECRET={}", "my_super_secret_key"),
    ("DB_PASSWORD={}", "abc,def=ghi"),
    ("  POSTGRES_PASSWORD: {}\n", "SuperSecret"),
    ("password: {}", "Swordfish"),
    ("export AWS_SECRET_ACCESS_KEY={}\nexport AWS_REGION=eu", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzz"),
    ('SMTP_PASS="{}" # for mail', "correct horse battery"),
    ("db:\n  password: {}\n  port: 5432", "swordfish"),
    ("- name: DB_PASSWORD\n  value: {}\n", "swordfish"),
    ("password: |\n  {}\nport: 1", "hunter22"),
    ('{{"clientSecret": "{}", "id": 4}}', "a8Kq~3xLm.9Zt"),
    ("[db]\npassword = {}\n", "Tr0ub4dor&3"),
    ("api_key = '{}'", "9f8e7d6c5b4a39281706"),
    ('password: str = "{}"', "hunter22"),
    ('os.environ["API_TOKEN"] = "{}"', "q7Lm2Xv9Rt4K"),
    ("psql --password {} --host db", "hunter22"),
    ("deploy --api-key={} now", "q7Lm2Xv9Rt4K"),
    ("mysql -u root -p{} shop", "hunter22"),
    ("curl -u ana:{} localhost", "hunter22"),
    ("Authorization: Basic {}", "YW5hOmh1bnRlcjIy"),
    ("Server=db;Password={};Database=shop", "swordfish"),
    ("https://example.com/?access_token={}&page=2", "q7Lm2Xv9Rt4K"),
    ("postgres://ana:{}@db/shop", "p@ss1234"),
    ("<password>{}</password>", "swordfish"),
    ("ENV DB_PASSWORD {}", "hunter22"),
]
PRINTED = {
    "plain": lambda text: text,
    "numbered": lambda text: "\n".join(f"{n:6}→{x}" for n, x in enumerate(text.split("\n"), 1)),
    "escaped": lambda text: json.dumps({"output": f"start\n{text}\n"}),
    "escaped twice": lambda text: json.dumps([json.dumps({"output": f"start\n{text}\n"})]),
}


@pytest.mark.parametrize("printed", PRINTED.values(), ids=PRINTED)
def test_only_the_value_of_a_secret_like_name_goes(printed):
    for form, secret in ASSIGNMENTS:
        found = set()
        kept = redact(printed(form.format(secret)), found)
        assert [kept] == [printed(form.format(f"[redacted {kind}]")) for kind in found], form
        assert redact(kept, again := set()) == kept
        assert not again


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "create(max_tokens=100, token=token, api_key=self.api_key)",
        "def log_in(token: str, password: SecretStr | None = None):",
        "    password: str\n    private_key: Ed25519PrivateKey\n    DB_PASSWORD: SecretStr\n",
        "DB_PASSWORD=${DB_PASSWORD}\nAPI_TOKEN=$TOKEN\nSECRET=$(cat file)\nPASSWORD=\n",
        "password: ${{ secrets.DB_PASSWORD }}",
        'rows.sort(sort_key="name")',
        'password = input("Password: ") or read("other")',
        '{"password": "Enter your password", "next_page_token": "q7Lm2Xv9Rt4K"}',
        'API_KEY_NAME = "OPENAI_API_KEY"\nAPI_KEY=your-key-here\nPWD=/home/ana',
        "Password: must have eight characters. The secret: patience.",
        "Use the --password option, or --token TOKEN",
        "username, password = pair",
        "if password == stored_hash2:",
        "Put it in `<private>` tags, as with a <private key>.",
    ],
)
def test_code_and_prose_about_secrets_are_untouched(text):
    found = set()
    assert (redact(text, found), found) == (text, set())


def test_a_field_of_an_object_is_judged_by_its_name():
    given = {"db": [{"password": "hunter2", "user": "hunter2"}], "token": "the", "key": "a1b2c3"}
    kept = given | {"db": [{"password": "[redacted secret]", "user": "hunter2"}]}
    assert redact(given, set()) == kept


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>x</private> b <PRIVATE>y\nz</Private > c", "a # b # c"),
        ("a <private>x\n\ny", "a #"),
        ("a <private>x <private>y</private> z</private> b", "a # b"),
        ("a </private> b", "a </private> b"),
        ('a <private why="mine">x</private> b', "a # b"),
        ("`<private>`x`</private>`", "`#`"),
        (r'{"a": "\u003cprivate\u003ex\u003c/private\u003e b"}', '{"a": "# b"}'),
    ],
)
def test_private_text_is_left_out(text, kept):
    assert redact(text, set()) == kept.replace("#", "[redacted private text]")
