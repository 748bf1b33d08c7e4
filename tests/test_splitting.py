"""How a bulk run's work is cut up, and how it travels. None of this starts Ray."""

import datetime
import json
from dataclasses import replace
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PROSE, SENTENCE, write_lines

import rstray
from rstray import Document, Failure, storage
from rstray.core.record import Token
from rstray.distributed import placement
from rstray.distributed.data import inputs, parts
from rstray.formats.reading import Reader
from rstray.formats.sources import Source, all_sources
from rstray.inference.manifest import Manifest
from rstray.inference.runtime import Runtime
from rstray.loading import locate
from rstray.storage.hashing import id_hashes


def through_shards(path, size):
    """The shards of a file, and the parts that their readers give."""
    reading = inputs.Inputs(Reader())
    shards = inputs.make_shards(all_sources([str(path)]), 0, size, "")

    def run(own):
        return [table.to_pylist()[0] for s in own for table in reading.survey(None, s.as_row())]

    planned, _, _, ids = inputs.surveyed(inputs.survey_rows(shards, run))
    assert ids == id_hashes(item.id for item in Reader().read(all_sources([str(path)])))
    names = [f"part-{s.number:05}-{n:05}" for s in planned for n in range(len(s.part_rows))]
    read = partial(reading.read, True)
    return planned, [parts.unpack(part) for s in planned for part in read(s.as_row(wanted=names))]


LINES = ['{"text": "Hi"}', '{"text": "%s"}' % ("é " * 90), "", " ", "{broken", '[{"text": "a"}]']


@given(
    st.lists(st.sampled_from(LINES), max_size=25),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 20),
)
def test_byte_ranges_give_each_line_once_under_its_own_number(tmp_path_factory, lines, end, size):
    path = tmp_path_factory.getbasetemp() / "lines.jsonl"
    path.write_bytes(end.join([LINES[0], *lines]).encode("utf-8-sig"))
    found = [item for part in through_shards(path, size)[1] for item in part]
    assert found == list(Reader().read(all_sources([str(path)])))


def test_parquet_is_split_by_row_group(tmp_path):
    table = pa.table({"text": [f"Row {n} " * 20 for n in range(100)]})
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=10)
    shards, found = through_shards(path, 200)
    assert 5 <= len(shards) <= 10
    assert [item for part in found for item in part] == list(rstray.read(path))


def test_a_long_document_has_a_part_to_itself(tmp_path):
    texts = ["Hi", "Ho", "Long " * 2000, "Ha"]
    _, found = through_shards(write_lines(tmp_path / "t.jsonl", [{"text": t} for t in texts]), 4000)
    assert [len(part) for part in found] == [2, 1, 1]


def test_parts_follow_the_cluster_s_size_and_the_model_s_speed():
    def part_seconds(model, workers):
        speed = placement.characters_a_second(
            Runtime(model=model, threads=1), Manifest.read(locate(model))
        )
        gibibyte = [Source(storage.File("a", "a", 1 << 30, ""), "jsonl", "a")]
        size = inputs.part_size(gibibyte, workers, speed)
        return (1 << 30) // size, size / speed

    assert part_seconds("fast", 1600)[0] > 5 * 1600
    assert part_seconds("fast", 2)[1] == pytest.approx(180, 0.01)
    assert part_seconds("accurate", 2)[0] > 10 * part_seconds("fast", 2)[0]


def test_a_part_keeps_columns_tokens_and_failures():
    extra = {"day": datetime.date(2020, 1, 2), "price": Decimal("1.50"), "raw": b"\xff"}
    items = [
        Document(id="a", text="Hi", extra=extra),
        Failure("b", "why", "file:2", transient=True),
        Document(text="Hi", extra={"tags": [1, "x", None], "big": 2**70}),
        replace(Document.from_edus(["Hi"]), tokens=(Token(0, 2, ("_",) * 8, True, ("Hi", 1)),)),
    ]
    found = parts.unpack(parts.pack("name", items, typed=True))
    assert (found, found[-1].tokens) == (items, items[-1].tokens)
    assert parts.unpack(parts.pack("name", items))[0].extra["day"] == "2020-01-02"


def test_three_stages_give_what_one_call_gives(parser):
    texts = [PROSE * 4, " ", "Паром отошёл поздно, потому что туман не рассеялся. " * 3, SENTENCE]
    items = [Document(id=str(n), text=text, extra={"n": n}) for n, text in enumerate(texts)]
    for own in (items, items[1:3]):
        part = parts.pack("name", own)
        tokenised = list(map(parser.tokenise, parts.unpack(part)))
        part = parts.with_tokens(part, tokenised, parser.windows(tokenised))
        windows = parts.windows_in(part)
        part = parts.with_encoding(part, parser.encode_windows(windows) if windows else [])
        assert list(parser.attempt(parts.unpack(part))) == list(parser.attempt(own))


def test_a_plan_of_format_1_has_no_extents():
    stored = json.loads('[3, [[["/a.txt", "a.txt", 2, "1"], "text", "a"]], 100, [1]]')
    assert inputs.Shard.from_json(stored).sources[0].extent is None
