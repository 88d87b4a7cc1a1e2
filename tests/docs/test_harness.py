"""The harness notices a page that is wrong."""

from pathlib import Path

import pytest

from lfan import LfanError
from tests.docs.checks import broken_links, faults_in
from tests.docs.pages import Page
from tests.docs.reader import Reader


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "page.md").write_text(text, encoding="utf-8")
        return Page(tmp_path / "page.md")

    return write


@pytest.fixture
def follow(page, drawn, cli, monkeypatch):
    def run(text):
        with Reader(written := page(text), drawn, cli, monkeypatch) as reader:
            for example in written.examples():
                reader.follow(example)

    return run


def test_only_the_broken_links_are_named(page):
    links = "[a](#the-run-folder) [b](page.md#the-run-folder-1) [c](#gone) ![d](gone.png) [e](https://a.test)"
    assert list(broken_links(page(f"# The `run` folder\n## The run folder?\n{links}"))) == [
        "#gone",
        "gone.png",
    ]


def test_a_mark_covers_the_next_block_or_the_commands_that_it_names(page):
    block = "```sh\npip install .\n# a comment\nlfan inspect \\\n  clips\n```\n"
    examples = page(f"<!-- not run: all -->\n{block}<!-- not run `pip`: one -->\n{block}{block}").examples()
    assert [it.not_run for it in examples] == ["all", "all", "one", None, None, None]
    for stale in (f"<!-- not run `conda`: none -->\n{block}", "<!-- not run: none -->\n\nText"):
        with pytest.raises(ValueError, match=r"no (command|example)"):
            list(page(stale).examples())


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "lfan subtitle clip.mp4"),
        ("sh", "lfan train"),
        ("sh", "torchrun -m lfan train a.yaml --output run"),
        ("sh", "sbatch --wrap 'lfan caption clips --format doc'"),
        ("sh", "lfan train experiments/gone.yaml"),
        ("sh", "python benchmarks/run.py cider --gone"),
        ("python", "print(1"),
        ("yaml", "a: {b"),
    ],
)
def test_a_fault_is_found_without_running(page, language, text):
    (example,) = page(f"```{language}\n{text}\n```").examples()
    assert len(list(faults_in(example))) == 1


def test_commands_are_expanded_and_redirected_as_in_a_shell(follow):
    follow("```sh\nexport KIND=csv\nlfan inspect captions*.$KIND --json > out.json  # of captions.csv\n```")
    assert '"annotations"' in Path("out.json").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", ["lfan inspect gone.csv", "cat gone.csv"])
def test_a_command_that_fails_fails_its_page(follow, line):
    with pytest.raises(AssertionError, match=r"gone\.csv"):
        follow(f"```sh\n{line}\n```")


def test_a_program_that_the_harness_does_not_know_is_not_run(follow):
    with pytest.raises(AssertionError, match="Mark it"):
        follow("```sh\ntouch made\n```")
    assert not Path("made").exists()


@pytest.mark.parametrize("text", ["model: {encoder: {widht: 8}}", "streams: {a: {type: gone}}"])
def test_a_fragment_of_yaml_is_checked_against_its_schema(follow, text):
    with pytest.raises(LfanError, match=r"widht|gone"):
        follow(f"```yaml\n{text}\n```")
