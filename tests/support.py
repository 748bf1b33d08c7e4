"""Texts, trees and helpers that several test files use."""

import io
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
from hypothesis import strategies as st

import rstray
from rstray import Document, Node
from rstray.formats.catalogue import FORMATS, Style
from rstray.formats.text import Content
from rstray.formats.writing import Writer

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests/stored/1"
BIN = Path(sys.executable).parent
RSTRAY = [sys.executable, "-m", "rstray"]
SENTENCE = "Although it rained, we left."
PROSE = (
    "A Winter Crossing\n\n"
    "The ferry left late because the fog had not lifted. Although the crossing is short, most "
    "passengers went below to get warm, and the café sold out of soup before we had cleared the "
    "harbour wall.\n\n"
    '"We\'ll still catch the train," the captain said, but nobody who had made the trip before '
    "believed him. If the wind turns, the boat has to wait outside the port until the tide "
    "rises.\n\n"
    "In the end we arrived on time."
)
LABELS = [("NS", "cause"), ("SN", "cause"), ("NN", "cause"), ("NN", "list"), ("SN", "purpose")]


def document(edus, *nodes, id="d"):
    return replace(Document.from_edus(edus, id=id), nodes=tuple(Node(*node) for node in nodes))


STORY = document(
    ["Although it rained,", "we packed,", "we ate", "and we left.", "The road was empty."],
    (0, 4, 5, "NS", "elaboration-additional"),
    (0, 1, 4, "SN", "adversative-concession"),
    (1, 2, 4, "NN", "joint-sequence"),
    (2, 3, 4, "NN", "joint-sequence"),
    id="story",
)


def chain(length):
    """As deep as a tree can be."""
    nodes = [(0, end - 1, end, "NS", "cause") for end in range(2, length + 1)]
    return document([f"unit {index}." for index in range(length)], *nodes)


def all_trees(start, end):
    if end - start == 1:
        yield []
    for split in range(start + 1, end):
        for left in all_trees(start, split):
            for right in all_trees(split, end):
                yield [(start, split, end), *left, *right]


@st.composite
def documents(draw, words=("one", "two words", "An end.", "a & <b>", "(x) _!y_! )", "né 日本")):
    edus = draw(st.lists(st.sampled_from(words), min_size=1, max_size=14))
    nodes, pending = [], [(0, len(edus))]
    while pending:
        start, end = pending.pop()
        if end - start > 1:
            split = draw(st.integers(start + 1, end - 1))
            nodes.append((start, split, end, *draw(st.sampled_from(LABELS))))
            pending += [(start, split), (split, end)]
    return document(edus, *nodes)


def render(parsed, format, **style):
    return Writer(format=format, style=Style(**style)).to_bytes(parsed).decode()


def read_as(format, content, id="d"):
    data = content if isinstance(content, bytes) else content.encode()
    [parsed] = FORMATS[format].read(Content(io.BytesIO(data), id))
    return parsed


def damaged(data, cuts):
    """Each cut takes some bytes away at a place, and puts others there."""
    for at, gone, put in cuts:
        at %= len(data) + 1
        data = data[:at] + put + data[at + gone :]
    return data


def shape(parsed):
    """What must not change when only the spelling of a text does."""
    return len(parsed.edus), parsed.nodes


def records(text):
    return [json.loads(line) for line in text.split("\n") if line]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(check, seconds=180):
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
        except Exception as error:
            last = error
        time.sleep(0.1)
    raise TimeoutError(f"still waiting: {last!r}")


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def listening_addresses(process):
    return {
        connection.laddr.ip.removeprefix("::ffff:")
        for member in family(process)
        if member.is_running()
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


@contextmanager
def running(command, log, **options):
    with open(log, "wb") as stream:
        process = subprocess.Popen(list(map(str, command)), stdout=stream, stderr=stream, **options)
    try:
        yield process
    finally:
        members = family(process) if process.poll() is None else []
        process.terminate()
        for survivor in psutil.wait_procs(members, timeout=45)[1]:
            survivor.kill()
        process.wait()


@contextmanager
def private_ray(folder):
    """The variables under which a cluster that we start stays on loopback, and calls nobody."""
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with tempfile.TemporaryDirectory() as short:  # the paths of Ray's sockets must be
        yield os.environ | {
            "HOME": str(folder),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "RAY_TMPDIR": short,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled:",
        }


@contextmanager
def ray_head(folder):
    """A cluster on loopback, as `ray start` makes it. Yields its URL and its clients' variables."""
    url = f"http://127.0.0.1:{(dashboard := free_port())}"
    with private_ray(folder) as environment:
        start = [BIN / "ray", "start", "--head", "--block", "--disable-usage-stats", "--num-cpus=2"]
        start += ["--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1"]
        start += [f"--port={free_port()}", f"--dashboard-port={dashboard}"]
        with running(start, folder / "head.log", env=environment):
            wait_until(lambda: b"Ray runtime started" in (folder / "head.log").read_bytes())
            listing = [BIN / "ray", "job", "list", "--address", url]
            wait_until(
                lambda: not subprocess.run(listing, env=environment, capture_output=True).returncode
            )
            yield url, environment


def padded_articles(path, count):
    # Spaces cost the model nothing, and make several parts out of little text.
    rows = [{"id": f"a{n}", "text": f"Part {n}.\n\n{PROSE}" + " " * 30_000} for n in range(count)]
    return write_lines(path, rows)


def trees(*locations):
    return sorted((d.id, d.text, d.edus, d.nodes) for d in rstray.read(*locations))
