"""The little of CSS that decides whether a reader can see text."""

import re
from typing import NamedTuple

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
# Far from every real colour: a picture, or a name that is not listed below.
UNKNOWN_BACKGROUND: Colour = (-999, 0, 0)
UNKNOWN_INK: Colour = (999, 0, 0)

_NAMED = {
    "white": WHITE,
    "snow": (255, 250, 250),
    "ivory": (255, 255, 240),
    "ghostwhite": (248, 248, 255),
    "whitesmoke": (245, 245, 245),
    "black": BLACK,
}
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|opacity|font-size|font|color|background(?:-color|-image)?"
    r"|(?:max-)?(?:height|width)|overflow|text-indent|left|top|margin-left)\s*+:\s*+([^;!]*+)"
)
_LENGTH = re.compile(r"(-?\d{0,9}\.?\d{1,9})([a-z%]*)")
_HEX = re.compile(r"#?\b([0-9a-f]{6}|[0-9a-f]{3})\b")
_RGB = re.compile(r"rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})(?:[\s,/]+([\d.]+))?")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_PIXELS = {"em": 16.0, "rem": 16.0, "%": 0.16, "pt": 4 / 3}
_SMALLEST_LEGIBLE_PIXELS = 3
_OFF_SCREEN_PIXELS = -500
_CLEAR = ("transparent", "none", "inherit", "initial", "")


class Style(NamedTuple):
    """None leaves what the element inherits."""

    gone: bool | None = None  # no descendant can undo this
    tiny: bool | None = None
    ink: Colour | None = None
    background: Colour | None = None

    def over(self, outer: "Style") -> "Style":
        return Style(
            outer.gone or self.gone,
            outer.tiny if self.tiny is None else self.tiny,
            self.ink or outer.ink,
            self.background or outer.background,
        )

    def is_legible(self) -> bool:
        ink, paper = self.ink or BLACK, self.background or WHITE
        contrast = abs(ink[0] - paper[0]) + abs(ink[1] - paper[1]) + abs(ink[2] - paper[2])
        return not self.gone and not self.tiny and contrast > 48


PLAIN = Style()


def read_style(declarations: str) -> Style:
    """`declarations` is the lower-case content of a style attribute or rule."""
    values = dict(_DECLARATION.findall(declarations))
    if not values:
        return PLAIN
    gone, tiny, ink, background = False, None, None, None
    for name, value in values.items():
        value = value.strip()
        if name == "color":
            ink = colour(value, UNKNOWN_INK)
            tiny = True if value == "transparent" or (ink is None and "rgba" in value) else tiny
        elif name.startswith("background"):
            background = colour(value, UNKNOWN_BACKGROUND) or background
        elif name in ("display", "visibility"):
            gone |= value in ("none", "hidden", "collapse")
        elif name != "overflow" and (length := _LENGTH.match(value)):
            pixels = float(length[1]) * _PIXELS.get(length[2], 1.0)
            if name.startswith("font"):
                tiny = tiny or pixels < _SMALLEST_LEGIBLE_PIXELS
            elif name == "opacity":
                gone |= pixels < 0.1
            elif name.endswith(("height", "width")):
                gone |= pixels <= 1 and "hidden" in values.get("overflow", "")
            else:
                gone |= pixels < _OFF_SCREEN_PIXELS
    return Style(gone or None, tiny, ink, background)


def colour(value: str, unknown: Colour) -> Colour | None:
    """None if what lies behind shows through."""
    if value in _CLEAR:
        return None
    if "url(" in value or "gradient(" in value:
        return unknown
    if found := _RGB.search(value):
        is_clear = found[4] is not None and not found[4].strip("0.")
        return None if is_clear else (int(found[1]), int(found[2]), int(found[3]))
    if found := _HEX.search(value):
        digits = found[1] if len(found[1]) == 6 else "".join(digit * 2 for digit in found[1])
        red, green, blue = bytes.fromhex(digits)
        return red, green, blue
    return _NAMED.get(value, unknown)


def read_sheet(sheet: str) -> dict[str, Style]:
    """Styles by `.class` and `#id`. Rules under `@media` and the like apply only sometimes."""
    styles = {}
    depth = 0
    for rule in _COMMENT.sub("", sheet).split("}"):
        selectors, *nested = rule.split("{")
        if depth == 0 and len(nested) == 1 and (style := read_style(nested[0])) != PLAIN:
            for selector in selectors.split(","):
                styles[selector.strip().lstrip("abcdefghijklmnopqrstuvwxyz")] = style
        depth = max(0, depth + len(nested) - 1)
    return styles
