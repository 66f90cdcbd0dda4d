"""The life of vectors: made late, kept in the trash, replaced by a new model, purged."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import onnxruntime
import pytest

from memories.models import Chunk, IndexEntry, Memory, Passage, TermCount
from memories.search import Partition, backfill, embedder, embedding
from tests.memories.search.conftest import BACKGROUND
from tests.support.clients import ok, wait_for

FACT = "Dogs are welcome if they stay on a leash"
BY_MEANING = "may I bring my puppy?"
EMBED = "memories.tasks.embed_due_memories"


def search_status(api):
    return ok(api.get("/status"))["search"]


def row_of(memory):
    return Memory.objects.get(public_id=memory["id"])


@pytest.fixture
def only_this_project(team):
    """Spares the job what other tests have left in the shared database."""
    IndexEntry.objects.exclude(project_id=team.project.pk).update(live=False)


@pytest.fixture
def broken_model(monkeypatch):
    def crash(self, text):
        raise RuntimeError("the model crashed")

    return lambda: monkeypatch.setattr(embedder.Embedder, "encode", crash)


@pytest.mark.usefixtures("only_this_project")
def test_keywords_serve_until_the_model_arrives_and_a_worker_catches_up(
    api, first, settings, model_copy, start_worker, send_job
):
    late = model_copy.with_name("late")
    settings.EMBEDDING_MODEL = str(late)
    api.learn("ada", FACT)
    status = search_status(api)
    assert (status["mode"], status["pending"]) == ("keyword", 1)
    assert str(late) in status["detail"]
    assert (first("leash"), first(BY_MEANING)) == (FACT, None)

    model_copy.rename(late)
    start_worker(THYMA_EMBEDDING_MODEL=str(late))
    send_job(EMBED)
    wait_for(lambda: search_status(api)["pending"] == 0)
    assert search_status(api)["mode"] == "hybrid"
    assert first(BY_MEANING) == FACT


@pytest.mark.usefixtures("only_this_project")
def test_search_by_meaning_goes_on_while_the_model_changes(api, first, settings, model_copy):
    memory = api.learn("ada", FACT)
    settings.EMBEDDING_MODEL = str(model_copy)
    api.learn("ada", BACKGROUND[1])
    assert search_status(api)["pending"] == 1
    assert (first(BY_MEANING), first("giving money back")) == (FACT, BACKGROUND[1])

    assert backfill.embed_due() == 1
    assert search_status(api)["pending"] == 0
    assert (first(BY_MEANING), first("giving money back")) == (FACT, BACKGROUND[1])
    assert Chunk.objects.filter(entry=row_of(memory).pk).count() == 1


def test_a_model_with_other_dimensions_serves_beside_the_old_one(
    api, first, settings, model_copy, monkeypatch
):
    api.learn("ada", FACT)
    settings.EMBEDDING_MODEL = str(model_copy)
    narrower = embedder.current()
    encode = narrower.encode

    def encode_narrowly(text):
        encoded = encode(text)
        return embedder.Encoded(encoded.ids, encoded.tokens[:, :250])

    monkeypatch.setattr(narrower, "encode", encode_narrowly)
    api.learn("ada", BACKGROUND[1])
    assert (first(BY_MEANING), first("giving money back")) == (FACT, BACKGROUND[1])


@pytest.mark.usefixtures("only_this_project")
def test_the_job_finishes_a_long_note(api, monkeypatch):
    monkeypatch.setattr(embedding, "CHUNKS_PER_SINGLE_WRITE", 1)
    note = api.note("ada", "Office", "The lifts are slow today. " * 22 + f"\n\n{FACT}")
    assert search_status(api)["pending"] == 1
    assert backfill.embed_due() == 1
    assert api.recall("ada", BY_MEANING)[0]["id"] == note["id"]


def test_a_damaged_model_leaves_keyword_search_and_is_named(api, first, settings, model_copy):
    (model_copy / "model.onnx").unlink()
    (model_copy / "model.onnx").write_bytes(b"half a download")
    settings.EMBEDDING_MODEL = str(model_copy)
    api.learn("ada", FACT)
    assert first("leash") == FACT
    status = search_status(api)
    assert status["mode"] == "keyword"
    assert "Cannot load" in status["detail"]


def test_a_model_whose_weights_are_in_a_second_file_loads(api, first, settings, model_copy):
    network, whole = model_copy / "model.onnx", model_copy / "whole.onnx"
    network.rename(whole)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(network)
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "model.onnx_data"
    )
    onnxruntime.InferenceSession(whole, options)
    assert network.stat().st_size < (model_copy / "model.onnx_data").stat().st_size
    settings.EMBEDDING_MODEL = str(model_copy)
    api.learn("ada", FACT)
    assert first(BY_MEANING) == FACT


def test_a_crash_of_the_model_fails_neither_a_write_nor_a_search(api, first, broken_model):
    api.learn("ada", BACKGROUND[0])
    broken_model()
    api.learn("ada", FACT)
    assert search_status(api)["pending"] == 1
    assert first("leash") == FACT


def test_restored_and_bootstrapped_memories_need_no_new_embedding(api, broken_model, monkeypatch):
    memory = api.learn("ada", FACT)
    ok(api.post("agents/ada/wipe", json={}))
    assert api.recall("ada", BY_MEANING) == []
    broken_model()
    api.undo()
    ok(api.post("agents/bob/bootstrap", json={"source": "ada"}))
    monkeypatch.undo()
    assert search_status(api)["pending"] == 0
    assert api.recall("ada", BY_MEANING, own=True)[0]["id"] == memory["id"]
    assert api.recall("bob", BY_MEANING, own=True)[0]["text"] == FACT


def test_vectors_of_words_edited_meanwhile_are_not_stored(api, first, settings):
    model, default = embedder.current(), settings.EMBEDDING_MODEL
    settings.EMBEDDING_MODEL = "none"
    memory = api.learn("ada", FACT)
    computed = embedding.compute([row_of(memory)], model)
    api.edit(memory, text=BACKGROUND[0])
    settings.EMBEDDING_MODEL = default
    assert embedding.store(computed) == 0
    assert (first(BY_MEANING), first("leash"), first("snapshot")) == (None, None, BACKGROUND[0])


def test_a_purge_takes_every_derived_row_and_late_vectors_find_no_home(api):
    memory = api.learn("ada", FACT)
    row = row_of(memory)
    derived = [
        IndexEntry.objects.filter(memory=row.pk),
        *(table.objects.filter(entry=row.pk) for table in (Passage, Chunk)),
        TermCount.objects.filter(term=Partition(row.project_id).key("leash")),
    ]
    assert all(rows.exists() for rows in derived)
    ok(api.post(f"memories/{memory['id']}/purge", json={}))
    assert embedding.store(embedding.compute([row], embedder.current())) == 0
    assert not any(rows.exists() for rows in derived)


def fetch_model(environment):
    command = [sys.executable, "-m", "django", "fetch_model", "--settings=thyma_web.settings"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_fetching_needs_the_network_only_once_and_says_why_it_failed(
    server_environment, tmp_path, dead_port
):
    offline = server_environment | {"HF_ENDPOINT": f"http://127.0.0.1:{dead_port}"}
    assert fetch_model(offline).returncode == 0
    failed = fetch_model(offline | {"THYMA_CACHE": str(tmp_path)})
    assert failed.returncode == 1
    # No line about a retry comes between the two.
    _, error = failed.stderr.splitlines()
    assert "Cannot download Xenova/all-MiniLM-L6-v2: " in error
    assert "refused" in error
    assert list((tmp_path / "models").iterdir()) == []


@pytest.fixture
def hub():
    """A mirror of the hub with one model, whose weights are in a file of their own."""
    files = {"tokenizer.json": b"{}", "onnx/model.onnx": b"graph", "onnx/model.onnx_data": b"0101"}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path.split("/", 5)[-1], b"")
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", content.hex())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_web_host_without_a_worker_fetches_the_model_and_its_weights(
    server_environment, tmp_path, hub
):
    environment = server_environment | {
        "HF_ENDPOINT": hub,
        "THYMA_CACHE": str(tmp_path),
        "THYMA_EMBEDDING_MODEL": "acme/large",
    }
    folder = tmp_path / "models" / "acme--large"
    command = [sys.executable, "-m", "thyma_web.serve", "web", "--port=0"]
    with subprocess.Popen(command, env=environment) as web:
        try:
            wait_for((folder / "tokenizer.json").exists, 90)
        finally:
            web.kill()
    assert (folder / "model.onnx").read_bytes() == b"graph"
    assert (folder / "model.onnx_data").read_bytes() == b"0101"


def test_a_process_that_never_embeds_loads_no_model_library(server_environment):
    script = "import django, sys; django.setup(); import memories.tasks; print(*sys.modules)"
    environment = server_environment | {"DJANGO_SETTINGS_MODULE": "thyma_web.settings"}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "memories.search" in loaded.split()
    assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(loaded.split())
