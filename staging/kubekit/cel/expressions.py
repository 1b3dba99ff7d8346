"""The way in: an `Environment` compiles expressions, and a `Scope` evaluates them.

    program = Environment({"self": INT}).compile("self < 10", BOOL)
    Scope({"self": 7}).evaluate(program.tree)

A new expression must pass every check. One that is stored already is given the benefit of the doubt, and may use
a few more functions, so that no upgrade makes a cluster refuse all writes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from kubekit.apimachinery.costly import checkpoint, leave_the_loop
from kubekit.cel.checker import Checker
from kubekit.cel.errors import BadSyntax, CelError, Issue, report
from kubekit.cel.estimate import worst_cost
from kubekit.cel.folding import folded
from kubekit.cel.interpreter import Scope
from kubekit.cel.literals import faults_in_literals
from kubekit.cel.parser import parse
from kubekit.cel.syntax import Node
from kubekit.cel.types import Type

_LONGEST_MESSAGE = 5 * 1024


@dataclass(frozen=True, slots=True)
class Program:
    tree: Node
    # Those of the environment that it reads.
    variables: tuple[str, ...]
    # At worst. It is 0 unless the environment has a `self`, from whose schema the sizes come.
    cost: int


class Environment:
    def __init__(self, variables: Mapping[str, Type]) -> None:
        self._variables = variables
        self._stored: dict[str, Program] = {}

    def compile(self, text: str, *result_types: Type) -> Program:
        """For a new expression. Raises CelError."""
        try:
            program = self._compile(text, is_stored=False)
        except CelError as error:
            raise CelError(f"compilation failed: {error}") from None
        if result_types and program.tree.type not in result_types:
            wanted = " or ".join(map(str, result_types))
            raise CelError(f"must evaluate to {wanted} but got {program.tree.type}")
        return program

    def stored(self, text: str) -> Program:
        """For one that was accepted before. It is compiled once. Raises CelError."""
        if text not in self._stored:
            self._stored[text] = self._compile(text, is_stored=True)
        return self._stored[text]

    def _compile(self, text: str, is_stored: bool) -> Program:
        leave_the_loop()
        checkpoint()
        checker = Checker(self._variables, is_stored)
        issues: list[Issue] = checker.issues
        cost = 0
        try:
            tree = checker.check(parse(text))
            if not issues and not is_stored:
                issues += faults_in_literals(tree)
            if not issues and "self" in self._variables:
                cost = worst_cost(tree, self._variables["self"])
            if not issues or is_stored:
                tree = folded(tree, issues)
        except BadSyntax as error:
            raise CelError(report(text, [error.issue])) from None
        except RecursionError:
            raise CelError("the expression is nested too deeply") from None
        if issues and not is_stored:
            raise CelError(report(text, issues))
        return Program(tree, tuple(sorted(checker.used_variables)), cost)


def message_from(scope: Scope, environment: Environment, text: str) -> str:
    """The result of a `messageExpression`; empty if it gives no single line. Raises TooCostly and OutOfBudget."""
    try:
        value = scope.evaluate(environment.stored(text).tree) if text else None
    except CelError:
        return ""
    message = value.strip() if type(value) is str else ""
    return message if "\n" not in message and len(message.encode()) <= _LONGEST_MESSAGE else ""
