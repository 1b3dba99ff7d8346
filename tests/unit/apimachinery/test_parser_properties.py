"""The parsers and patches on generated input: a result or their own error, and never a changed argument."""

import contextlib
import copy
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from kubekit.api.schema import ANY, schema_of
from kubekit.apimachinery import protobuf, yaml_codec
from kubekit.apimachinery.decoding import DecodeError, Decoder
from kubekit.apimachinery.ownership import field_set
from kubekit.apimachinery.ownership.structure import compare, merge, stated_fields
from kubekit.apimachinery.patch import PatchError
from kubekit.apimachinery.patch.json_patch import apply_json_patch
from kubekit.apimachinery.patch.merge import apply_merge_patch, merge_patch_between
from kubekit.apimachinery.patch.strategic import apply_strategic_patch
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.selectors import Requirement, Selector, parse_field_selector, parse_label_selector

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

POD = {
    "metadata": {"name": "p", "finalizers": ["a"]},
    "spec": {"containers": [{"name": "a", "env": [{"name": "b", "value": "c"}], "args": ["x"]}]},
}
KEYS = ["metadata", "spec", "containers", "name", "env", "finalizers", "a", "$patch", "$retainKeys"]
KEYS += ["$setElementOrder/containers", "$setElementOrder/spec", "$deleteFromPrimitiveList/finalizers"]
scalars = st.sampled_from(["a", "b", "delete", "replace", "", 0, 2, 2**40, 1.5])
values = st.recursive(
    st.none() | st.booleans() | scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=10,
)
trees = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(scalars, lambda inner: st.dictionaries(st.sampled_from("abc"), inner), max_leaves=6),
)


def spelled(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


@seeded
@given(spelled("a", "b/c", "1", "-", " ", ",", "=", "!", "<", " in ", " notin ", "(", ")", "\\", "\u00e9"))
def test_a_selector_is_read_or_refused(text):
    with contextlib.suppress(ValueError):
        assert isinstance(parse_field_selector(text).matches({"a": "1"}), bool)
    with contextlib.suppress(ValueError):
        assert isinstance(parse_label_selector(text).matches({"a": "1"}), bool)


words = st.sampled_from(["a", "b", "in", "c.d"])
requirements = st.builds(
    Requirement, words, st.sampled_from(["In", "NotIn"]), st.tuples(words, words)
) | st.builds(Requirement, words, st.sampled_from(["Exists", "DoesNotExist"]), st.just(()))


@seeded
@given(st.lists(requirements, max_size=3), st.dictionaries(words, words))
def test_a_printed_selector_selects_the_same(terms, labels):
    selector = Selector(tuple(terms))
    assert parse_label_selector(str(selector)).matches(labels) == selector.matches(labels)


@seeded
@given(spelled("0", "1", "999", ".", "-", "+", "e", "E", "m", "Ki", "Ei", "k", "n", " "))
def test_a_quantitys_canonical_form_is_stable_and_exact(text):
    try:
        quantity = Quantity.parse(text)
    except ValueError:
        return
    again = Quantity.parse(str(quantity))
    assert again == quantity
    assert Quantity.parse(str(again)) == quantity


@seeded
@given(
    st.integers(0, 10**6),
    st.integers(0, 999),
    st.sampled_from([("m", Fraction(1, 1000)), ("", 1), ("G", 10**9), ("Gi", 2**30)]),
)
def test_a_quantity_has_no_rounding_error(whole, thousandths, unit):
    exact = (whole + Fraction(thousandths, 1000)) * unit[1]
    assert Quantity.parse(f"{whole}.{thousandths:03}{unit[0]}").nanos == exact * 10**9


def delimited(number, content):
    return bytes([number << 3 | 2, len(content[:127])]) + content[:127]


messages = st.recursive(
    st.binary(max_size=12),
    lambda inner: st.lists(st.builds(delimited, st.integers(1, 15), inner), max_size=3).map(b"".join),
    max_leaves=8,
)


@seeded
@given(
    messages,
    st.sampled_from(["core.v1.Pod", "core.v1.Event", "core.v1.Secret", "apps.v1.ControllerRevision"]),
)
def test_protobuf_is_read_or_refused(message, type_name):
    with contextlib.suppress(ValueError):
        content = protobuf.decode_body(protobuf.MAGIC + delimited(2, message), type_name)
        assert "metadata" in Decoder().decode(schema_of(type_name), content)


@seeded
@given(
    spelled(
        "a",
        ": ",
        "- ",
        "\n",
        "  ",
        "&x ",
        "*x",
        "[",
        "]",
        "{",
        "}",
        "!!int ",
        "!!binary ",
        "<<",
        "? ",
        "'",
        "0o",
        ".inf",
    )
)
def test_yaml_is_read_as_json_or_refused(text):
    with contextlib.suppress(ValueError):
        value = yaml_codec.load(text)
        assert yaml_codec.load(yaml_codec.dump(value)) == value


@seeded
@given(values)
def test_decoding_twice_changes_nothing_more(content):
    with contextlib.suppress(DecodeError):
        once = Decoder().decode(schema_of("core.v1.Pod"), content)
        assert Decoder().decode(schema_of("core.v1.Pod"), once) == once


@seeded
@given(
    values
    | values.map(lambda value: {"spec": {"containers": [value]}})
    | values.map(lambda value: {"spec": value})
)
def test_a_strategic_patch_applies_or_is_refused(patch):
    target, sent = copy.deepcopy(POD), copy.deepcopy(patch)
    with contextlib.suppress(PatchError):
        apply_strategic_patch(schema_of("core.v1.Pod"), target, sent)
    assert (target, sent) == (POD, patch)


pointers = spelled("/spec", "/containers", "/0", "/-", "/name", "/", "~", "/99") | values
operations = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "remove", "replace", "move", "copy", "test"]) | values},
    optional={"path": pointers, "from": pointers, "value": values},
)


@seeded
@given(st.lists(operations, max_size=3))
def test_a_json_patch_applies_or_is_refused(patch):
    target = copy.deepcopy(POD)
    with contextlib.suppress(PatchError):
        apply_json_patch(target, patch)
    assert target == POD


@seeded
@given(trees, trees)
def test_the_merge_patch_between_two_objects_turns_one_into_the_other(old, new):
    assert apply_merge_patch(old, merge_patch_between(old, new)) == new


@seeded
@given(trees, trees)
def test_field_sets_combine_as_sets_do(one, other):
    first, second = stated_fields(ANY, one), compare(ANY, one, other)[0]
    a, b = set(field_set.paths(first)), set(field_set.paths(second))
    assert set(field_set.paths(field_set.union(first, second))) == a | b
    assert set(field_set.paths(field_set.intersection(first, second))) == a & b
    assert set(field_set.paths(field_set.difference(first, second))) == a - b


@seeded
@given(trees, trees)
def test_a_merged_configuration_needs_no_second_merge(live, config):
    merged = merge(ANY, live, config)
    assert compare(ANY, merged, merge(ANY, merged, config)) == ({}, {})
