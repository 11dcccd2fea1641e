"""Turn a page into HTML. Every value is escaped, and its control characters made visible."""

import time
from urllib.parse import urlencode

import jinja2
from aiohttp import web
from markupsafe import Markup

from filterd import ids
from filterd.text import printable


class Page:
    def __init__(self, template: str, **values: object) -> None:
        self.template, self.values = template, values


def render(page: Page, status: int = 200, **frame: object) -> web.Response:
    """`frame` is what surrounds a page for someone who is logged in."""
    template = _environment.get_template(f"{page.template}.html")
    html = template.render(page.values, page=page.template, **frame)
    return web.Response(text=html, status=status, content_type="text/html")


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def _percent(share: float) -> str:
    """Rounding never makes a share look like all or nothing."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def _when(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%-d %b %H:%M", then)


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("filterd.web"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals["link"] = _link
_environment.filters.update(
    number="{:,}".format,
    percent=_percent,
    when=_when,
    in_full=lambda moment: time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment)),
    issued_at=ids.issued_at,
)
