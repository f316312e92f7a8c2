"""Cookies, which last for one request and its redirects."""

from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from fishtools_sdk import Secret


def _pairs(header: str) -> list[str]:
    return [pair.strip() for pair in header.split(";") if pair.strip()]


class RedirectCookies:
    """The caller's own Cookie header, and the cookies that servers set on the way."""

    def __init__(self, given: str) -> None:
        self._given = _pairs(given)
        # By default, a cookie that names no domain would also go to its host's subdomains.
        policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
        self._jar = httpx.Cookies(CookieJar(policy))

    def carry(self, redirect: httpx.Response, following: httpx.Request, *, same_host: bool) -> None:
        """Give the request that follows a redirect the cookies that are its due."""
        replaced = {line.partition("=")[0].strip() for line in redirect.headers.get_list("set-cookie")}
        self._given = [pair for pair in self._given if same_host and pair.partition("=")[0] not in replaced]
        self._jar.extract_cookies(redirect)
        self._jar.set_cookie_header(following)
        # As secrets, since the page at the end may repeat them.
        collected = map(Secret, _pairs(following.headers.get("cookie", "")))
        if header := "; ".join([*collected, *self._given]):
            following.headers["cookie"] = header
