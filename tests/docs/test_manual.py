"""The manual's commands and programs run, and its links and files exist."""

import re
from contextlib import contextmanager

import pytest

from tests.builders import require_hub_model
from tests.docs.checks import broken_links, faults_in, missing_files
from tests.docs.pages import ROOT, Page
from tests.docs.reader import Reader

# The changelog is no page of the manual: it names what is gone.
PLACES = ("README.md", "CONTRIBUTING.md", "docs/**/*.md", "lfan/**/*.md")
PAGES = sorted(path.relative_to(ROOT).as_posix() for place in PLACES for path in ROOT.glob(place))
# A page skips if its examples match, and that pretrained model is out of reach.
HUB_MODELS = {
    r"lfan (caption|finetune|search|serve)|starter|siglip": "google/siglip2-base-patch16-224",
    r"quickstart|tiny|lfan-small": "timm/resnet18.a1_in1k",
    r"SmolVLM": "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
}
EXAMPLES = {name: list(Page(name).examples()) for name in PAGES}
RUN = {name: [it for it in examples if not it.not_run] for name, examples in EXAMPLES.items()}
NOT_RUN = [it for examples in EXAMPLES.values() for it in examples if it.not_run]


@contextmanager
def blamed_on(example):
    try:
        yield
    except Exception as error:
        error.add_note(f"In {example.place}: {example.text}")
        raise


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_links_and_files_exist_and_its_examples_parse(name):
    page = Page(name)
    assert list(broken_links(page)) == []
    assert [path for code in page.inline("code_inline") for path in missing_files(code.content)] == []
    assert [f"{it.place}: {fault}" for it in RUN[name] for fault in faults_in(it)] == []


@pytest.mark.parametrize("name", [name for name in PAGES if RUN[name]])
def test_a_pages_examples_run_in_order(name, drawn, cli, tmp_path, monkeypatch):
    for pattern, model in HUB_MODELS.items():
        if any(re.search(pattern, it.text) for it in RUN[name]):
            require_hub_model(model)
    monkeypatch.chdir(tmp_path)
    with Reader(Page(name), drawn, cli, monkeypatch) as reader:
        for example in RUN[name]:
            with blamed_on(example):
                reader.follow(example)


@pytest.mark.parametrize("example", NOT_RUN, ids=lambda it: it.place)
def test_an_example_that_cannot_run_here(example):
    assert list(faults_in(example)) == []
    pytest.skip(f"{example.place} was checked but not run: {example.not_run}")
