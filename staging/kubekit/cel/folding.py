"""Makes a checked tree ready to be evaluated many times.

What is constant, such as `['a', 'b']` or `duration('1h')`, is worked out once, and costs nothing from then on. If that
fails, as for `int('x')` or a pattern that is none, the expression is refused. Every other node gets its cost.
"""

from kubekit.apimachinery.patterns import compile_pattern
from kubekit.cel.errors import CelError, Issue
from kubekit.cel.interpreter import Evaluation, Scope
from kubekit.cel.library import prices
from kubekit.cel.library.lists import IN_CONSTANTS
from kubekit.cel.syntax import Call, Conditional, Constant, Index, ListOf, MapOf, Name, Node, Select
from kubekit.cel.values import require_key

_CONVERSIONS = ("bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint")
_TAKE_A_PATTERN = ("matches", "find", "findAll")
_REFERENCES = (Name, Select, Index)


def folded(node: Node, issues: list[Issue]) -> Node:
    """Changes the tree, and adds to `issues`."""
    node.operands = tuple([folded(operand, issues) for operand in node.operands])
    _set_cost(node)
    try:
        if _is_constant(node):
            return Constant(Evaluation(Scope({})).value_of(node), position=node.position, type=node.type)
        if _searches_nothing(node):
            return Constant(False, position=node.position, type=node.type)
        if isinstance(node, Call):
            _prepare_call(node)
        if isinstance(node, Index) and isinstance(key := node.operands[1], Constant):
            require_key(key.value)
    except ValueError as error:
        issues.append(Issue(node.position, str(error)))
    return node


def _is_constant(node: Node) -> bool:
    is_conversion = isinstance(node, Call) and node.function in _CONVERSIONS
    if is_conversion or isinstance(node, ListOf | MapOf):
        return all(isinstance(operand, Constant) for operand in node.operands)
    return False


def _searches_nothing(node: Node) -> bool:
    """`x in []` is false, and `x` is not even evaluated."""
    if not isinstance(node, Call) or node.function != "@in" or len(node.overloads) != 1:
        return False
    searched = node.operands[1]
    return isinstance(searched, Constant) and searched.value == []


def _prepare_call(call: Call) -> None:
    if len(call.operands) < 2 or not isinstance(second := call.operands[1], Constant):
        return
    if call.function in _TAKE_A_PATTERN and type(second.value) is str:
        try:
            compile_pattern(second.value)
        except ValueError as error:
            raise CelError(f"invalid {call.function} argument: {error}") from None
        call.has_constant_pattern = True
    is_search = call.function == "@in" and len(call.overloads) == 1 and type(second.value) is list
    if is_search and all(isinstance(item, str | int | float) for item in second.value):
        call.overloads = (IN_CONSTANTS,)


def _set_cost(node: Node) -> None:
    """A reference such as `a.b[0]` costs 1 for being one, and 1 for each step."""
    match node:
        case Name():
            node.cost = 1
        case Select() | Index():
            begins_here = not isinstance(node.operands[0], (*_REFERENCES, Conditional))
            node.cost = 2 if begins_here else 1
        case ListOf():
            node.cost = prices.NEW_LIST
        case MapOf():
            node.cost = prices.NEW_MAP
    # In these places, only the steps of a reference are paid for.
    if isinstance(node, Select) and node.is_test:
        node.cost -= 1
    if isinstance(node, Conditional | Index):
        for operand in node.operands[1:]:
            is_test = isinstance(operand, Select) and operand.is_test
            if isinstance(operand, _REFERENCES) and not is_test:
                operand.cost -= 1
