import base64
import http.client
import io
import json
import os
import re
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import requests
from files import docx
from playwright.sync_api import expect
from support import (
    PROSE,
    ROOT,
    RSTRAY,
    SENTENCE,
    STORED,
    STORY,
    family,
    free_port,
    listening_addresses,
    read_as,
    render,
    running,
    wait_until,
)

import rstray
from rstray.formats.catalogue import OUTPUT_FORMATS

pytestmark = pytest.mark.ray
BOOK = "\n\n".join([PROSE] * 400)


class Server:
    def __init__(self, process, port, log):
        self.process, self.port, self.log = process, port, log
        self.url = f"http://127.0.0.1:{port}"

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=120, **options)

    def post(self, body, path="/parse", headers=None, **params):
        return requests.post(
            self.url + path, json=body, params=params, headers=headers, timeout=300
        )

    def metric(self, name, **options):
        return float(re.search(rf"^{name} (.*)", self.get("/metrics", **options).text, re.M)[1])


@contextmanager
def serving(folder, *options, **variables):
    port, log = free_port(), folder / "serve.log"
    environment = {k: v for k, v in os.environ.items() if k != "RSTRAY_API_KEY"} | variables
    with running([*RSTRAY, "serve", "--port", port, *options], log, env=environment) as process:
        wait_until(lambda: "serving on" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield Server(process, port, log)


@pytest.fixture(scope="module")
def server(s3, tmp_path_factory):
    s3.create_bucket(Bucket="served")
    options = ["--max-replicas", 2, "--idle-seconds", 4, "--queue", 6, "--max-body-mb", 1]
    options += ["--allow", "s3://served/in", "--allow", "s3://served/out/"]
    options += ["--allow-read", "s3://served/out/gold", "--upload-seconds", 5]
    options += ["--also-model", STORED / "exported"]
    with serving(tmp_path_factory.mktemp("serve"), *options) as started:
        yield started


def test_the_record_is_the_one_that_python_gives(server, parser):
    assert server.post({"text": PROSE}).json() == parser(PROSE).to_dict()
    assert server.post({"text": PROSE}, "/segment").json() == parser.segment(PROSE).to_dict()
    edus = ["We", "left early."]
    assert server.post({"edus": edus}).json() == parser.from_edus(edus).to_dict()
    assert server.post({"text": ""}).json()["edus"] == []


def test_a_corpus_that_the_model_lacks_is_refused(server):
    assert "no output for the corpus" in server.post({"text": SENTENCE}, corpus="gum").text
    assert server.get("/labels?corpus=gum").status_code == 422


def test_in_a_list_a_bad_document_fails_alone(server):
    found = server.post(
        [{"id": 1, "text": SENTENCE}, {"id": "b", "text": 5}, {"edus": [" "]}]
    ).json()
    assert (found[0]["id"], len(found[0]["nodes"])) == ("1", 1)
    assert found[1] == {"id": "b", "error": "text: Input should be a valid string"}
    assert "blank" in found[2]["error"]


@pytest.mark.parametrize("format", [name for name in OUTPUT_FORMATS if name != "jsonl"])
def test_every_format(server, format):
    alone = server.post({"text": SENTENCE}, to=format).content
    answer = server.post([{"text": SENTENCE}], to=format)
    assert answer.status_code == 200, answer.text
    [member] = answer.json()
    if format == "parquet":
        assert base64.b64decode(member["content"]) == alone
        assert pq.read_table(io.BytesIO(alone))["text"].to_pylist() == [SENTENCE]
    else:
        assert member["content"] == alone.decode()
        assert b"Although" in alone


def test_views_and_the_language_override(server):
    assert server.post({"text": SENTENCE}, summary=5).json()["summary"] == SENTENCE
    body = {
        "text": "Паром отошёл поздно, потому что туман ещё не рассеялся, и мы остались на палубе."
    }
    assert "language" in server.post(body).json()["detail"]
    assert server.post(body, any_language=True).ok


def test_files_and_markup(server, parser):
    data, url = docx(("Heading 1", "Trip"), ("Normal", SENTENCE)), f"{server.url}/parse"
    wanted = parser(read_as("docx", data, "")).to_dict()
    assert requests.post(url, data, params={"from": "docx"}).json() == wanted
    assert requests.post(url, files={"file": ("a.docx", data)}).json() == wanted | {"id": "a"}
    page = f"<h1>Trip</h1><p>{SENTENCE}"
    assert requests.post(url, page, headers={"Content-Type": "text/html"}).json() == wanted
    assert server.post({"text": page}, **{"from": "html"}).json() == wanted
    assert len(requests.post(url, files={"file": ("a.csv", "text\nOne\nTwo")}).json()) == 2
    assert "PDF" in requests.post(url, b"Hi", params={"from": "pdf"}).json()["detail"]
    assert requests.post(url, {"text": "Hi"}).status_code == 415
    assert server.post({"text": "Hi"}, chunks=5, chunk_tokenizer="a/b").status_code == 403


def test_the_model_describes_itself(server, parser):
    assert server.get("/health").ok
    assert server.get("/model").json()["languages"] == ["en"]
    assert len(server.get("/labels").json()) == len(parser.labels)
    assert {"Text", "Record"} <= server.get("/openapi.json").json()["components"]["schemas"].keys()
    before = server.metric("rstray_words_total")
    server.post({"text": SENTENCE})
    assert server.metric("rstray_words_total") == before + 5


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/parse", b'{"text": "a', "JSON"),
        ("/parse", b"{}", "give `text`"),
        ("/parse", b'{"txt": "a"}', "txt"),
        ("/parse", b'"a"', "body"),
        ("/parse", b'{"text": "\\ud800"}', "nicode"),
        ("/parse", b'{"text": "\xff"}', "body"),
        ("/parse", b"[" * 100_000, "body"),
        ("/parse", b'{"input": 5}', "input"),
        ("/parse?to=pdf", b'{"text": "a"}', "to"),
        ("/parse?chunks=-1", b'{"text": "a"}', "positive"),
        ("/segment?to=dis", b'{"text": "a"}', "needs a tree"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_a_4xx_that_names_the_cause(server, path, body, cause):
    answer = requests.post(server.url + path, body, headers={"Content-Type": "application/json"})
    assert answer.status_code in (400, 422)
    assert cause in answer.json()["detail"]


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/parse", headers={"Content-Length": str(10**9)})
    assert connection.getresponse().status == 413
    assert requests.post(f"{server.url}/parse", iter([b" " * (2**20 + 1)])).status_code == 413


@pytest.mark.parametrize(("host", "status"), [("localhost", 413), ("rebound.example", 403)])
def test_a_client_that_sends_all_before_it_reads_gets_the_answer(server, host, status):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/parse", b" " * 30_000_000, {"Host": host})
    assert connection.getresponse().status == status


def test_stalled_uploads_take_no_slot_and_meet_a_deadline(server):
    stalled = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=60) for _ in range(80)]
    for connection in stalled:
        connection.request("POST", "/parse", b"{", {"Content-Length": "100"})
    assert server.post({"text": SENTENCE}).ok
    assert server.metric("rstray_in_flight") == 0
    assert {connection.getresponse().status for connection in stalled} == {408}


def test_work_stops_when_its_caller_has_gone(server):
    def busy():
        replicas = [p for p in family(server.process) if ":rstray:Replica" in " ".join(p.cmdline())]
        return sum(replica.cpu_times().user for replica in replicas)

    connection, before = http.client.HTTPConnection("127.0.0.1", server.port), busy()
    body = json.dumps({"text": "\n\n".join([BOOK] * 5)})
    connection.request("POST", "/parse", body, {"Content-Type": "application/json"})
    wait_until(lambda: busy() > before + 1)
    connection.close()
    wait_until(lambda: server.metric("rstray_in_flight") == 0)
    time.sleep(2)
    before = busy()
    time.sleep(2)
    assert busy() - before < 0.5


def test_no_request_replaces_its_input_or_writes_under_a_read_only_prefix(server, s3):
    gold = render(STORY, "rs3").encode()
    for key in ("out/a.rs3", "out/gold/a.rs3"):
        s3.put_object(Bucket="served", Key=key, Body=gold)
    for source, output, status in [
        ("out/a.rs3", "out/", 403),
        ("out/a.rs3", "out/gold/", 403),
        ("out/a.rs3", "out/gold/b.rs3", 403),
        ("out/gold/a.rs3", "out/copy/", 200),
        ("out/copy/a.rs3", "out/copy/", 422),
        ("out/copy/a.rs3", "out/copy", 422),
    ]:
        body = {"input": f"s3://served/{source}", "output": f"s3://served/{output}"}
        assert server.post(body, to="rs3").status_code == status, body
    for key in ("out/a.rs3", "out/gold/a.rs3"):
        assert s3.get_object(Bucket="served", Key=key)["Body"].read() == gold


def test_without_a_key_only_localhost_is_served(server):
    assert wait_until(lambda: listening_addresses(server.process)) == {"127.0.0.1"}
    assert {process.nice() for process in family(server.process)} == {os.nice(0)}
    assert server.post({"text": "Hi"}, headers={"Host": "rebound.example"}).status_code == 403


def test_an_object_on_s3(server, s3, parser):
    s3.put_object(Bucket="served", Key="in/é a.txt", Body=SENTENCE.encode())
    source, output = "s3://served/in/é a.txt", "s3://served/out/a.rs3"
    assert server.post({"input": source}).json() == parser(SENTENCE).to_dict() | {"id": "é a"}
    assert server.post({"input": source, "output": output}).json()["documents"] == 1
    assert next(rstray.read(output)).nodes[0][:5] == parser(SENTENCE).nodes[0][:5]
    assert server.post({"input": source, "output": source}).status_code == 422
    assert server.post({"input": "s3://served/in/none"}).status_code == 404


@pytest.mark.parametrize(
    "uri",
    ["s3://served/in-secret/a.txt", "s3://served/in/../a.txt", "s3://served/in*", "s3://served"]
    + ["s3://other/in/a.txt", "s3://served/in//a", str(ROOT / "README.md"), "file:///a.txt", "-"],
)
def test_nothing_outside_the_allowed_prefixes_is_touched(server, uri):
    assert server.post({"input": uri}).status_code == 403
    assert server.post({"input": "s3://served/in/a.txt", "output": uri}).status_code == 403


def test_a_prefix_is_a_background_job(server, s3):
    for index in range(3):
        s3.put_object(Bucket="served", Key=f"in/many/{index}.txt", Body=SENTENCE.encode())
    answer = server.post({"input": "s3://served/in/many", "output": "s3://served/out/many"})
    assert answer.status_code == 202

    def ended():
        status = server.get(answer.headers["Location"]).json()
        return status["status"] in ("done", "failed") and status

    assert wait_until(ended).items() >= {"status": "done", "total": 3, "parsed": 3}.items()
    assert [len(document.nodes) for document in rstray.read("s3://served/out/many")] == [1] * 3
    assert server.get("/jobs/none").status_code == 404
    elsewhere = base64.urlsafe_b64encode(b"s3://served/private").decode()
    assert server.get(f"/jobs/0.{elsewhere}").status_code == 404
    for process in family(server.process):
        if re.search(":rstray:(Jobs|Ingress)", " ".join(process.cmdline())):
            process.kill()
    wait_until(lambda: server.get(answer.headers["Location"]).json()["input"] is None)
    assert ended().items() >= {"status": "done", "total": 3, "parsed": 3}.items()


def test_a_long_document_does_not_hold_up_short_ones(server):
    wait_until(lambda: server.metric("rstray_replicas") == 1)
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(server.post, {"text": BOOK})
        wait_until(lambda: server.metric("rstray_in_flight") == 1)
        assert all(server.post({"text": SENTENCE}).ok for _ in range(5))
        assert not long.done()
        assert long.result().ok


def test_overload_sheds_scales_up_survives_a_kill_and_scales_down(server, parser):
    wait_until(lambda: server.metric("rstray_replicas") == 1)
    stop, answers = threading.Event(), []

    def client(number):
        text = f"Part {number}.\n\n{PROSE}"
        wanted = parser(text).to_dict()
        for _ in range(3000):
            answer = server.post({"text": text})
            answers.append((answer.status_code, answer.headers.get("Retry-After")))
            assert not answer.ok or answer.json() == wanted
            if stop.wait(0.05 if answer.ok else 0.5):
                break

    def replicas():
        return [p for p in family(server.process) if ":rstray:Replica" in " ".join(p.cmdline())]

    with ThreadPoolExecutor(24) as pool:
        clients = [pool.submit(client, number) for number in range(24)]
        try:
            wait_until(lambda: server.metric("rstray_replicas") == 2)
            victim = wait_until(replicas)[0]
            victim.kill()
            wait_until(lambda: len(set(replicas()) - {victim}) == 2)
        finally:
            stop.set()
        for done in clients:
            done.result()
    assert set(answers) == {(200, None), (503, "1")}
    wait_until(lambda: server.metric("rstray_replicas") == 1)


def test_a_request_chooses_among_the_models(server):
    assert server.get("/models").json() == ["fast", "exported"]
    found = server.post({"text": STORY.text}, model="exported").json()
    assert len(found["nodes"]) == len(STORY.nodes)
    assert len(server.get("/labels", params={"model": "exported"}).json()) < 10
    assert server.post({"text": "Hi"}, model="accurate").status_code == 422


def test_the_page_parses_and_loses_nothing(server, page):
    def parse(text):
        page.fill("#input", text)
        page.press("#input", "Control+Enter")

    shown = page.locator("#text")
    page.goto(server.url)
    parse(" ")
    expect(page.locator("#message")).to_contain_text("Paste or type")
    parse(BOOK)  # its answer comes after the next one's, and is never shown
    parse("Although <b>it</b> rained, we left.")
    expect(shown).to_have_text("Although <b>it</b> rained, we left.", timeout=60_000)
    page.select_option("#relation", "causal-cause")
    parse("x " * 600_000)
    expect(page.locator("#message")).to_contain_text("more than this server takes")
    parse("Паром отошёл поздно, потому что туман ещё не рассеялся, и мы остались на палубе.")
    expect(page.locator("#message")).to_contain_text("tick “any language”")
    expect(shown).to_contain_text("rained")
    file = {"name": "story.rs3", "mimeType": "text/xml", "buffer": render(STORY, "rs3").encode()}
    page.set_input_files("#file", file)
    expect(shown).to_have_text(STORY.text)
    assert "%" not in page.locator("#details .chip").inner_text()  # the file's own tree
    page.reload()
    expect(shown).to_have_text(STORY.text)
    page.go_back()
    expect(page.locator("#details .chip")).to_have_text("causal-cause")
    assert page.input_value("#input") == "Although <b>it</b> rained, we left."


def test_the_reference_needs_no_internet_and_takes_a_key(server, page):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_role("button", name="Authorize").first).to_be_visible(timeout=60_000)


def test_a_key_is_demanded_text_is_not_logged_and_sigterm_finishes_requests(tmp_path):
    key, logs = {"Authorization": "Bearer sesame"}, tempfile.TemporaryDirectory()
    options = tmp_path, "--ingress-replicas", 2
    with logs as folder, serving(*options, RSTRAY_API_KEY="sesame", RAY_TMPDIR=folder) as server:
        assert all(server.post({"text": "Hi"}, headers=key).ok for _ in range(10))
        assert server.metric("rstray_words_total", headers=key) == 10
        assert server.get("/health").ok
        assert server.post({"text": "Hi"}).status_code == 401
        assert server.post({"text": "Hi"}, headers={"X-API-Key": "wrong"}).status_code == 401
        assert server.post({"input": "s3://served/in/a"}, headers=key).status_code == 403
        assert server.post({"text": ["harbour"]}, headers=key).status_code == 422
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(server.post, {"text": BOOK}, headers=key)
            wait_until(lambda: server.metric("rstray_in_flight", headers=key) == 1)
            server.process.send_signal(signal.SIGTERM)
            assert answer.result().json()["text"] == BOOK
        assert server.process.wait(120) == 0
        assert server.log.read_text() == f"serving on {server.url}\n"
        written = [path for path in Path(folder).rglob("*") if path.is_file()]
        assert written
        assert not any(b"harbour" in path.read_bytes() for path in written)
