"""The forms that names, label keys and label values take. Each check returns its complaint, or None."""

import re
from collections.abc import Callable

from kubekit.apimachinery.addresses import parse_ip

NameCheck = Callable[[str], str | None]

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_LOWER_CASE = "must consist of lower case alphanumeric characters"
_ENDS = "start and end with an alphanumeric character"


def _form(pattern: str, limit: int, complaint: str) -> NameCheck:
    matches = re.compile(pattern).fullmatch

    def check(name: str) -> str | None:
        if len(name) > limit:
            return f"must be no more than {limit} characters"
        return None if matches(name) else complaint

    return check


dns_label = _form(_LABEL, 63, f"a lowercase RFC 1123 label {_LOWER_CASE} or '-', and must {_ENDS}")
dns_subdomain = _form(
    rf"{_LABEL}(?:\.{_LABEL})*",
    253,
    f"a lowercase RFC 1123 subdomain {_LOWER_CASE}, '-' or '.', and must {_ENDS}",
)
dns_1035_label = _form(
    rf"(?=[a-z]){_LABEL}",
    63,
    f"a DNS-1035 label {_LOWER_CASE} or '-', start with a letter and not end with '-'",
)
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_WORD_RULE = f"consist of alphanumeric characters, '-', '_' or '.', and must {_ENDS}"
_name_part = _form(_WORD, 63, f"must {_WORD_RULE}")
label_value = _form(f"(?:{_WORD})?", 63, f"a valid label must be an empty string or {_WORD_RULE}")


def qualified_name(name: str) -> str | None:
    """A label key, annotation key or finalizer: a name with an optional `subdomain/` in front."""
    prefix, slash, rest = name.rpartition("/")
    if slash and (complaint := dns_subdomain(prefix)):
        return f"prefix part {complaint}"
    complaint = _name_part(rest)
    return complaint and f"name part {complaint}"


def as_prefix(name: str) -> str:
    """What is checked of a name that will get a suffix, and so may end in a dash."""
    return name[:-2] + "a" if len(name) > 1 and name.endswith("-") else name


def path_segment(name: str) -> str | None:
    """The least that every name must satisfy, since it becomes part of a URL and a storage key."""
    if name in (".", ".."):
        return f"may not be '{name}'"
    for character in "/%":
        if character in name:
            return f"may not contain '{character}'"
    return None


def ip_address(text: str) -> str | None:
    return None if parse_ip(text) else "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)"
