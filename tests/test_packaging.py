import re
import subprocess
import sys
import zipfile

from support import BIN, ROOT, SENTENCE, records

from rstray.core import gum
from rstray.loading import locate


def test_the_wheel_parses_outside_the_checkout_without_torch(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    code = (
        "import sys; sys.modules['torch'] = None; import rstray, rstray.cli.main as cli;"
        f"assert rstray.__file__.startswith({str(tmp_path)!r}); cli.main(['parse', '-'])"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, input=SENTENCE, text=True
    )
    assert len(records(out)[0]["nodes"]) == 1
    for name in ("py.typed", "viewer/web/main.js", "viewer/web/page.html"):
        assert (tmp_path / "rstray" / name).exists()


def test_the_bundled_models_keep_their_sizes():
    for name, limit in {"fast": 40e6, "accurate": 20e6, "multilingual": 20e6}.items():
        assert sum(path.stat().st_size for path in locate(name).iterdir()) <= limit


def test_the_readme_shows_the_real_tree():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    text, tree = re.search(r'echo "(.*)" \|.*\n```\n\n```text\n((?s:.*?))\n```', readme).groups()
    command = [BIN / "rstray", "parse", "-", "--to", "text"]
    assert subprocess.check_output(command, input=text, text=True).strip() == tree


def test_the_guide_shows_the_real_tree_and_its_code_runs(tmp_path, monkeypatch):
    guide = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
    examples = re.findall(r"```(\w+)\n(.*?)```", guide, re.S)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pump.md").write_text(dict(examples)["markdown"])
    command = [BIN / "rstray", "parse", "pump.md", "--to", "text"]
    assert dict(examples)["text"] in subprocess.check_output(command, text=True)
    exec("".join(code for kind, code in examples if kind == "python"), names := {})
    assert {row["relation"] for row in names["rows"]} == {"causal-cause", "contingency-condition"}


def test_the_docs_explain_every_relation(parser):
    page = (ROOT / "docs/relations.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([\w-]+)` \| (.*?) \|", page, re.M))
    assert rows.keys() == gum.MEANINGS.keys() == parser.manifest.inventory.relations
    assert all(meaning.endswith(rows[name]) for name, meaning in gum.MEANINGS.items())
    assert all(example.replace("|", "\\|") in page for example in gum.EXAMPLES.values())


def test_links_between_the_docs_lead_somewhere():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8")):
            assert (path.parent / target).exists(), (path, target)
