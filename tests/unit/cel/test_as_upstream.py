"""Expressions about one object, with what Kubernetes 1.34.3 made of each as a rule of a definition.

`as_upstream.json` has the schema, the object, and by expression: that it was `refused`, or else its `estimate`, and
whether it `fails` or how its value is `shown`, and for most its `cost`. Upstream tells no cost, so each figure is
one with which a rule was just accepted, or just refused, there.
"""

import json
from pathlib import Path

import pytest

from kubekit.cel.errors import CelError
from kubekit.cel.expressions import Environment
from kubekit.cel.interpreter import COST_OF_ONE_REQUEST, Scope
from kubekit.cel.schema_types import type_of_schema
from kubekit.cel.schema_values import value_of

RECORDED = json.loads(Path(__file__).with_name("as_upstream.json").read_text())
ENVIRONMENT = Environment({"self": type_of_schema(RECORDED["schema"], "selfType")})
VALUES = {"self": value_of(RECORDED["schema"], RECORDED["object"])}


def findings(text):
    try:
        rule = ENVIRONMENT.compile(f"[{text}].size() == 1")
    except CelError:
        return {"refused": True}
    found = {"estimate": rule.cost}
    scope = Scope(VALUES)
    try:
        scope.evaluate(rule.tree)
        found["cost"] = COST_OF_ONE_REQUEST - scope.budget.left
        found["shown"] = scope.evaluate(ENVIRONMENT.compile(f"'%s'.format([[{text}]])").tree)[1:-1]
    except CelError:
        found["fails"] = True
    return found


@pytest.mark.parametrize("aspect", ["refused", "estimate", "fails", "shown", "cost"])
def test_expressions_fare_as_upstream(aspect):
    expected = {
        text: recorded[aspect] for text, recorded in RECORDED["expressions"].items() if aspect in recorded
    }
    assert expected
    assert {text: findings(text).get(aspect) for text in expected} == expected
