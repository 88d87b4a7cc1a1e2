"""The blocks, links and anchors of a Markdown page.

HTML comments directly above a block say what cannot run in a test, and why:

    <!-- not run: needs a GPU -->
    <!-- not run `pip install`: lfan is installed already -->

The second form leaves out only the commands that begin with those words.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
LANGUAGES = {"sh": "sh", "bash": "sh", "python": "python", "py": "python", "yaml": "yaml", "yml": "yaml"}
MARK = re.compile(r"<!-- not run(?: `(.+?)`)?: (\S.*?) -->")


@dataclass(frozen=True)
class Example:
    """One shell command, or a whole block of Python or YAML."""

    place: str
    language: str
    text: str
    not_run: str | None  # the reason

    @property
    def file(self):
        """The file that a block is to be saved as, which a comment on its first line names."""
        named = re.match(r"# (\S+\.(?:py|yaml))\n", self.text)
        return named and named[1]


class Page:
    def __init__(self, path):
        self.path = ROOT / path
        self.text = self.path.read_text(encoding="utf-8")
        self.tokens = MarkdownIt("commonmark").enable("table").parse(self.text)

    def examples(self):
        marks = {}
        for token in self.tokens:
            if token.type == "html_block":
                marks |= MARK.findall(token.content)
                continue
            if token.type == "fence" and (language := LANGUAGES.get(token.info)):
                yield from self._examples_in(token, language, marks)
            elif marks:
                raise ValueError(f"{self.path}: the mark {marks} stands above no example")
            marks = {}

    def _examples_in(self, block, language, marks):
        place = f"{self.path.name}:{block.map[0] + 1}"
        texts = commands_in(block.content) if language == "sh" else [block.content]
        if stale := [start for start in marks if not any(text.startswith(start) for text in texts)]:
            raise ValueError(f"{place}: no command begins with {stale}")
        for text in texts:
            reason = next((reason for start, reason in marks.items() if text.startswith(start)), None)
            yield Example(place, language, text, reason)

    def inline(self, *types):
        return [child for token in self.tokens for child in token.children or () if child.type in types]

    def links(self):
        """Those that stay in the repository."""
        targets = [it.attrs.get("href") or it.attrs["src"] for it in self.inline("link_open", "image")]
        return [target for target in targets if not re.match(r"[a-z]+:", target)]

    def anchors(self):
        """As GitHub makes them from the headings."""
        seen = Counter()
        for opening, heading in zip(self.tokens, self.tokens[1:], strict=False):
            if opening.type == "heading_open":
                title = "".join(child.content for child in heading.children)
                anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
                yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
                seen[anchor] += 1


def commands_in(script):
    lines = (line.strip() for line in script.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]
