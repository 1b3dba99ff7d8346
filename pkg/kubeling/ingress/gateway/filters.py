"""An HTTPRoute's filters, as steps of the model."""

from collections.abc import Iterator, Sequence

from kubekit.apimachinery.objects import Object
from kubeling.ingress.model import HeaderChange, Match, Pairs, PathChange, Redirect, Step

_USUAL_PORTS = {"http": 80, "https": 443}
_TOKEN_SIGNS = set("!#$%&'*+-.^_`|~")


class Unsupported(Exception):
    """A rule asks for something that we cannot do."""


def steps_of(filters: Sequence[Object], match: Match, listener: Object) -> Iterator[Step]:
    """Raises Unsupported."""
    # A redirect is the answer, so it comes last.
    for each in sorted(filters, key=lambda each: each["type"] == "RequestRedirect"):
        if each["type"] == "RequestHeaderModifier":
            yield _header_change(each["requestHeaderModifier"], of_response=False)
        elif each["type"] == "ResponseHeaderModifier":
            yield _header_change(each["responseHeaderModifier"], of_response=True)
        elif each["type"] == "RequestRedirect":
            yield from _path_change(each["requestRedirect"], match)
            yield _redirect(each["requestRedirect"], listener)
        elif each["type"] == "URLRewrite":
            yield from _path_change(each["urlRewrite"], match)
            if hostname := each["urlRewrite"].get("hostname"):
                yield HeaderChange(of_response=False, set=(("Host", hostname),))
        else:
            raise Unsupported(f"the filter {each['type']} is not supported")


def pairs_of(entries: Sequence[Object], *, ignore_case: bool = True) -> Pairs:
    """Names with their values. Of those with one name, only the first counts. Raises Unsupported."""
    pairs: dict[str, tuple[str, str]] = {}
    for entry in entries:
        name = _checked_name(entry["name"])
        if entry.get("type", "Exact") != "Exact":
            raise Unsupported(f"a match of the type {entry['type']} is not supported")
        if any(
            (character < " " and character != "\t") or character == "\x7f" for character in entry["value"]
        ):
            raise Unsupported(f"the value of {name} has a control character")
        pairs.setdefault(name.lower() if ignore_case else name, (name, entry["value"]))
    return tuple(pairs.values())


def _checked_name(name: str) -> str:
    if not name or not all((each.isascii() and each.isalnum()) or each in _TOKEN_SIGNS for each in name):
        raise Unsupported(f"{name[:80]!r} is not the name of a header")
    return name


def _header_change(modifier: Object, *, of_response: bool) -> HeaderChange:
    removed = tuple(map(_checked_name, modifier.get("remove", [])))
    return HeaderChange(
        of_response, pairs_of(modifier.get("set", [])), pairs_of(modifier.get("add", [])), removed
    )


def _path_change(settings: Object, match: Match) -> Iterator[PathChange]:
    path = settings.get("path")
    if path and path["type"] == "ReplaceFullPath":
        yield PathChange(path["replaceFullPath"])
    elif path:
        yield PathChange(path["replacePrefixMatch"], prefix=match.path)


def _redirect(settings: Object, listener: Object) -> Redirect:
    """A new scheme brings its usual port."""
    scheme = settings.get("scheme")
    port = settings.get("port") or (_USUAL_PORTS[scheme] if scheme else listener["port"])
    scheme = scheme or listener["protocol"].lower()
    return Redirect(settings.get("statusCode", 302), scheme, settings.get("hostname", ""), port)
