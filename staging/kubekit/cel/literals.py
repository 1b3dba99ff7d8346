"""Faults that lie in an expression's literals, though its types are right.

A list such as `[1, 'a']` mixes types, and `'%d'.format(['a'])` can only fail. `folding` finds the rest of this kind.
"""

from collections.abc import Iterator

from kubekit.cel.errors import CelError, Issue
from kubekit.cel.library.formatting import check_format
from kubekit.cel.syntax import Call, Constant, ListOf, MapOf, Node
from kubekit.cel.types import OPTIONAL, Type


def faults_in_literals(tree: Node) -> Iterator[Issue]:
    """Of a tree that the checker has accepted."""
    # Each with whether it lies within a call of `format`, whose arguments may be mixed.
    pending = [(tree, False)]
    while pending:
        node, may_mix = pending.pop()
        if isinstance(node, Call) and node.function == "format":
            yield from _check_format(node)
            may_mix = True
        elif isinstance(node, ListOf) and not may_mix:
            yield from _check_alike(node, range(len(node.operands)))
        elif isinstance(node, MapOf) and not may_mix:
            yield from _check_alike(node, range(0, len(node.operands), 2))
            yield from _check_alike(node, range(1, len(node.operands), 2))
        pending += [(operand, may_mix) for operand in node.operands]


def _check_alike(node: ListOf | MapOf, indexes: range) -> Iterator[Issue]:
    first: Type | None = None
    optional = set(node.optional)
    for index in indexes:
        found = node.operands[index].type
        if index in optional and found.name == OPTIONAL.name:
            found = found.parameters[0]
        first = first or found
        if found != first:
            yield Issue(node.operands[index].position, f"expected type '{first}' but found '{found}'")
            return


def _within(node: Node) -> Iterator[Node]:
    """The parts of a literal list or map, to any depth."""
    for part in node.operands if isinstance(node, ListOf | MapOf) else ():
        yield part
        yield from _within(part)


def _check_format(call: Call) -> Iterator[Issue]:
    template, arguments = call.operands
    if isinstance(template, Constant) and isinstance(arguments, ListOf):
        try:
            check_format(template.value, [each.type for each in arguments.operands])
            for inner in _within(arguments):
                check_format("%s", [inner.type])
        except CelError as error:
            yield Issue(call.position, str(error))
