"""Expressions about one object, with what Kubernetes 1.34.3 made of each as a rule of a definition.

`as_upstream.json` has the object and the schemas of its properties. By expression, it says that it was `refused`, that
it was `too_costly` or only `costly`, or else its `estimate`. One with an estimate either `fails`, or has a `cost` and,
if its type can be formatted, is `shown`. `hack/record-cel` writes the file, and says how it learns the costs.
"""

import contextlib
import json
from pathlib import Path

from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.interpreter import COST_OF_ONE_REQUEST, Scope
from kubekit.cel.schema_types import type_of_schema
from kubekit.cel.schema_values import value_of

RECORDED = json.loads(Path(__file__).with_name("as_upstream.json").read_text(encoding="utf-8"))
SCHEMA = {"type": "object", "properties": RECORDED["properties"]}
ENVIRONMENT = Environment({"self": type_of_schema(SCHEMA, "selfType")})
VALUES = {"self": value_of(SCHEMA, RECORDED["object"])}


def cost_of(rule):
    scope = Scope(VALUES)
    scope.evaluate(rule.tree)
    return COST_OF_ONE_REQUEST - scope.budget.left


def findings(text):
    try:
        rule = ENVIRONMENT.compile(f"[{text}].size() == 1")
    except CelError:
        return {"refused": True}
    if rule.cost > 10_000_000:
        return {"too_costly": True}
    if rule.cost > 1_000_000:
        return {"costly": True}
    try:
        cost = cost_of(rule) - cost_of(ENVIRONMENT.compile("[1].size() == 1"))
    except CelError:
        return {"estimate": rule.cost, "fails": True}
    found = {"estimate": rule.cost, "cost": cost}
    with contextlib.suppress(CelError):
        message = ENVIRONMENT.compile(f"'%s'.format([[dyn({text})]])")
        found["shown"] = Scope(VALUES).evaluate(message.tree)[1:-1]
    return found


def test_expressions_fare_as_upstream():
    differences = [
        f"{text}: {findings(text)}, but upstream {recorded}"
        for text, recorded in RECORDED["expressions"].items()
        if findings(text) != recorded
    ]
    assert not differences, "\n".join(differences)
