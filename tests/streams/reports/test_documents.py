import json

import msgspec
import pytest
from markdown_it import MarkdownIt  # rich depends on it

from fleetpulse.streams.reports.document import Finding, Formula, Line, Section, Table
from fleetpulse.streams.reports.figures import sparkline
from fleetpulse.streams.reports.markdown import to_markdown
from fleetpulse.streams.reports.text import plain
from tests.support.documents import printed

AWKWARD = [
    "[bold red]x[/] :smile:",
    "\x1b[2J\u202e\r\n# next",
    "a | b \\| c \\",
    "<b>x</b> <!-- &amp;",
    "**a** _b_ __c__ ~~d~~ `e` snake_case",
    "![x](y) [x]: y <http://example.test> a@example.test",
    "# one #",
    "- item",
    "1. item",
    "> quote",
    "---",
    "```",
]


def everywhere(text):
    blocks = [Line(text), Formula(text, text, text), Finding(10, text, "bad", [text], text, text)]
    table = Table.of([f">{text}", f">{text}"], [[text, text]])
    return Section(text, [*blocks, table, Section(text, [Line(text)])])


def parsed(document):
    """The structure that a Markdown reader finds, and the text that it shows."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = [t for top in parser.parse(to_markdown(document)) for t in top.children or [top]]
    tokens = [token for token in tokens if token.content != "<!---->"]
    shown = "".join(token.content for token in tokens if token.type == "text")
    return [token.type for token in tokens if token.type != "text"], shown


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_in_markdown(text):
    structure, shown = parsed(everywhere("WORD"))
    assert parsed(everywhere(text)) == (structure, shown.replace("WORD", plain(text)))


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text_on_a_terminal(text):
    out = printed(everywhere(text))
    assert " ".join(out.split()).count(plain(text)) >= printed(everywhere("WORD")).count("WORD")
    assert out.replace("\n", "").isprintable()


def test_a_document_is_plain_data():
    document = everywhere("x")
    encoded = msgspec.json.encode(document)
    kinds = [block["type"] for block in json.loads(encoded)["blocks"]]
    assert kinds == ["line", "formula", "finding", "table", "section"]
    assert msgspec.json.decode(encoded, type=Section) == document


def test_a_sparkline_has_a_fixed_scale_and_shows_unknown_days():
    assert sparkline([0, None, 0.49, 0.5, 1], 6) == "·▁·▄▅█"
    assert sparkline([0, 0.9, 0.91], 2) == "██"
