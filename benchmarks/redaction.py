"""Redaction's false alarms, recall and speed: `python -m benchmarks.redaction [--show]`.

Needs the `bench` extra. The code is that of the installed packages, which hold no live secret, so
every line that the rules for names change counts as a false alarm, a README's sample password too.
Recall is measured on random secrets, in two sets of formats that others chose: what serializers
write, and the packages' lines in which detect-secrets finds a value, with that value replaced.
Packages are split in two by a hash of their names. Change rules only from what `--show` prints,
which is the first half, and report the second.
"""

import argparse
import configparser
import io
import json
import pprint
import random
import shlex
import string
import sysconfig
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import yaml
from detect_secrets.plugins.keyword import KeywordDetector

from evoca.base.credentials import Reach, redact

SUFFIXES = (".py", ".js", ".ts", ".md", ".rst", ".toml", ".yaml", ".yml", ".cfg", ".ini", ".sh")
NAMES = (
    "DB_PASSWORD", "password", "clientSecret", "AWS_SECRET_ACCESS_KEY", "api-key", "SMTP_PASS",
    "refresh_token", "SECRET_KEY_BASE", "MAILGUN_KEY", "spring.datasource.password", "AccountKey",
)  # fmt: skip
RANDOM = random.Random(0)


def new_secret() -> str:
    """Hexadecimal, letters and digits, base64, or as a password manager makes them."""
    plain = string.ascii_letters + string.digits
    alphabet = RANDOM.choice(("0123456789abcdef", plain, f"{plain}+/", f"{plain}!@#$%^&*-_"))
    return "".join(RANDOM.choices(alphabet, k=RANDOM.choice((16, 20, 32, 40))))


def as_ini(name: str, value: str) -> str:
    parser, file = configparser.RawConfigParser(), io.StringIO()
    parser["main"] = {name: value}
    parser.write(file)
    return file.getvalue()


def as_xml(name: str, value: str) -> str:
    return ElementTree.tostring(ElementTree.Element("db", {name: value}), encoding="unicode")


WRITERS: dict[str, Callable[[str, str], str]] = {
    "JSON": lambda name, value: json.dumps({"db": {name: value, "port": 1}}, indent=2),
    "YAML": lambda name, value: yaml.safe_dump({"db": {name: value, "port": 1}}),
    "YAML, flow": lambda name, value: yaml.safe_dump({name: value}, default_flow_style=True),
    "INI": as_ini,
    "XML": as_xml,
    "Python": lambda name, value: pprint.pformat({name: value}),
    "shell": lambda name, value: shlex.join(["env", f"{name}={value}", "make"]),
    "flag": lambda name, value: shlex.join(["deploy", f"--{name}", value, "-v"]),
    "query": lambda name, value: "https://example.com/?" + urlencode({name: value, "page": 2}),
}


def is_caught(text: str, secret: str) -> bool:
    """Whether no six characters of the secret are left together."""
    kept = redact(text, set())
    return not any(secret[n : n + 6] in kept for n in range(len(secret) - 5))


def written_recall(show: bool) -> None:
    for format, write in WRITERS.items():
        caught = []
        for name in NAMES * 20:
            text = write(name, secret := new_secret())
            numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(text.split("\n"), 1))
            forms = (text, numbered, json.dumps({"output": text}))
            caught += [is_caught(form, secret) for form in forms]
            if show and not all(caught[-3:]):
                print("  missed", repr(text))
        print(f"Recall, {format}: {sum(caught) / len(caught):.1%} of {len(caught)}")


def files(half: int) -> Iterator[tuple[Path, str]]:
    root = Path(sysconfig.get_path("purelib"))
    for package in sorted(root.iterdir()):
        if zlib.crc32(package.name.encode()) % 2 == half:
            for path in sorted(package.rglob("*")):
                if path.suffix in SUFFIXES and path.is_file() and path.stat().st_size < 200_000:
                    yield path, path.read_text("utf-8", "replace")


def on_packages(half: int, show: bool) -> None:
    detector, counts, seen = KeywordDetector(), Counter[str](), set()
    seconds = dict.fromkeys((Reach.FORMATS, Reach.NAMES), 0.0)
    for path, text in files(half):
        lines = []
        for reach in seconds:
            began = time.process_time()
            lines.append(redact(text, set(), reach).split("\n"))
            seconds[reach] += time.process_time() - began
        counts["lines"] += len(lines[0])
        counts["characters"] += len(text)
        for before, after in zip(*lines, strict=True):
            counts["alarms"] += before != after
            if show and before != after:
                print("  alarm", before.strip()[:150])
            lowered = before.lower()
            if len(before) > 300 or not any(w in lowered for w in ("pass", "pwd", "secret", "key")):
                continue
            found = [s.secret_value for s in detector.analyze_line(str(path), before)]
            counts["theirs"] += bool(found)
            if found and before.count(found[0]) == 1 and before.strip() not in seen:
                seen.add(before.strip())
                planted = before.replace(found[0], secret := new_secret())
                counts["caught"] += (caught := is_caught(planted, secret))
                if show and not caught:
                    print("  missed", planted.strip()[:150])
    per = 10_000 / counts["lines"]
    print(f"{counts['lines']:,} lines, {counts['characters'] / 1e6:.0f} million characters")
    print(f"False alarms in 10,000 lines: {counts['alarms'] * per:.2f} ({counts['alarms']})")
    print(f"  detect-secrets' keyword rule: {counts['theirs'] * per:.2f} ({counts['theirs']})")
    print(f"Recall, its lines: {counts['caught']} of {len(seen)}")
    print(f"Time, against formats alone: {seconds[Reach.NAMES] / seconds[Reach.FORMATS]:.1f} times")
    print(f"  {counts['characters'] / seconds[Reach.NAMES] / 1e6:.1f} million characters a second")


def growth() -> None:
    """A ratio near 4 is linear; near 16, quadratic."""
    worst = 0.0
    for unit in ("token=", 'password="', "key ", "<private>", "<private a=", "://a:", "curl "):
        times = []
        for size in (50_000, 200_000):
            began = time.process_time()
            redact(unit * (size // len(unit)), set())
            times.append(time.process_time() - began)
        worst = max(worst, times[1] / times[0])
    print(f"Time for four times as much repetitive text, at worst: {worst:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="list the errors in the first half")
    show = parser.parse_args().show
    written_recall(show)
    on_packages(0 if show else 1, show)
    growth()
