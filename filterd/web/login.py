"""The login. Every route needs one unless it is named here, so a new page is closed by default."""

import logging
import re
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from filterd.config.web import Web
from filterd.web.daemon import Daemon
from filterd.web.passwords import hash_token, is_password, is_token
from filterd.web.rendering import Page, render
from filterd.web.sessions import THROTTLE_SECONDS, Sessions, Throttle

_OPEN_ROUTES = ("login", "static", "health")
_MOST_LOGIN_BYTES = 4096
_OWN_PATH = re.compile(r"/(?:[a-z][!-~]*)?")

log = logging.getLogger("filterd")


class Login:
    def __init__(self, settings: Web, daemon: Daemon) -> None:
        self._settings, self._daemon = settings, daemon
        self._sessions, self._throttle = Sessions(), Throttle()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/login", self._ask, name="login"),
            web.post("/login", self._enter, name="login"),
            web.post("/logout", self._leave),
        ]

    def form_token(self, request: web.Request) -> str:
        """Empty without a login."""
        session = self._sessions.find(_cookie(request))
        return session.form_token if session else ""

    @web.middleware
    async def require(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        route, form_token = request.match_info.route.name, self.form_token(request)
        if route in _OPEN_ROUTES:
            return await handler(request)
        if route == "metrics":
            if not form_token and not self._has_metrics_token(request):
                raise web.HTTPUnauthorized(
                    text="Send the bearer token from `filterd password --metrics`.\n",
                    headers={"WWW-Authenticate": "Bearer"},  # RFC 6750 section 3
                )
        elif not form_token:
            wanted = request.raw_path if request.method == "GET" else "/"
            raise web.HTTPSeeOther(f"/login?{urlencode({'next': wanted})}")
        elif request.method not in ("GET", "HEAD"):
            sent = str((await _form(request)).get("token"))
            if not is_token(sent, hash_token(form_token)):
                raise web.HTTPForbidden(text="This form is out of date: reload its page.\n")
        return await handler(request)

    def _has_metrics_token(self, request: web.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and is_token(token, self._settings.metrics_token_hash)

    async def _ask(self, request: web.Request) -> web.Response:
        return self._prompt(request, "", 200)

    async def _enter(self, request: web.Request) -> web.Response:
        form = await _form(request.clone(client_max_size=_MOST_LOGIN_BYTES))
        client = request.remote or ""
        if not self._throttle.admits(client):
            refusal = self._prompt(request, "Too many tries. Wait a minute.", 429)
            refusal.headers["Retry-After"] = str(THROTTLE_SECONDS)
            return refusal
        password = str(form.get("password", ""))
        if not await self._daemon.in_thread(is_password, password, self._settings.password_hash):
            log.warning("dashboard login refused client=%s", client)
            return self._prompt(request, "That is not the password.", 403)
        log.info("dashboard login client=%s", client)
        self._throttle.forgive(client)
        onward = web.HTTPSeeOther(_destination(request))
        onward.set_cookie(
            _cookie_name(request),
            self._sessions.start(),
            httponly=True,
            samesite="Strict",
            secure=request.headers["Origin"].startswith("https:"),
        )
        raise onward

    async def _leave(self, request: web.Request) -> web.Response:
        self._sessions.end(_cookie(request))
        onward = web.HTTPSeeOther("/login")
        onward.del_cookie(_cookie_name(request))
        raise onward

    def _prompt(self, request: web.Request, refusal: str, status: int) -> web.Response:
        page = Page(
            "login",
            refusal=refusal,
            next=_destination(request),
            has_password=bool(self._settings.password_hash),
        )
        return render(page, status)


async def _form(request: web.Request) -> dict[str, object]:
    try:
        return dict(await request.post())
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="This form cannot be read.\n") from None


def _destination(request: web.Request) -> str:
    wanted = request.query.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else "/"


def _cookie_name(request: web.Request) -> str:
    """Ports share their cookies (RFC 6265 section 8.5), and each may be a tunnel to a daemon."""
    return "filterd-" + re.sub(r"[^0-9A-Za-z]", "-", request.host)


def _cookie(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")
