"""What every request passes, and every response carries, whatever the page."""

from urllib.parse import parse_qsl

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MOST_FIELDS = 1_000

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", a browser would send its own forms with the origin "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def with_headers(app: ASGIApp) -> ASGIApp:
    """`app`, with the security headers on every response. Only static files are cached."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers["Cache-Control"] = "max-age=3600" if "etag" in headers else "no-store"
            await send(message)

        await app(scope, receive, sending)

    return guarded


async def read_form(request: Request) -> dict[str, list[str]]:
    """The fields of a form from one of our own pages. Raises `HTTPException` for any other."""
    if _is_cross_site(request):
        raise HTTPException(403, "this form was sent from another site, so nothing was done")
    body = await request.body()  # the server's door has limited its size
    try:
        pairs = parse_qsl(body.decode(), True, max_num_fields=_MOST_FIELDS, errors="strict")
    except ValueError:
        raise HTTPException(400, "the form is not UTF-8, or has too many fields") from None
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value.replace("\r\n", "\n"))
    return fields


def is_secure(request: Request) -> bool:
    """Whether the browser speaks TLS, to us or to a proxy. A false claim only hurts its sender."""
    forwarded = request.headers.get("x-forwarded-proto", "")
    origin = request.headers.get("origin", "")
    return any(each.startswith("https") for each in (request.scope["scheme"], forwarded, origin))


def _is_cross_site(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` over TLS and to loopback, and `Origin` with every form."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
