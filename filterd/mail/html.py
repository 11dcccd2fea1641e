"""What a reader sees of an HTML part, in one linear pass with no tree. Never raises."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from filterd.mail import css

MAX_TAGS = 20_000
MAX_HIDDEN_LENGTH = 2000

# A comment, an element whose content is not text, or a tag. Each may run to the end unclosed.
_MARKUP = re.compile(
    r"""<(/[^>]*+
      |!(?=--)(?:[^-]++|-(?!->))*+-{0,2}
      |(?=[sStT])(?i:(?:style\b(?:(?-i:[^<])++|<(?!/style))*+)
                    |(?:script\b(?:(?-i:[^<])++|<(?!/script))*+)|title\b[^<]*+)
      |[a-zA-Z!?][^>"']*+(?:(?<==)(?:"[^"]*+"|'[^']*+')[^>"']*+|["'][^>"']*+)*+)>?""",
    re.VERBOSE,
)
_NAME = re.compile(r"/?[^\s/]*")
_ATTRIBUTE = re.compile(r"""([^\s="'/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_HUGE_ENTITY = re.compile(r"&#\d{100,}")  # html.unescape raises on these
_BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd div dl dt figure footer
    form h1 h2 h3 h4 h5 h6 header hr html img input li main nav ol option p pre section select
    table tbody td textarea tfoot th thead tr ul""".split()  # noqa: SIM905
)
_VOID = frozenset({"area", "base", "br", "col", "hr", "img", "input", "link", "meta", "wbr"})
_STYLING = frozenset({"hidden", "color", "text", "bgcolor", "background"})
_NOT_TEXT = ("!", "?", "script", "title")
_MOST_LEFT_OPEN = 12

# Name, whether it closes, what it puts between words, style, selectors, link.
_Tag = tuple[str, bool, str, css.Style | None, Sequence[str], str]
_IGNORED: _Tag = ("", False, "", None, (), "")


@dataclass(slots=True)
class Page:
    shown: str
    hidden: str
    links: list[str]


def read_html(source: str) -> Page:
    pieces = _MARKUP.split(source, MAX_TAGS)
    shown, links = [pieces[0]], []
    hidden: list[str] = []
    into = shown
    sheet: dict[str, css.Style] = {}
    style = css.PLAIN
    # Each open element, with the style and the destination of the text around it.
    elements: list[tuple[str, css.Style, list[str]]] = []
    for markup, text in zip(pieces[1::2], pieces[2::2], strict=True):
        read = _remembered_tag if len(markup) < css.LONGEST_REMEMBERED else _read_tag
        name, closes, gap, own, selectors, link = read(markup)
        if gap:
            into.append(gap)
        if link:
            links.append(link)
        if closes:
            if elements and elements[-1][0] == name:
                _, style, into = elements.pop()
            else:
                for place in range(len(elements) - 2, max(-1, len(elements) - _MOST_LEFT_OPEN), -1):
                    if not gap and elements[place + 1][0] in _BLOCKS:
                        break  # the end of an inline element does not end a block
                    if elements[place][0] == name:
                        _, style, into = elements[place]
                        del elements[place:]
                        break
        elif name == "style":
            sheet |= css.read_sheet(markup.partition(">")[2].lower())
        elif name:
            elements.append((name, style, into))
            for selector in selectors if sheet else ():
                if selector in sheet:
                    own = (own or css.PLAIN).over(sheet[selector])
            if own:
                style, legible = _cascade(own, style)
                into = shown if legible else hidden
        if text:
            into.append(text)
    return Page(
        _unescape("".join(shown)), _unescape("".join(hidden).lstrip()[:MAX_HIDDEN_LENGTH]), links
    )


def _read_tag(markup: str) -> _Tag:
    markup = markup.lower()
    if markup.startswith(_NOT_TEXT):
        return _IGNORED
    if markup.startswith("style"):
        return "style", False, "", None, (), ""
    name = _NAME.findall(markup)[0]
    gap = " " if name.lstrip("/") in _BLOCKS else ""
    if name.startswith("/"):
        return name[1:], True, gap, None, (), ""
    attributes = {
        key: double_quoted or single_quoted or bare
        for key, double_quoted, single_quoted, bare in _ATTRIBUTE.findall(markup, len(name))[::-1]
    }
    link = attributes.get("href") or attributes.get("src") or attributes.get("action", "")
    if name in _VOID:
        return "", False, gap, None, (), link
    style = css.read_style(attributes["style"]) if "style" in attributes else css.PLAIN
    if name in ("a", "template") or not _STYLING.isdisjoint(attributes):
        style = style.over(_styling(name, attributes))
    selectors = ["." + each for each in attributes.get("class", "").split()]
    if "id" in attributes:
        selectors.append("#" + attributes["id"])
    return name, False, gap, None if style == css.PLAIN else style, selectors, link


def _styling(name: str, attributes: dict[str, str]) -> css.Style:
    """What an element's own attributes, from before CSS, do to its text."""
    ink = css.colour(
        (attributes.get("color") or attributes.get("text", "")).strip(), css.UNKNOWN_INK
    )
    background = css.colour(attributes.get("bgcolor", "").strip(), css.UNKNOWN_BACKGROUND)
    return css.Style(
        gone=name == "template" or "hidden" in attributes or None,
        ink=css.UNKNOWN_INK if "href" in attributes else ink,
        background=css.UNKNOWN_BACKGROUND if attributes.get("background") else background,
    )


# Mail is made from templates, so the same tags come again and again.
_remembered_tag = lru_cache(4096)(_read_tag)


@lru_cache(1024)
def _cascade(own: css.Style, outer: css.Style) -> tuple[css.Style, bool]:
    style = own.over(outer)
    return style, style.is_legible()


def _unescape(text: str) -> str:
    return html.unescape(_HUGE_ENTITY.sub("", text.replace("&nbsp;", " "))) if "&" in text else text
