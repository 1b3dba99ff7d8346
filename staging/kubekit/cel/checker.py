"""Gives each node of an expression its type, from the leaves up, and finds what does not fit.

So `self.replicas < 'many'` is refused when its definition is written, and not with every object later on. The checker
goes on after a fault, to report them all. Even a tree with faults can be evaluated, which is how an expression that
was stored under other rules keeps working.
"""

from collections.abc import Mapping, Sequence

from kubekit.cel import library, types
from kubekit.cel.errors import Issue
from kubekit.cel.library.overload import Overload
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
    dotted_name,
)
from kubekit.cel.types import BOOL, DYN, ERROR, LIST, MAP, OPTIONAL, Type
from kubekit.cel.unification import Unifier, most_general
from kubekit.cel.values import type_of

_STORED_ONLY_MACROS = ("cel.bind", "sortBy")


class Checker:
    def __init__(self, variables: Mapping[str, Type], is_stored: bool) -> None:
        self.issues: list[Issue] = []
        # Those that the expression reads.
        self.used_variables: set[str] = set()
        self._variables = variables
        self._of_macros: dict[str, Type] = {}
        self._is_stored = is_stored
        self._unifier = Unifier()
        self._checked: list[Node] = []

    def check(self, tree: Node) -> Node:
        """The same tree, but that a dotted name has become one node."""
        tree = self._typed(tree)
        for node in self._checked:
            node.type = self._unifier.resolved(node.type, open_as=DYN)
        return tree

    def _typed(self, node: Node) -> Node:
        if isinstance(node, Select) and (name := dotted_name(node)) and self._is_declared(name):
            node = Name(name, position=node.position)
        if isinstance(node, Name) and node.name in library.TYPE_NAMES and node.name not in self._of_macros:
            node = Constant(library.TYPE_NAMES[node.name], position=node.position)
        if isinstance(node, Call) and node.is_method:
            self._settle_namespace(node)
        if isinstance(node, Macro):
            node.type = self._macro(node)
        else:
            node.operands = tuple([self._typed(operand) for operand in node.operands])
            node.type = self._type_of(node)
        self._checked.append(node)
        return node

    def _is_declared(self, name: str) -> bool:
        return name in self._variables or name in library.TYPE_NAMES

    def _settle_namespace(self, call: Call) -> None:
        """`sets.contains(a, b)` looks like a method of `sets`."""
        prefix = dotted_name(call.operands[0])
        if prefix and library.overloads_of(f"{prefix}.{call.function}", self._is_stored):
            call.function = f"{prefix}.{call.function}"
            call.is_method = False
            call.operands = call.operands[1:]

    def _type_of(self, node: Node) -> Type:
        """Its operands have theirs."""
        match node:
            case Constant(value=Type() as named):
                return types.TYPE.of(named)
            case Constant():
                return type_of(node.value)
            case Name():
                return self._name(node)
            case Select():
                return self._select(node)
            case Call():
                return self._call(node)
            case Index():
                return self._operator(node, "_[?_]" if node.is_optional else "_[_]")
            case Conditional():
                return self._operator(node, "_?_:_")
            case Logic():
                for operand in node.operands:
                    self._require(operand, BOOL)
                return BOOL
            case ListOf():
                return LIST.of(self._common_type(node, range(len(node.operands))))
        assert isinstance(node, MapOf)
        keys = range(0, len(node.operands), 2)
        values = range(1, len(node.operands), 2)
        return MAP.of(self._common_type(node, keys), self._common_type(node, values))

    def _fault(self, node: Node, message: str) -> Type:
        self.issues.append(Issue(node.position, message))
        return ERROR

    def _require(self, node: Node, wanted: Type) -> None:
        if not self._unifier.fit([node.type], [wanted]):
            shown = self._unifier.resolved(wanted, open_as=DYN)
            self._fault(node, f"expected type '{shown}' but found '{self._shown(node)}'")

    def _shown(self, node: Node) -> str:
        return str(self._unifier.resolved(node.type, open_as=DYN))

    def _name(self, node: Name) -> Type:
        if node.name in self._of_macros:
            return self._of_macros[node.name]
        if node.name in self._variables:
            self.used_variables.add(node.name)
            return self._variables[node.name]
        return self._fault(node, f"undeclared reference to '{node.name}'")

    def _select(self, node: Select) -> Type:
        owner = self._unifier.resolved(node.operands[0].type)
        is_optional = node.is_optional
        if owner.name == OPTIONAL.name:
            owner = owner.parameters[0]
            is_optional = True
        if owner.name == MAP.name:
            found = owner.parameters[1]
        elif owner.field_type:
            found = owner.field_type(node.field) or self._fault(node, f"undefined field '{node.field}'")
        elif owner.is_dynamic or owner.is_variable:
            self._unifier.fit([DYN], [owner])
            found = DYN
        else:
            self._fault(node, f"type '{owner}' does not support field selection")
            found = DYN
        if node.is_test:
            return BOOL
        return OPTIONAL.of(found) if is_optional else found

    def _call(self, node: Call) -> Type:
        declared = library.overloads_of(node.function, self._is_stored)
        if not declared:
            return self._fault(node, f"undeclared reference to '{node.function}'")
        candidates = tuple(each for each in declared if each.is_method == node.is_method)
        fitting, result = self._resolve(node, node.function, candidates)
        node.overloads = fitting or candidates
        return result

    def _operator(self, node: Node, function: str) -> Type:
        return self._resolve(node, function, library.overloads_of(function, self._is_stored))[1]

    def _resolve(
        self, node: Node, function: str, candidates: Sequence[Overload]
    ) -> tuple[tuple[Overload, ...], Type]:
        """The overloads that fit, and their result: `dyn` if they do not agree on it."""
        given = [operand.type for operand in node.operands]
        fitting = []
        results = set()
        for overload in candidates:
            signature = [overload.result, *overload.parameters]
            if overload.is_generic:
                signature = self._unifier.with_new_variables(signature)
            if self._unifier.fit(given, signature[1:]):
                fitting.append(overload)
                results.add(self._unifier.resolved(signature[0]))
        if fitting:
            return tuple(fitting), results.pop() if len(results) == 1 else DYN
        shown = [self._shown(operand) for operand in node.operands]
        receiver = f"{shown.pop(0)}." if isinstance(node, Call) and node.is_method else ""
        applied = f"{receiver}({', '.join(shown)})"
        return (), self._fault(node, f"found no matching overload for '{function}' applied to '{applied}'")

    def _common_type(self, node: ListOf | MapOf, indexes: range) -> Type:
        common = None
        optional = set(node.optional)
        for index in indexes:
            found = node.operands[index].type
            if index in optional:
                found = self._inside_optional(node.operands[index])
            if common is None:
                common = found
            elif self._unifier.fit([common], [found]):
                common = most_general(common, found)
            else:
                common = DYN  # `literals` refuses that, but for the arguments of `format`
        return common or self._unifier.new_variable()

    def _inside_optional(self, node: Node) -> Type:
        inner = self._unifier.new_variable()
        self._require(node, OPTIONAL.of(inner))
        return DYN if node.type.is_dynamic else self._unifier.resolved(inner)

    def _macro(self, node: Macro) -> Type:
        if node.name in _STORED_ONLY_MACROS and not self._is_stored:
            return self._fault(node, f"undeclared reference to '{node.name}'")
        subject = self._typed(node.operands[0])
        own = self._variable_types(node, subject)
        outer = self._of_macros
        self._of_macros = outer | dict(zip(node.variables, own, strict=True))
        node.operands = (subject, *[self._typed(operand) for operand in node.operands[1:]])
        self._of_macros = outer
        if node.condition:
            self._require(node.condition, BOOL)
        body = node.operands[-1]
        match node.name:
            case "all" | "exists" | "exists_one":
                self._require(body, BOOL)
                return BOOL
            case "map":
                return LIST.of(body.type)
            case "transformMap":
                return MAP.of(own[0], body.type)
            case "transformMapEntry":
                entries = MAP.of(self._unifier.new_variable(), self._unifier.new_variable())
                self._require(body, entries)
                return entries
            case "optMap":
                return OPTIONAL.of(body.type)
            case "optFlatMap":
                self._inside_optional(body)
        return subject.type if node.name == "sortBy" else body.type

    def _variable_types(self, node: Macro, subject: Node) -> list[Type]:
        if node.name == "cel.bind":
            return [subject.type]
        if node.name in ("optMap", "optFlatMap"):
            return [self._inside_optional(subject)]
        count = len(node.variables)
        over = self._unifier.resolved(subject.type)
        if over.name == LIST.name:
            return [types.INT, over.parameters[0]][-count:]
        if over.name == MAP.name:
            return list(over.parameters[:count])
        if over.is_dynamic or over.is_variable:
            self._unifier.fit([DYN], [over])
            return [DYN] * count
        return [
            self._fault(subject, f"expression of type '{over}' cannot be range of a comprehension")
        ] * count
