"""Cuts an expression into its words, and reads the values of numbers and strings."""

import re
from typing import NamedTuple

from kubekit.cel.errors import BadSyntax

_ESCAPE = r"""\\(?:[abfnrtv"'\\?`]|[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})"""
_EXPONENT = "[eE][+-]?[0-9]+"
_WHOLE = "(?:0x[0-9a-fA-F]+|[0-9]+)"
_KINDS = {
    "blank": r"[ \t\r\n\f]+|//[^\n]*",
    "raw": r"""[bB]?[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\r\n]*"|'[^'\r\n]*')""",
    "string": (
        rf"""[bB]?(?:"{{3}}(?:{_ESCAPE}|[^\\])*?"{{3}}|'{{3}}(?:{_ESCAPE}|[^\\])*?'{{3}}"""
        rf"""|"(?:{_ESCAPE}|[^\\"\r\n])*"|'(?:{_ESCAPE}|[^\\'\r\n])*')"""
    ),
    "double": rf"[0-9]*\.[0-9]+(?:{_EXPONENT})?|[0-9]+{_EXPONENT}",
    "uint": f"{_WHOLE}[uU]",
    "int": _WHOLE,
    "name": "[A-Za-z_][A-Za-z0-9_]*",
    "sign": r"[=!<>]=|&&|\|\||[-+*/%!?:.,<>()\[\]{}]",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()), re.DOTALL)
_KEYWORDS = ("in", "true", "false", "null")
_CONTROL = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class Token(NamedTuple):
    # One of `_KINDS`, or "end". A sign or a keyword is its own kind.
    kind: str
    text: str
    position: int


def tokens_of(text: str) -> list[Token]:
    """Raises BadSyntax."""
    tokens = []
    position = 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if not match:
            raise BadSyntax(position, f"cannot read from {text[position : position + 20]!r} on")
        word = match[0]
        if match.lastgroup == "sign" or word in _KEYWORDS:
            tokens.append(Token(word, word, position))
        elif match.lastgroup != "blank":
            tokens.append(Token(str(match.lastgroup), word, position))
        position = match.end()
    tokens.append(Token("end", "<EOF>", position))
    return tokens


def whole_number(token: Token, sign: int) -> int:
    """Of an `int` or a `uint`. Raises BadSyntax."""
    digits = token.text.rstrip("uU")
    base = 16 if digits.startswith("0x") else 10
    # Thirty digits are too many already, and Python is slow to read thousands.
    number = sign * int(digits.removeprefix("0x").lstrip("0")[:30] or "0", base)
    allowed = range(2**64) if token.kind == "uint" else range(-(2**63), 2**63)
    if number not in allowed:
        raise BadSyntax(token.position, f"invalid {token.kind} literal")
    return number


def quoted_value(token: Token) -> str | bytes:
    """Of a `string` or a `raw` one. Raises BadSyntax."""
    is_bytes = token.text[0] in "bB"
    quoted = token.text.lstrip("bBrR")
    quotes = 3 if quoted[:3] in ("'''", '"""') else 1
    text = quoted[quotes:-quotes].replace("\r\n", "\n").replace("\r", "\n")
    if is_bytes:
        # One character for each byte, so that `\xff` can be the single byte that it says.
        text = text.encode().decode("latin-1")
    if token.kind == "string":
        text = re.sub(_ESCAPE, lambda match: _unescaped(match[0], is_bytes, token), text)
    return text.encode("latin-1") if is_bytes else text


def _unescaped(escape: str, is_bytes: bool, token: Token) -> str:
    letter = escape[1]
    if len(escape) == 2:
        return _CONTROL.get(letter, letter)
    code = int(escape[1:], 8) if letter.isdigit() else int(escape[2:], 16)
    is_character = code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    if not is_character or (is_bytes and letter in "uU"):
        raise BadSyntax(token.position, f"{escape} is not allowed here")
    return chr(code)
