"""Which form of an answer a client gets: the first in its Accept header that the server can give.

An offer names a media type, and may ask for the object `as` something else. `kubectl get` sends

    application/json;as=Table;v=v1;g=meta.k8s.io, application/json

which means: a table if there is one, and otherwise the objects. Upstream's twin is endpoints/handlers/negotiation.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from kubekit.apimachinery.errors import NotAcceptable
from kubekit.apiserver import styles
from kubekit.apiserver.request import Request

JSON = "application/json"
YAML = "application/yaml"
TABLE = "Table"
METADATA = "PartialObjectMetadata"
METADATA_LIST = "PartialObjectMetadataList"
_FORM_VERSIONS = ("meta.k8s.io/v1", "meta.k8s.io/v1beta1")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
_MOST_OFFERS = 100


class Offer(NamedTuple):
    media_type: str
    parameters: dict[str, str]


class Accepted(NamedTuple):
    media_type: str
    # TABLE, METADATA or METADATA_LIST, with its apiVersion. Both are empty for the object itself.
    form: str = ""
    form_version: str = ""


def offers_in(accept: str) -> list[Offer]:
    """The most wanted first: by their `q`, then exact types before wildcards, then as they were written."""
    offers = []
    for text in accept.split(",")[:_MOST_OFFERS]:
        media_type, *rest = (part.strip() for part in text.split(";")[:_MOST_OFFERS])
        offers.append(Offer(media_type, dict(part.partition("=")[::2] for part in rest)))
    return sorted(offers, key=lambda offer: (-_quality(offer), offer.media_type.count("*")))


def _quality(offer: Offer) -> float:
    text = offer.parameters.get("q", "1")
    return float(text) if _NUMBER.fullmatch(text) else 0


def accepted_by(request: Request, has_table: bool = True) -> Accepted:
    """Raises NotAcceptable."""
    if accepted := _negotiate(request.headers.get("accept") or JSON, has_table):
        return accepted
    raise NotAcceptable(f"only the following media types are accepted: {JSON}, {YAML}")


@lru_cache(maxsize=64)
def _negotiate(accept: str, has_table: bool) -> Accepted | None:
    forms = (TABLE, METADATA, METADATA_LIST) if has_table else (METADATA, METADATA_LIST)
    for media_type, parameters in offers_in(accept):
        if media_type not in (JSON, YAML, "*/*", "application/*"):
            continue
        chosen = YAML if media_type == YAML else JSON
        if not parameters.get("as"):
            return Accepted(chosen)
        form_version = f"{parameters.get('g')}/{parameters.get('v')}"
        if parameters["as"] in forms and form_version in _FORM_VERSIONS:
            return Accepted(chosen, parameters["as"], form_version)
    return None


def style_of(request: Request) -> styles.Style:
    """A client that accepts nothing of ours gets JSON, in which it is then told so."""
    accepted = _negotiate(request.headers.get("accept") or JSON, True)
    if accepted and accepted.media_type == YAML:
        return styles.YAML
    if "pretty" in request.query:
        is_for_a_person = request.switch("pretty")
    else:
        is_for_a_person = request.headers.get("user-agent", "").startswith(("curl", "Wget", "Mozilla"))
    return styles.INDENTED if is_for_a_person else styles.COMPACT
