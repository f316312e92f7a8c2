import json
import re

import pytest
from tests.support.manual import DOCS, REPOSITORY, fences, follow

from fishtools import open_project
from fishtools.documents import parse
from fishtools.install import official
from fishtools.install.config import read_partial
from fishtools.manifest import Manifest
from fishtools.project import parse_settings

READMES = [REPOSITORY / "README.md", REPOSITORY / "README.zh-CN.md"]
MANUAL = sorted(DOCS.glob("*.md"))
PAGES = [*READMES, *MANUAL]
SAMPLES = [(page.name, text) for page in PAGES for info, text in fences(page) if info == ["yaml"]]
OFFICIAL = (*official.BUILT_IN, *official.OPTIONAL)


def samples(*starts):
    return [pytest.param(text, id=page) for page, text in SAMPLES if text.startswith(starts)]


@pytest.mark.parametrize(
    "text", samples("schemaVersion", "steps:", "inputs:", "defaults:", "vars:", "title:")
)
def test_sample_workflow_passes_the_check_and_runs_if_it_needs_nothing(fst, text):
    for name in official.OPTIONAL:
        if f"{name}:" in text or f"{name}." in text:
            fst.add(name)
    named = re.findall(r"(?:\$file|workflow): ([\w./-]+)", text)
    for name in named:
        fst.write(
            f"workflows/{name}",
            "schemaVersion: 1\nid: other\ninputs: { additionalProperties: true, type: object }\nsteps: []",
        )
    path = fst.write("workflows/sample.yaml", text)
    planned = open_project(fst.root).check(path, config=False)
    if (
        set(planned.plugins) <= {"std", "sql"}
        and not named
        and "std:ask" not in text
        and not planned.plan.workflow.inputs.get("required")
    ):
        assert fst.run(path).error is None


@pytest.mark.parametrize("text", samples("plugins:", *(f"{name}:" for name in OFFICIAL)))
def test_sample_settings_fit_their_plugin(text):
    entries = parse(text.encode(), "sample.yaml").entries
    if "plugins" in entries:
        parse_settings(text.encode())
        entries = {
            id: entry.entries.get("config")
            for id, entry in entries["plugins"].entries.items()
            if id in OFFICIAL
        }
    for id, node in entries.items():
        manifest = Manifest.from_json(json.loads(official.manifest_text(id)))
        assert node is None or read_partial(node, manifest, id)[1] == []


@pytest.mark.parametrize(
    "page",
    [
        "getting-started",
        "workflows",
        "loops",
        "recipes",
        "services",
        "background-host",
        "holding",
        "cache",
        "find",
        "resuming",
        "secrets",
        "languages",
        "python",
    ],
)
def test_examples_do_what_the_page_says(page, tmp_path):
    assert follow(DOCS / f"{page}.md", tmp_path) > 0


@pytest.mark.parametrize("page", ["README.zh-CN.md", "docs/getting-started.zh-CN.md"])
def test_chinese_examples_do_what_the_page_says(page, tmp_path, monkeypatch):
    monkeypatch.setenv("FISHTOOLS_LANG", "zh_CN")
    assert follow(REPOSITORY / page, tmp_path) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("readme", READMES, ids=lambda page: page.name)
def test_readme_lists_every_page(readme):
    text = readme.read_text("utf-8")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in text] == []
