"""What a reader sees of an HTML part, in one linear pass with no tree. Never raises."""

import html
import re
from dataclasses import dataclass
from functools import lru_cache

from filterd.mail import css

MAX_TAGS = 20_000

# A comment, an element whose content is not text, or a tag. Each may run to the end unclosed.
_MARKUP = re.compile(
    r"""<(!--.*?(?:-->|\Z)
      |(?i:style\b.*?(?:</style|\Z)|script\b.*?(?:</script|\Z)|title\b[^<]*+)
      |[a-zA-Z/!?](?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+)>?""",
    re.DOTALL | re.VERBOSE,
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
_NOT_TEXT = ("!", "?", "script", "title")
_LONGEST_REMEMBERED_TAG = 1000

# Name, whether it closes, what it puts between words, style, selectors, link.
_Tag = tuple[str, bool, str, css.Style | None, tuple[str, ...], str]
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
    # Only elements that change the style are kept: name, open count then, and the outer style.
    styled: list[tuple[str, int, css.Style, list[str]]] = []
    open_counts: dict[str, int] = {}
    for markup, text in zip(pieces[1::2], pieces[2::2], strict=True):
        read = _remembered_tag if len(markup) < _LONGEST_REMEMBERED_TAG else _read_tag
        name, closes, gap, own, selectors, link = read(markup)
        if gap:
            into.append(gap)
        if link:
            links.append(link)
        if closes:
            if count := open_counts.get(name):
                open_counts[name] = count - 1
                if styled and styled[-1][0] == name and styled[-1][1] == count:
                    _, _, style, into = styled.pop()
                elif styled and gap:  # a block's end also ends what was left open inside it
                    for position in range(len(styled) - 1, max(-1, len(styled) - 9), -1):
                        if styled[position][:2] == (name, count):
                            _, _, style, into = styled[position]
                            del styled[position:]
                            break
        elif name == "style":
            sheet |= css.read_sheet(markup.partition(">")[2].lower())
        elif name:
            count = open_counts[name] = open_counts.get(name, 0) + 1
            for selector in selectors if sheet else ():
                if selector in sheet:
                    own = (own or css.PLAIN).over(sheet[selector])
            if own:
                styled.append((name, count, style, into))
                style, legible = _cascade(own, style)
                into = shown if legible else hidden
        if text:
            into.append(text)
    return Page(_unescape("".join(shown)), _unescape("".join(hidden)), links)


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
    style, selectors, link = css.PLAIN, [], ""
    for key, double_quoted, single_quoted, bare in _ATTRIBUTE.findall(markup, len(name)):
        value = (double_quoted or single_quoted or bare).strip()
        if key == "style":
            style = css.read_style(value).over(style)
        elif key in ("href", "src", "action"):
            link = value
        elif key == "class":
            selectors += ["." + each for each in value.split()]
        elif key == "id":
            selectors.append("#" + value)
        elif key == "hidden":
            style = style._replace(gone=True)
        elif key == "color":
            style = style.over(css.Style(ink=css.colour(value, css.UNKNOWN_INK)))
        elif key == "bgcolor":
            style = style.over(css.Style(background=css.colour(value, css.UNKNOWN_BACKGROUND)))
        elif key == "background":
            style = style._replace(background=css.UNKNOWN_BACKGROUND)
        elif key == "text":
            style = style.over(css.Style(ink=css.colour(value, css.UNKNOWN_INK)))
    if name == "template":
        style = style._replace(gone=True)
    if name in _VOID:
        return "", False, gap, None, (), link
    return name, False, gap, None if style == css.PLAIN else style, tuple(selectors), link


# Mail is made from templates, so the same tags come again and again.
_remembered_tag = lru_cache(4096)(_read_tag)


@lru_cache(1024)
def _cascade(own: css.Style, outer: css.Style) -> tuple[css.Style, bool]:
    style = own.over(outer)
    return style, style.is_legible()


def _unescape(text: str) -> str:
    return html.unescape(_HUGE_ENTITY.sub("", text.replace("&nbsp;", " "))) if "&" in text else text
