"""Turns an expression's tokens into its tree, by recursive descent: one method for each part of the grammar.

    expression := operations ["?" operations ":" expression]
    operations := operand {OPERATOR operand}
    operand    := {"!" | "-"} primary {"." NAME ["(" arguments ")"] | "[" expression "]"}
    primary    := LITERAL | NAME ["(" arguments ")"] | "(" expression ")" | "[" items "]" | "{" entries "}"

Which operator takes an operand is settled by `_STRENGTH`: in `a + b * c`, the stronger `*` gets `b`.
"""

import math

from kubekit.cel.errors import BadSyntax
from kubekit.cel.syntax import (
    Call,
    Conditional,
    Constant,
    Index,
    ListOf,
    Logic,
    Macro,
    MapOf,
    Name,
    Node,
    Select,
)
from kubekit.cel.tokens import Token, quoted_value, tokens_of, whole_number
from kubekit.cel.values import RESERVED, UInt

LONGEST_EXPRESSION = 100_000
MAX_DEPTH = 250

_STRENGTH = {
    "||": 1,
    "&&": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), 3),
    **dict.fromkeys(("+", "-"), 4),
    **dict.fromkeys(("*", "/", "%"), 5),
}
_WORDS = {"true": True, "false": False, "null": None}
# By name and number of arguments: how many of those are variables.
_MACROS = {
    **{(name, 2): 1 for name in ("all", "exists", "exists_one", "filter", "map", "optMap", "optFlatMap")},
    ("map", 3): 1,
    **{(name, 3): 2 for name in ("all", "exists", "exists_one", "existsOne")},
    **{
        (name, count): 2
        for name in ("transformList", "transformMap", "transformMapEntry")
        for count in (3, 4)
    },
    ("sortBy", 2): 1,
}


def parse(text: str) -> Node:
    """Raises BadSyntax."""
    if len(text) > LONGEST_EXPRESSION:
        raise BadSyntax(0, f"the expression has {len(text)} characters, and may have {LONGEST_EXPRESSION}")
    parser = _Parser(tokens_of(text))
    tree = parser.expression()
    parser.expect("end")
    _require_shallow(tree)
    return tree


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        # Backward, so that taking the next one is a `pop`.
        self._rest = tokens[::-1]
        self._depth = 0

    def expression(self) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _too_deep(self._rest[-1].position)
        node = self._operations(1)
        if mark := self._take("?"):
            one = self._operations(1)
            self.expect(":")
            other = self.expression()
            node = Conditional(operands=(node, one, other), position=mark.position)
        self._depth -= 1
        return node

    def expect(self, kind: str) -> Token:
        token = self._take(kind)
        if token is None:
            raise self._unexpected("the end" if kind == "end" else "a name" if kind == "name" else repr(kind))
        return token

    def _take(self, kind: str) -> Token | None:
        return self._rest.pop() if self._rest[-1].kind == kind else None

    def _unexpected(self, wanted: str) -> BadSyntax:
        found = self._rest[-1]
        return BadSyntax(found.position, f"found {found.text[:20]!r} in the place of {wanted}")

    def _operations(self, weakest: int) -> Node:
        """Reads on for as long as the operators are at least this strong."""
        left = self._operand()
        while (strength := _STRENGTH.get(self._rest[-1].kind, 0)) >= weakest:
            sign = self._rest.pop()
            operands = [left, self._operations(strength + 1)]
            if sign.kind in ("&&", "||"):
                while self._take(sign.kind):
                    operands.append(self._operations(strength + 1))
                left = Logic(sign.kind == "||", operands=tuple(operands), position=sign.position)
            else:
                function = "@in" if sign.kind == "in" else f"_{sign.kind}_"
                left = Call(function, operands=tuple(operands), position=sign.position)
        return left

    def _operand(self) -> Node:
        first = self._rest[-1]
        signs = 0
        while first.kind in ("!", "-") and self._take(first.kind):
            signs += 1
        is_negated = signs % 2 == 1
        # The smallest int has no positive twin, so a number's minus must be part of it.
        if signs == 1 and first.kind == "-" and self._rest[-1].kind in ("int", "double"):
            node: Node = self._number(self._rest.pop(), -1)
            is_negated = False
        elif self._take("("):
            node = self.expression()
            self.expect(")")
        else:
            node = self._primary()
        while self._rest[-1].kind in (".", "["):
            node = self._member(node) if self._rest[-1].kind == "." else self._index(node)
        return Call(f"{first.kind}_", operands=(node,), position=first.position) if is_negated else node

    def _primary(self) -> Node:
        token = self._rest[-1]
        match token.kind:
            case "int" | "uint" | "double":
                return self._number(self._rest.pop(), 1)
            case "string" | "raw":
                return Constant(quoted_value(self._rest.pop()), position=token.position)
            case "true" | "false" | "null":
                return Constant(_WORDS[self._rest.pop().kind], position=token.position)
            case "[" | "{":
                return self._collection(self._rest.pop())
            case "name" | ".":
                self._take(".")  # says that the name is a global one
                return self._named(self.expect("name"))
            case "-" if self._rest[-2].kind in ("int", "double"):  # after a `!`
                self._rest.pop()
                return self._number(self._rest.pop(), -1)
        raise self._unexpected("a value")

    def _number(self, token: Token, sign: int) -> Constant:
        if token.kind == "double":
            if math.isinf(float(token.text)):
                raise BadSyntax(token.position, "invalid double literal")
            return Constant(sign * float(token.text), position=token.position)
        number = whole_number(token, sign)
        return Constant(UInt(number) if token.kind == "uint" else number, position=token.position)

    def _named(self, name: Token) -> Node:
        if name.text in RESERVED:
            raise BadSyntax(name.position, f"reserved identifier: {name.text}")
        opening = self._take("(")
        if not opening:
            return Name(name.text, position=name.position)
        arguments = self._arguments()
        if name.text != "has" or len(arguments) != 1:
            return Call(name.text, operands=arguments, position=opening.position)
        [tested] = arguments
        if not isinstance(tested, Select) or tested.is_optional:
            raise BadSyntax(tested.position, "invalid argument to has() macro")
        return Select(tested.field, is_test=True, operands=tested.operands, position=opening.position)

    def _arguments(self) -> tuple[Node, ...]:
        """After the opening bracket."""
        if self._take(")"):
            return ()
        arguments = [self.expression()]
        while self._take(","):
            arguments.append(self.expression())
        self.expect(")")
        return tuple(arguments)

    def _member(self, operand: Node) -> Node:
        dot = self._rest.pop()
        is_optional = bool(self._take("?"))
        name = self.expect("name").text
        opening = None if is_optional else self._take("(")
        if not opening:
            return Select(name, is_optional, operands=(operand,), position=dot.position)
        return _method(operand, name, self._arguments(), opening.position)

    def _index(self, container: Node) -> Node:
        opening = self._rest.pop()
        is_optional = bool(self._take("?"))
        key = self.expression()
        self.expect("]")
        return Index(is_optional, operands=(container, key), position=opening.position)

    def _collection(self, opening: Token) -> Node:
        is_map = opening.kind == "{"
        closing = "}" if is_map else "]"
        operands = []
        optional = []
        is_empty = self._take(",")  # the grammar allows a last comma even with nothing before it
        while not is_empty and self._rest[-1].kind != closing:
            is_optional = self._take("?")
            operands.append(self.expression())
            if is_map:
                self.expect(":")
                operands.append(self.expression())
            if is_optional:
                optional.append(len(operands) - 1)
            if not self._take(","):
                break
        self.expect(closing)
        kind = MapOf if is_map else ListOf
        return kind(tuple(optional), operands=tuple(operands), position=opening.position)


def _method(receiver: Node, name: str, arguments: tuple[Node, ...], position: int) -> Node:
    if isinstance(receiver, Name) and (receiver.name, name, len(arguments)) == ("cel", "bind", 3):
        return Macro("cel.bind", _variables(arguments[:1]), operands=arguments[1:], position=position)
    count = _MACROS.get((name, len(arguments)))
    if count is None:
        return Call(name, is_method=True, operands=(receiver, *arguments), position=position)
    name = {"existsOne": "exists_one", "transformList": "map"}.get(name, name)
    variables = _variables(arguments[:count])
    if name == "filter":  # a `map` with a condition, which leaves its items as they are
        body = Name(variables[0], position=position)
        return Macro("map", variables, operands=(receiver, arguments[1], body), position=position)
    return Macro(name, variables, operands=(receiver, *arguments[count:]), position=position)


def _variables(arguments: tuple[Node, ...]) -> tuple[str, ...]:
    names: list[str] = []
    for argument in arguments:
        if not isinstance(argument, Name):
            raise BadSyntax(argument.position, "argument must be a simple name")
        if argument.name in (*names, "__result__"):
            raise BadSyntax(argument.position, f"the name {argument.name} is taken")
        names.append(argument.name)
    return tuple(names)


def _require_shallow(tree: Node) -> None:
    """A chain such as `a + b + c` is read in a loop, but every later step descends into it."""
    level = [tree]
    for _ in range(MAX_DEPTH + 1):
        level = [operand for node in level for operand in node.operands]
        if not level:
            return
    raise _too_deep(level[0].position)


def _too_deep(position: int) -> BadSyntax:
    return BadSyntax(position, f"the expression is nested more than {MAX_DEPTH} deep")
