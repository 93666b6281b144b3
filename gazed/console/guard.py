"""Who may use the console.

Any web page that the operator visits can send requests to a loopback port, so `Origin` is checked;
a page can also point its own name at 127.0.0.1 and so become its origin, so `Host` is checked too.
"""

import hmac
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from gazed.config import ConsoleSettings

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # the token is in the pages' addresses
    "Cache-Control": "no-cache",  # an upgrade must not mix old modules with new
}


def _hostname(authority: str) -> str | None:
    try:
        return urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


def _as_pasted(token: str) -> bytes:
    """The token with + for a space, since a + that is pasted into an address arrives as one."""
    return token.replace(" ", "+").encode(errors="replace")


def guard(settings: ConsoleSettings) -> Middleware:
    hosts = {_hostname(host) for host in ("localhost", settings.address, *settings.hosts)} - {None}
    origins = {origin.lower().rstrip("/") for origin in settings.origins}

    def admit(request: web.Request) -> None:
        host = request.headers.get("Host", "").lower()
        own_address = request.get_extra_info("sockname", ("localhost",))[0]
        if _hostname(host) not in {*hosts, own_address}:
            raise web.HTTPForbidden(text="This host name is not in `hosts` under [console].")
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in {f"http://{host}", *origins}:
            raise web.HTTPForbidden(text="This page's origin is not in `origins` under [console].")
        # The static files are the package's own source, and browsers fetch them without the token.
        if settings.token and not isinstance(request.match_info.route.resource, web.StaticResource):
            given = request.query.get("token", "")
            if not hmac.compare_digest(_as_pasted(given), _as_pasted(settings.token)):
                raise web.HTTPUnauthorized(
                    text="The token is missing or wrong. Add ?token= and the one under [console]. "
                    "In it, write any % as %25, & as %26 and # as %23."
                )

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        headers = dict(_HEADERS)
        if origin := request.headers.get("Origin"):
            # Lets a listed experiment import the browser client, and any other read its refusal.
            headers |= {"Access-Control-Allow-Origin": origin, "Vary": "Origin"}
        try:
            admit(request)
            response = await handler(request)
        except web.HTTPException as refusal:
            refusal.headers.update(headers)
            raise
        for name, value in headers.items():
            response.headers.setdefault(name, value)
        return response

    return middleware
