"""Each request has its own language: the one that the page's switch has chosen, or else the browser's."""

from __future__ import annotations

import json

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from fishtools_sdk.words import best_language, language, messages, speaking, tr

_COOKIE = "fishtools_language"


def in_requested_language(site: ASGIApp) -> ASGIApp:
    """A script sends neither the cookie nor the header, so it reads English."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        wishes = [request.cookies.get(_COOKIE, ""), *request.headers.get("accept-language", "").split(",")]
        with speaking(best_language(wishes)):
            await site(scope, receive, send)

    return serve


def with_translations(page: str) -> str:
    """The translations are in the page itself, so that they are there before any module runs."""
    spoken = language()
    # With no "<", no text can end the element that holds them.
    words = json.dumps({spoken: messages("fishtools_web", spoken)}, ensure_ascii=False).replace(
        "<", r"\u003c"
    )
    page = page.replace('<html lang="en"', f'<html lang="{spoken.replace("_", "-")}"', 1)
    page = page.replace("{{noscript}}", tr("The workbench needs JavaScript."), 1)
    return page.replace("</head>", f'<script id="words" type="text/plain">{words}</script></head>', 1)
