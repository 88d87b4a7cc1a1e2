"""The manual's commands and programs run, and its links and files exist."""

from contextlib import contextmanager

import pytest

from tests.docs.checks import broken_links, faults_in, missing_files
from tests.docs.pages import Page
from tests.docs.reader import Reader

# Each page, with the fixtures that skip its examples where a pretrained model is out of reach.
PAGES = {
    "CONTRIBUTING.md": [],
    "lfan/starter2/README.md": [],
    "docs/choosing.md": [],
    "docs/glossary.md": [],
    "docs/limits.md": [],
    "docs/papers.md": [],
    "docs/results.md": [],
    "docs/speed.md": [],
    "docs/tutorial-engineer.md": ["siglip"],
    "docs/tutorial-researcher.md": [],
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
def test_a_pages_examples_run_in_order(name, drawn, cli, tmp_path, monkeypatch, request):
    for fixture in PAGES[name]:
        request.getfixturevalue(fixture)
    monkeypatch.chdir(tmp_path)
    with Reader(Page(name), drawn, cli, monkeypatch) as reader:
        for example in RUN[name]:
            with blamed_on(example):
                reader.follow(example)


@pytest.mark.parametrize("example", NOT_RUN, ids=lambda it: it.place)
def test_an_example_that_cannot_run_here(example):
    assert list(faults_in(example)) == []
    pytest.skip(f"{example.place} was checked but not run: {example.not_run}")
