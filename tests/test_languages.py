"""Other languages: how their text is read, the model `multilingual`, and `auto`."""

import pickle

import huggingface_hub
import pyarrow.parquet as pq
import pytest
from support import PROSE, SENTENCE, records, write_lines

import rstray
from rstray.core.layout import find_blocks
from rstray.inference.cleaning import clean
from rstray.inference.language import main_language
from rstray.loading import read_manifest

# In each, a concession and then its nucleus.
CONCESSIONS = {
    "de": ["Obwohl es regnete,", "gingen wir nach Hause."],
    "es": ["Aunque llovía,", "salimos de la casa."],
    "fr": ["Bien qu'il pleuve,", "nous sommes partis."],
    "nl": ["Hoewel het regende,", "gingen we naar huis."],
    "pt": ["Embora estivesse chovendo,", "nós saímos de casa."],
    "ru": ["Хотя шёл дождь,", "мы пошли домой."],
    "fa": ["اگرچه باران می‌بارید،", "ما به خانه رفتیم."],
    "zh": ["虽然下雨了，", "我们还是出发了。"],
}
TEXTS = {code: ("" if code == "zh" else " ").join(edus) for code, edus in CONCESSIONS.items()}
ROWS = [
    {"id": "a", "text": SENTENCE, "language": 1},
    {"id": "b", "text": TEXTS["de"], "language": 2},
    {"id": "c", "text": None, "language": 3},
]


@pytest.fixture(scope="module")
def multilingual():
    manifest = read_manifest("multilingual")
    name, revision = manifest.architecture.encoder, manifest.base.revision
    if not huggingface_hub.try_to_load_from_cache(name, "model.safetensors", revision=revision):
        pytest.skip(f"{name} is not in the Hugging Face cache")
    return rstray.load("multilingual")


@pytest.mark.parametrize(
    ("tokenised", "written"),
    [
        ("他 说 ： “ 我们 有 3 个 NLP 模型 。 ”", "他说：“我们有3个NLP模型。”"),
        ("Он сказал : « да » , и ушёл .", "Он сказал: «да», и ушёл."),
        ("آمد ، اما چرا ؟", "آمد، اما چرا؟"),
    ],
)
def test_the_model_reads_tokenised_text_as_it_is_written(tokenised, written):
    one, other = (clean(text, find_blocks(text)).text for text in (tokenised, written))
    assert one == other


def test_a_text_s_language_is_that_of_most_of_it():
    assert {code: main_language(text) for code, text in TEXTS.items()} == {c: c for c in TEXTS}
    assert {main_language(text) for text in (SENTENCE, "OK.", "12", PROSE + TEXTS["de"])} == {"en"}
    assert main_language(" ".join([PROSE[:200], *[TEXTS["de"]] * 60])) == "de"


def test_a_refusal_names_the_models_that_would_do(parser):
    with pytest.raises(rstray.DocumentError, match="--model multilingual or --model auto"):
        parser(" ".join([TEXTS["ru"]] * 9))


def test_every_language_gets_gum_s_relations(multilingual, parser):
    assert multilingual.inventory.relations == parser.inventory.relations
    for code, text in TEXTS.items():
        parsed = multilingual(text)
        assert parsed.edu_texts == CONCESSIONS[code]
        assert parsed.nodes[0][3:5] == ("SN", "adversative-concession"), code


def test_a_corpus_brings_its_own_relations_and_edus(multilingual):
    pcc = multilingual.following("deu.rst.pcc")
    assert pcc(TEXTS["de"]).nodes[0].relation == "concession"
    text = "Wir trafen die Frau, die die Orgel gebaut hat."
    assert [len(each(text).edus) for each in (multilingual, pcc)] == [2, 1]


def test_auto_gives_each_text_its_model_and_records_its_language(multilingual, parser):
    auto = pickle.loads(pickle.dumps(rstray.load("auto")))
    english, russian, blank = auto.pipe([PROSE, TEXTS["ru"], " "])
    assert [each.extra["language"] for each in (english, russian, blank)] == ["en", "ru", None]
    assert (english.nodes, russian.nodes) == (parser(PROSE).nodes, multilingual(TEXTS["ru"]).nodes)


def test_auto_needs_no_download_for_english_and_keeps_a_user_s_column(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("rstray.inference.base.fetch", pytest.fail)
    [record] = records(
        cli("parse", write_lines(tmp_path / "a.jsonl", ROWS[:1]), "--model", "auto")[1]
    )
    assert (record["language"], record["input_language"]) == ("en", 1)
    assert (
        "no output for the corpus"
        in cli("parse", tmp_path, "--model", "auto", "--corpus", "gum")[2]
    )


@pytest.mark.ray
@pytest.mark.usefixtures("cluster", "multilingual")
class TestOnRay:
    @pytest.mark.parametrize("options", [[], ["--rows", "documents"]])
    def test_bulk(self, cli, tmp_path, options):
        rows, out = write_lines(tmp_path / "rows.jsonl", ROWS), tmp_path / "out"
        cli("bulk", rows, "--model", "auto", "--workers", 1, *options, "-o", out)
        found = pq.read_table(
            [*map(str, out.glob("part-*"))], columns=["language", "input_language"]
        )
        wanted = [("en", 1), ("de", 2), (None, 3)][: 3 if options else 2]
        assert [tuple(row.values()) for row in found.to_pylist()] == wanted

    def test_a_dataset(self):
        import ray.data

        found = rstray.parse_dataset(ray.data.from_items(ROWS), model="auto", workers=1).take_all()
        languages = {row["input_language"]: row["language"] for row in found}
        assert languages == {1: "en", 2: "de", 3: None}
