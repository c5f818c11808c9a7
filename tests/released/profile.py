"""An export with statements, findings, a forgetting, synced documents and a time zone.

`python -m tests.released.profile NAME FOLDER` writes NAME.jsonl. FOLDER is a scratch folder for the
documents, which the export names.
"""

import sys
from pathlib import Path

from evoca import Memory
from tests.released.store import HERE, OPERATOR
from tests.support import PAGE, Clock


def write(memory, clock, folder):
    ana = memory.scope("ana", owner="Ana", timezone="Europe/Madrid")
    for said in ("I'm allergic to sesame.", "I love jazz.", "I don't like jazz any more."):
        with ana.session() as session:
            session.add(said)
        clock.advance(days=1)
    ana.profile.update(ana.profile.add("Answer in Spanish.", category="rule").id, "Be brief.")
    ana.profile.end(ana.profile.add("I drive a Saab.", category="detail").id)

    for job in ("export", "backup"):
        with ana.session() as session:
            session.add(f"the nightly {job} crashes")
            session.add("a search result", role="tool", source=PAGE)
            session.add(f"The {job} crashed because `{job}_all` loads every row.", role="assistant")
    ana.review.approve(ana.context("the export crashes again").held[0].id, by="rita")

    with ana.session() as session:
        secret = session.add("The interview at Initech is on Friday")
        session.add("Forget that, please")
        session.tools().call("forget", {"ids": [secret.id]})

    for days in (14, 30):
        (folder / "policy.md").write_text(f"# Refunds\n\nRefunds take {days} days.\n", "utf-8")
        ana.documents.sync(folder, source=OPERATOR)


if __name__ == "__main__":
    export, folder = HERE / f"{sys.argv[1]}.jsonl", Path(sys.argv[2])
    if export.exists():
        sys.exit(f"{export.name} exists, and a released export is never written again")
    with Memory(":memory:", clock=(clock := Clock())) as memory:
        write(memory, clock, folder)
        memory.export(export)
