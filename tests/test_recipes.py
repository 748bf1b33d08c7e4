"""rstray in other libraries, against the real ones."""

import multiprocessing
import pickle
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from textwrap import indent

import pytest
from support import PROSE, ROOT, SENTENCE, STORED

import rstray


def test_the_page_of_recipes_runs(tmp_path):
    for library in ("datasets", "duckdb", "langchain_text_splitters", "llama_index", "spacy"):
        if not find_spec(library):
            pytest.skip(f"{library} is not installed")
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.S))
    (tmp_path / "recipes.py").write_text(f"if __name__ == '__main__':\n{indent(code, '    ')}")
    subprocess.run([sys.executable, "recipes.py"], cwd=tmp_path, check=True)
    assert len(next(rstray.read(tmp_path / "corrected.rs3")).edus) == 3


def test_a_parser_pickles_by_reference(parser):
    assert len(pickle.dumps(parser)) < 1000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(parser, [SENTENCE, PROSE]) == [parser(SENTENCE), parser(PROSE)]


def test_a_pickle_refuses_another_model_under_its_name(tmp_path):
    pickled = pickle.dumps(rstray.load(shutil.copytree(STORED / "exported", tmp_path / "m")))
    shutil.rmtree(tmp_path / "m")
    shutil.copytree(STORED.with_name("2") / "segmenter-exported", tmp_path / "m")
    with pytest.raises(rstray.ModelError, match="not the model that this parser was pickled with"):
        pickle.loads(pickled)


def test_spacy_gets_every_edu_exactly_and_can_save_them(parser):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("rstray")
    text = "# A\n\nSee **the guide**(which is long)—or ask us.It helps[1].\n\n- one\n- two\n"
    doc = spacy.tokens.Doc(nlp.vocab).from_bytes(nlp(text).to_bytes())
    assert [span.text for span in doc.spans["edus"]] == parser(text).edu_texts
    assert (doc.text, doc._.rst.nodes) == (text, parser(text).nodes)
    assert nlp("")._.rst.edus == ()
