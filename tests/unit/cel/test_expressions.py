from concurrent.futures import ThreadPoolExecutor

import pytest

from kubekit.cel.expressions import CelError, Scope, check, untyped_environment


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
    check(untyped_environment("given"), text, ("BOOL",))
    assert Scope({"given": {"here": 1}}).holds(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("given.absent", "no such key: absent"),
        ("quantity('x').isInteger()", "quantity"),
        ("[1, 1].transformMapEntry(i, v, {v: i}) == {}", "already exists"),
        ("given.here", "not a bool"),
        ("'a'.find('(') == ''", "missing"),
    ],
)
def test_a_failure_names_its_cause(text, cause):
    with pytest.raises(CelError, match=cause):
        Scope({"given": {"here": 1}}).holds(text)


def test_a_scope_can_be_used_from_one_thread_after_another():
    scope = Scope({"size": "1Gi"})
    assert scope.holds("isQuantity(size)")
    with ThreadPoolExecutor(1) as other:
        assert other.submit(scope.holds, "isQuantity(size)").result()
