"""The CEL expressions of webhooks and policies: what they can read, and how they are checked and run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from kubekit.apimachinery.costly import HEAVY, compute
from kubekit.apimachinery.field_errors import Errors, invalid
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.request import Target, User
from kubekit.cel.authorizer import ANSWERS, Question
from kubekit.cel.cost import UNKNOWN, Estimate
from kubekit.cel.expressions import CelError, Scope, check, untyped_environment
from kubeling.controlplane.admission.reviews import Review

T = TypeVar("T")

OF_REQUEST = ("object", "oldObject", "request", "authorizer")
_ESTIMATED_COST_LIMIT = 100_000_000
_MAX_AUTHORIZATION_CHECKS = 8


def check_expression(text: str, path: str, variables: Sequence[str], *result_types: str) -> Errors:
    try:
        tree = check(untyped_environment(*variables), text, result_types)
        if Estimate(tree, dict.fromkeys(variables, UNKNOWN)).cost > _ESTIMATED_COST_LIMIT:
            raise CelError("its estimated cost exceeds the budget")
    except CelError as error:
        yield invalid(path, text, str(error))


class Evaluation:
    """Expressions about one request."""

    def __init__(self, review: Review, request: Object, more: Mapping[str, Any] | None = None) -> None:
        self._review = review
        write = review.write
        about = {
            "group": write.resource.group,
            "resource": write.resource.plural,
            "subresource": write.subresource,
        }
        self._values = {
            "object": request["object"],
            "oldObject": request["oldObject"],
            "request": {key: value for key, value in request.items() if key not in ("object", "oldObject")},
            "authorizer": {"requestResource": about | {"namespace": write.namespace, "name": write.name}},
            **(more or {}),
        }
        self._converted: Scope | None = None
        self._answers: dict[Question, tuple[bool, str] | None] = {}
        self._failed_variables: dict[str, CelError] = {}

    async def define(self, variables: Sequence[Object]) -> None:
        """A variable that fails is an error only for the expressions that read it."""
        defined = self._values["variables"] = {}
        for variable in variables:
            if "variables" in variable["expression"]:
                self._converted = None
            try:
                defined[variable["name"]] = await self.value(variable["expression"])
            except CelError as error:
                self._failed_variables[f"no such key: {variable['name']}"] = error
        self._converted = None

    async def value(self, text: str) -> Any:
        return await self._run(lambda: self._scope().evaluate(text))

    async def holds(self, text: str) -> bool:
        try:
            return await self._run(lambda: self._scope().holds(text))
        except CelError as error:
            cause = self._failed_variables.get(str(error), error)
            raise CelError(f"expression '{text}' resulted in error: {cause}") from None

    async def message(self, text: str | None) -> str:
        return await compute(HEAVY, lambda: self._scope().message(text)) if text else ""

    async def all_hold(self, conditions: Sequence[Object]) -> bool:
        """For `matchConditions`: one that is false outweighs any that fail. Raises CelError."""
        failure = None
        for condition in conditions:
            try:
                if not await self.holds(condition["expression"]):
                    return False
            except CelError as error:
                failure = failure or error
        if failure:
            raise failure
        return True

    def _scope(self) -> Scope:
        if self._converted is None:
            self._converted = Scope(self._values)
        return self._converted

    async def _run(self, evaluate: Callable[[], T]) -> T:
        ANSWERS.set(self._answers)
        while True:
            try:
                return await compute(HEAVY, evaluate)
            except CelError:
                open_questions = [question for question, answer in self._answers.items() if answer is None]
                if not open_questions or len(self._answers) > _MAX_AUTHORIZATION_CHECKS:
                    raise
            for question in open_questions:
                self._answers[question] = await self._ask(dict(question))

    async def _ask(self, question: dict[str, str]) -> tuple[bool, str]:
        user = self._review.write.user
        if account := question.pop("account", ""):
            groups = "system:serviceaccounts", f"system:serviceaccounts:{account.partition(':')[0]}"
            user = User(f"system:serviceaccount:{account}", (*groups, "system:authenticated"))
        target = Target(question["verb"], version="*", field_selector=question.get("fieldSelector", ""))
        for part in "path", "group", "resource", "subresource", "namespace", "name":
            setattr(target, part, question.get(part, ""))
        decision = await self._review.api.authorizer(user, target)
        return decision.allowed, decision.reason
