"""URLs as Go's `net/url` reads them, for the format `uri` and for CEL's `url()`.

Python's `urlsplit` takes any text apart and refuses next to nothing, so it cannot tell which URLs upstream accepts.
"""

import re
from typing import NamedTuple

_SCHEME = re.compile("([A-Za-z][-+.A-Za-z0-9]*+):")
_CONTROL = re.compile("[\x00-\x1f\x7f]")
_BAD_ESCAPE = re.compile("%(?![0-9a-fA-F]{2})")
_USER = re.compile(r"[-A-Za-z0-9._:~!$&'()*+,;=%@]*")
# Only what is not ASCII may be escaped, and the percent sign itself.
_HOST = re.compile(
    r"""(?:[-A-Za-z0-9._~!$&'()*+,;=:\[\]<>"\x80-\U0010ffff]++|%(?:25|[89a-fA-F][0-9a-fA-F]))*"""
)
_PORT = re.compile("(?::[0-9]*)?")


class Uri(NamedTuple):
    scheme: str
    user: str
    # With its port.
    host: str
    # Empty for one such as `mailto:me`, whose rest is `opaque`.
    path: str
    opaque: str
    query: str
    fragment: str = ""


def parse_request_uri(text: str) -> Uri:
    """An absolute URL or an absolute path, as in an HTTP request: `#` means nothing. Raises ValueError."""
    uri = _parse(text, is_request=True)
    if not uri.scheme and not uri.path.startswith("/") and text != "*":
        raise ValueError(f"{text[:64]!r} is neither an absolute URL nor an absolute path")
    return uri


def parse_url(text: str) -> Uri:
    """Raises ValueError."""
    before, _, fragment = text.partition("#")
    if _BAD_ESCAPE.search(fragment):
        raise ValueError("a URL has an invalid escape")
    return _parse(before, is_request=False)._replace(fragment=fragment)


def _parse(text: str, is_request: bool) -> Uri:
    if _CONTROL.search(text):
        raise ValueError("a URL must not have control characters")
    match = _SCHEME.match(text)
    scheme = match[1].lower() if match else ""
    rest, _, query = text[match.end() if match else 0 :].partition("?")
    if scheme and not rest.startswith("/"):
        return Uri(scheme, "", "", "", rest, query)
    authority = ""
    if rest.startswith("//") and (scheme or not (is_request or rest.startswith("///"))):
        authority, slash, path = rest[2:].partition("/")
        rest = slash + path
    user, _, host = authority.rpartition("@")
    if _BAD_ESCAPE.search(rest) or _BAD_ESCAPE.search(user) or not _USER.fullmatch(user):
        raise ValueError("a URL has an invalid escape or user")
    if not _is_host(host):
        raise ValueError(f"{host[:64]!r} is not a valid host and port")
    return Uri(scheme, user, host, rest, "", query)


def _is_host(host: str) -> bool:
    if host.startswith("["):
        _, bracket, port = host.rpartition("]")
        if not bracket:
            return False
    else:
        port = host[host.rfind(":") :] if ":" in host else ""
    return bool(_PORT.fullmatch(port) and _HOST.fullmatch(host))
