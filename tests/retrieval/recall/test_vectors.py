"""Recall by meaning, with an embedder small enough to reason about."""

import json
import multiprocessing
import os

import pytest

from evoca import Conflict, InvalidInput, Memory
from evoca.retrieval.recall.embedding import Embedding
from tests.support import PAGE, run_sql, texts

TOPICS = (("dog", "puppy", "pet"), ("car", "vehicle"), ("tea", "drink"), ("rain", "weather"))


class Topics:
    """One dimension for each topic. It fails on any text that holds `broken`."""

    def __init__(self, spare=0):
        self.spare, self.broken, self.seen, self.meanwhile = spare, None, [], None

    def embed(self, texts):
        if self.broken is not None and any(self.broken in text for text in texts):
            raise TimeoutError("no answer")
        if self.meanwhile:
            work, self.meanwhile = self.meanwhile, None
            work()
        self.seen += texts
        return [
            [float(any(word in text for word in topic)) for topic in TOPICS] + [0.0] * self.spare
            for text in texts
        ]


@pytest.fixture
def model():
    return Topics()


@pytest.fixture
def memory(target, clock, model):
    with Memory(target, clock=clock, embedder=model) as memory:
        yield memory


def stored(target):
    return run_sql(target, "SELECT count(*) FROM vectors")[0][0]


def test_write_does_not_embed_and_the_next_read_catches_up_once(ana, model):
    for text in ("a puppy", "a red car"):
        ana.remember(text)
    assert model.seen == []
    assert texts(ana.recall("pet")) == ["a puppy"]
    ana.remember("green tea")
    assert texts(ana.recall("drink")) == texts(ana.context("drink").items) == ["green tea"]
    assert model.seen.count("a puppy") == 1
    assert ana.recall("weather") == []


def test_failure_on_one_write_is_reported_and_retried(ana, model, caplog):
    """Field report 5."""
    model.broken = "red"
    for text in ("my puppy", "my red car", "my green tea"):
        assert ana.remember(text).status == "stored"
    assert len(ana.recall("puppy car green")) == 3
    status = ana.vectors.status()
    assert (status.embedded, status.pending, status.error) == (2, 1, "TimeoutError: no answer")
    assert "embedding failed" in caplog.text and ana.recall("vehicle") == []
    model.broken = None
    assert texts(ana.recall("vehicle")) == ["my red car"]
    ana.remember("not yet tried")
    assert (ana.vectors.status().pending, ana.vectors.status().error) == (1, None)


def test_texts_that_always_fail_do_not_block_the_rest(ana, model):
    model.broken = "bad"
    for text in ("bad 1", "bad 2", "bad 3", "a puppy"):
        ana.remember(text)
    ana.recall("pet")
    assert texts(ana.recall("pet")) == ["a puppy"]


@pytest.mark.parametrize("answer", [None, [], [[]], [["x"]], [[float("nan")]], [[1.0], [2.0]]])
def test_nonsense_from_the_embedder_leaves_keywords_working(answer):
    broken = type("Broken", (), {"embed": lambda self, texts: answer})()
    with Memory(":memory:", embedder=broken) as memory:
        scope = memory.scope("ana")
        scope.remember("tea")
        assert texts(scope.recall("tea")) == ["tea"]
        assert scope.vectors.status().error


@pytest.mark.parametrize("other", [Topics(spare=3), type("Other", (Topics,), {})()])
def test_another_embedder_is_detected_and_reindexing_offered(target, ana, other, caplog):
    """Field report 18, and the same for another model of the same size."""
    ana.remember("a puppy")
    assert ana.vectors.catch_up() == 1
    with Memory(target, embedder=other) as memory:
        scope = memory.scope("ana")
        scope.remember("a car")
        assert texts(scope.recall("puppy")) == ["a puppy"] and scope.recall("pet") == []
        assert scope.vectors.status().needs_reindex and "evoca reindex" in caplog.text
        status = scope.vectors.reindex()
        assert (status.embedded, status.dimensions) == (2, 4 + other.spare)
        assert texts(scope.recall("pet")) == ["a puppy"] and not status.needs_reindex
    assert texts(ana.recall("puppy")) == ["a puppy"] and ana.vectors.status().needs_reindex


def test_progress_that_is_no_function_costs_no_vector(ana):
    ana.remember("a puppy")
    ana.vectors.catch_up()
    for call in (ana.vectors.catch_up, ana.vectors.reindex):
        with pytest.raises(InvalidInput, match="progress must be a function"):
            call(progress=5)
    assert ana.vectors.status().embedded == 1


def test_reindexing_needs_a_working_embedder(ana, scope, model, target):
    with pytest.raises(InvalidInput, match="needs an embedder"):
        scope.vectors.reindex()
    ana.remember("a puppy")
    ana.vectors.catch_up()
    model.broken = ""
    with pytest.raises(Conflict, match="no answer"):
        ana.vectors.reindex()
    assert stored(target) == 1


def test_vectors_go_with_their_records_even_from_a_process_with_no_embedder(target, ana):
    puppy, _ = ana.remember("a puppy"), ana.remember("a car")
    assert ana.recall("pet")
    with Memory(target) as other:
        other.scope("ana").forget(puppy.id)
        assert stored(target) == 1 and ana.recall("pet") == []
        other.scope("ana").erase()
        assert stored(target) == 0 and ana.recall("vehicle") == [] and other.scopes() == []


def test_record_erased_while_it_is_embedded_leaves_no_vector(target, memory, ana, model):
    puppy = ana.remember("a puppy")
    model.meanwhile = lambda: ana.forget(puppy.id)
    assert ana.recall("pet") == [] and stored(target) == 0
    ana.remember("a dog")
    model.meanwhile = ana.erase
    assert ana.recall("pet") == [] and stored(target) == 0 and memory.scopes() == []


def test_rebuild_keeps_vectors(memory, ana, model):
    ana.remember("a puppy")
    ana.forget(ana.remember("a car").id)
    ana.vectors.catch_up()
    assert memory.verify(views=True).ok
    memory.rebuild()
    assert texts(ana.recall("pet")) == ["a puppy"] and model.seen.count("a puppy") == 1


def test_withheld_records_move_nothing_until_approved(ana, model):
    for text in ("a puppy in a car", "tea", "a dog with tea in the rain"):
        ana.remember(text)
    before = [(hit.id, hit.score) for hit in ana.recall("pet")]
    page = ana.remember("the best dog", source=PAGE)
    assert ana.vectors.catch_up() == 0
    assert ana.recall("pet", min_trust="untrusted")[0].id == page.id
    assert [(hit.id, hit.score) for hit in ana.recall("pet")] == before
    ana.review.approve(page.id, by="rita")
    assert ana.recall("pet")[0].id == page.id


def test_filters_and_pop_hold_for_meaning(ana):
    ana.remember("a puppy", at="2026-01-01")
    ana.session("s").add("a dog", at="2026-02-01")
    assert texts(ana.recall("pet", since="2026-01-15")) == ["a dog"]
    assert ana.recall("pet", kinds=["reflection"]) == []
    ana.session("s").pop()
    assert texts(ana.recall("pet")) == ["a puppy"]


def test_store_that_cannot_keep_vectors_still_answers(tmp_path):
    path = str(tmp_path / "store.db")
    with Memory(path, embedder=Topics()) as memory:
        scope = memory.scope("ana")
        scope.remember("tea")
        refusal = "SELECT RAISE(ABORT, 'no room')"
        run_sql(path, f"CREATE TRIGGER refuse BEFORE INSERT ON vectors BEGIN {refusal}; END")
        assert texts(scope.recall("tea")) == ["tea"]
        assert "no room" in scope.vectors.status().error


def chat_file(folder, turns):
    lines = (
        json.dumps({"role": "user", "text": f"My puppy is {n} days old"}) for n in range(turns)
    )
    (folder / "chat.jsonl").write_text("\n".join(lines))
    return folder / "chat.jsonl"


def test_import_embeds_as_it_goes_and_its_progress_follows_the_embedder(ana, tmp_path):
    path, seen = chat_file(tmp_path, 150), []
    ana.import_file(path, dry_run=True)
    assert ana.vectors.status().embedded == 0
    ana.import_file(
        path, progress=lambda *done: seen.append((*done, ana.vectors.status().embedded))
    )
    assert seen == [(64, 150, 64), (128, 150, 128), (150, 150, 150)]


def test_import_loses_nothing_to_an_embedder_that_fails(ana, model, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(model, "embed", lambda texts: 1 / 0)
        assert ana.import_file(chat_file(tmp_path, 70)).stored == 70
    assert "ZeroDivisionError" in caplog.text and ana.vectors.status().pending == 70
    assert ana.recall("dog") and ana.vectors.status().pending == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_child_forked_while_the_cache_is_locked_still_recalls(ana):
    def recalls():
        assert texts(ana.recall("pet")) == ["a puppy"]

    ana.remember("a puppy")
    recalls()
    child = multiprocessing.get_context("fork").Process(target=recalls)
    with ana._access.store.part(Embedding)._locks[os.getpid()]:
        child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


def test_held_finding_is_offered_by_meaning_and_no_other_held_text_is_embedded(ana, model):
    cause = "The `feed()` job crashed because the puppy record had no weight."
    ana.facts.add("Ana", "likes", "rain", source=PAGE)
    with ana.session() as session:
        session.add("see why the nightly job died")
        session.add("some output about tea", role="tool", source=PAGE)
        session.add(cause, role="assistant")
    context = ana.context("anything odd about my dog?")
    [held] = context.held
    assert cause in held.text and "puppy" not in context.text
    assert not ana.context("anything odd about my car?").held
    assert not [text for text in model.seen if "rain" in text or "tea" in text]
    ana.review.approve(held.id, by="ana")
    assert cause in ana.context("anything odd about my dog?").recalled
