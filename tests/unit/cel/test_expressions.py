import gc

import pytest

from kubekit.cel.errors import CelError, OutOfBudget, TooCostly
from kubekit.cel.expressions import Environment
from kubekit.cel.interpreter import Budget, Scope
from kubekit.cel.schema_values import value_of
from kubekit.cel.types import DYN

ENVIRONMENT = Environment({"given": DYN})


def evaluate(text, given=None):
    return Scope({"given": given or {"here": 1}}).evaluate(ENVIRONMENT.compile(text).tree)


@pytest.mark.parametrize(
    "text",
    [
        "[1, 2].isSorted() && ![2, 1].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && [1.0].max() == 1.0",
        "['a', 'b', 'a'].indexOf('a') == 0 && ['a', 'b', 'a'].lastIndexOf('a') == 2 && 'ab'.indexOf('b') == 1",
        "'a12b3'.find('[0-9]+') == '12' && 'a12b3'.findAll('[0-9]+') == ['12', '3'] && 'a'.find('b') == ''",
        "url('https://[::1]:80/a b?c=d').getHostname() == '::1' && !isURL('../relative')",
        "url('https://x/a b?c=d&c=e').getEscapedPath() == '/a%20b' && url('/?c=d&c=e').getQuery() == {'c': ['d', 'e']}",
        "quantity('1k') == quantity('1000') && quantity('1Ki').sub(24).asInteger() == 1000",
        "!quantity('500m').isInteger() && quantity('500m').asApproximateFloat() == 0.5 && !isQuantity('1 apple')",
        "ip('::1').isLoopback() && ip('10.0.0.1').family() == 4 && !isIP('::ffff:1.2.3.4') && !isIP('010.0.0.1')",
        "!ip.isCanonical('2001:DB8::') && string(ip('2001:DB8::')) == '2001:db8::'",
        "cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8') && cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16')",
        "cidr('10.0.0.0/8').containsIP('10.1.1.1') && !cidr('10.0.0.0/8').containsIP(ip('::1')) && !isCIDR('10.0.0.0')",
        "semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10')) && semver('1.0.0').isGreaterThan(semver('1.0.0-a'))",
        "!isSemver('v1.2') && semver('v1.2', true).minor() == 2",
        "format.dns1123Label().validate('A').hasValue()",
        "!format.named('date').value().validate('2020-02-29').hasValue()",
        "sets.contains([1, 2], [2]) && {'a': 1}.all(key, value, value == 1) && 1 < 1.5",
        "given.transformMap(key, value, value + 1) == {'here': 2} && [5, 6].transformMap(i, v, i > 0, [v]) == {1: [6]}",
        "{'a': 'x', 'b': 'y'}.transformMapEntry(key, value, {value: key}) == {'x': 'a', 'y': 'b'}",
        "given.?absent.orValue(2) == 2 && has(given.here) && 'A b'.lowerAscii().split(' ') == ['a', 'b']",
    ],
)
def test_it_compiles_and_holds(text):
    assert evaluate(text) is True


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("given.absent", "no such key: absent"),
        ("[1][given.here]", "index out of bounds: 1"),
        ("quantity('x').isInteger()", "quantity"),
        ("[1, 1].transformMapEntry(i, v, {v: i}) == {}", "already exists"),
        ("given.here && true", "no such overload"),
        ("9223372036854775807 + given.here", "overflow"),
        ("1 / (given.here - 1) == 1 && true", "division by zero"),
        ("given.?absent.value()", "optional.none"),
    ],
)
def test_a_failure_names_its_cause(text, cause):
    tree = ENVIRONMENT.compile(text).tree
    with pytest.raises(CelError, match=cause):
        Scope({"given": {"here": 1}}).evaluate(tree)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 +", "1:4: Syntax error"),
        ("true &&\n  nobody", "2:3: undeclared reference to 'nobody'"),
        ("1 > 'a'", r"found no matching overload for '_>_' applied to '\(int, string\)'"),
        ("[1, 'a']", "expected type 'int' but found 'string'"),
        ("'a'.find('(')", "invalid find argument"),
        ("duration('soon')", "not a duration"),
        ("'%d'.format(['a'])", "%d cannot be used on a value of type string"),
        ("(" * 300 + "1" + ")" * 300, "nested"),
        ("1" + " + 1" * 300, "nested"),
        ("1" + " " * 100_000, "may have 100000"),
        ("[1]" + ".map(x, {x: x})" * 40, "too complex"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_in_the_text_is_named_with_its_place(text, cause):
    with pytest.raises(CelError, match=cause):
        ENVIRONMENT.compile(text)


@pytest.mark.parametrize(
    "text",
    [
        "cel.bind(twice, given.here * 2, twice + twice) == 4",
        "[2, 1, 2].distinct().sort().reverse() == [2, 1] && [[1], [2]].flatten().slice(1, 2) == [2]",
        "lists.range(3).sortBy(each, -each) == [2, 1, 0] && 'ab'.reverse() == 'ba'",
        "quantity('-1').sign() == -1",
        "[1, 'a'].size() == 2",
        "1 == 1.0",
    ],
)
def test_what_is_refused_as_new_still_runs_if_it_is_stored(text):
    with pytest.raises(CelError):
        ENVIRONMENT.compile(text)
    assert Scope({"given": {"here": 1}}).evaluate(ENVIRONMENT.stored(text).tree) is True


def test_no_operator_makes_up_for_too_high_a_cost():
    with pytest.raises(TooCostly, match="cost limit"):
        evaluate("given.contains(given) || true", "a" * 10_010)


def test_expressions_share_a_budget():
    scope = Scope({"given": "a" * 100}, Budget(250))
    tree = ENVIRONMENT.compile("given.contains(given)").tree
    assert [scope.evaluate(tree), scope.evaluate(tree)] == [True, True]
    with pytest.raises(OutOfBudget):
        scope.evaluate(tree)


@pytest.mark.parametrize(
    "text",
    [
        "[given]" + ".map(a, a + a)" * 40,
        "[[given]]" + ".map(a, a + a)" * 40,
        "given.replace('', given)",
        "given.split('').map(a, given + given + given)",
    ],
    ids=["strings", "lists", "replace", "many"],
)
def test_values_cannot_grow_until_the_memory_is_full(text):
    with pytest.raises(TooCostly, match="bytes"):
        evaluate(text, "a" * 10_000)


def test_compiling_and_failing_leave_no_cycles_to_collect():
    gc.collect()
    gc.disable()
    try:
        assert evaluate("[0, 1].exists(x, 1 / x == 1) && (given.absent || given.here in [1, 2])") is True
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_a_loop_over_an_object_sees_its_declared_fields_as_an_expression_spells_them():
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in ("a-b", "if", "x__y")}}
    given = value_of(schema, {"a-b": 1, "if": 2, "x__y": 3, "undeclared": 4})
    assert evaluate("given.map(name, name)", given) == ["a__dash__b", "__if__", "x__underscores__y", None]
