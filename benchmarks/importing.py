"""Peak memory as a zipped ChatGPT export grows: `python -m benchmarks.importing FOLDER`.

Each of the folder's transcripts becomes one conversation, repeated under new ids.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from itertools import count, cycle
from pathlib import Path

from benchmarks.labelled import read_lines


def conversation(turns: list[dict], id: str) -> dict:
    mapping, parent = {}, None
    for number, turn in enumerate(turns):
        content = {"content_type": "text", "parts": [turn["text"]]}
        message = {"author": {"role": turn["role"]}, "create_time": turn["at"], "content": content}
        mapping[f"m{number}"] = {"message": message, "parent": parent}
        parent = f"m{number}"
    return {"id": id, "mapping": mapping, "current_node": parent}


def write_export(folder: Path, megabytes: int, path: Path) -> None:
    """All on one line, as ChatGPT writes it."""
    chats = zip(count(), cycle(map(read_lines, sorted(folder.glob("*.jsonl")))))
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        size = 0
        while size < megabytes * 1e6:
            number, turns = next(chats)
            text = json.dumps(conversation(turns, str(number)))
            size += file.write(f"{',' if number else '['}{text}".encode())
        file.write(b"]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabytes", type=int, default=100, help="of JSON, in the larger export")
    arguments = parser.parse_args()
    peaks = []
    for megabytes in (arguments.megabytes // 10, arguments.megabytes):
        with tempfile.TemporaryDirectory() as scratch:
            write_export(arguments.folder, megabytes, Path(scratch, "export.zip"))
            command = [sys.executable, "-m", "evoca", "--db", "store.db", "import", "export.zip"]
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=scratch).pid, 0)
        if status:
            sys.exit("the import failed")
        peaks.append(usage.ru_maxrss / 1024)
        cpu = usage.ru_utime + usage.ru_stime
        print(f"{megabytes} MB of JSON: {cpu:.0f} s of CPU, {peaks[-1]:.0f} MB at the peak")
    print(f"ten times the input: {peaks[1] / peaks[0]:.2f} times the memory")


if __name__ == "__main__":
    main()
