"""Keeping users' text as text in HAProxy's configuration, where it could otherwise be syntax."""

from urllib.parse import quote


def word(text: str) -> str:
    """One word. Within single quotes nothing has a meaning, not even `$` or a backslash."""
    if "\n" in text or "\r" in text or "\0" in text:
        raise ValueError(f"{text[:80]!r} has a line break")
    return "'" + text.replace("'", "'\\''") + "'"


def literal(text: str) -> str:
    """For a part of a word that is a format, in which `%` begins an expression."""
    return text.replace("%", "%%")


def fetch_of(function: str, name: str, rest: str = ")") -> str:
    """A call with a header's or a parameter's name. Its arguments are read a second time, for quotes."""
    escaped = name.replace("'", "\\'")
    return word(f"{function}({escaped}{rest}")


def as_in_url(path: str) -> str:
    return quote(path, safe="/%:@!$&'()*+,;=")


def spellings(path: str) -> str:
    """As words. Clients differ in what they encode."""
    return " ".join(map(word, dict.fromkeys([path, as_in_url(path)])))
