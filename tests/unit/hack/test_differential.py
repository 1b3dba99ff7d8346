import pytest
from hack.verdicts.answers import VERDICT, Answer, answer_of, difference
from hack.verdicts.cases import Case, edited
from hack.verdicts.choosing import choose_cases
from hack.verdicts.generating import examples
from hack.verdicts.patches import json_patch, strategic_patch
from hack.verdicts.resources import built_in
from hack.verdicts.shrinking import shrink

from kubekit.api.schema import schema_of
from kubekit.apimachinery.patch.json_patch import apply_json_patch
from kubekit.apimachinery.patch.strategic import apply_strategic_patch


def test_every_kind_that_can_be_created_has_an_example():
    assert [each.kind for each in built_in().values() if each.schema.name not in examples()] == []


def test_a_seed_decides_the_cases():
    first, again, other = (choose_cases(seed, 50, [], ["Service"]) for seed in (1, 1, 2))
    assert len(first) == 50
    assert first == again != other


def test_an_edit_makes_its_way_and_gives_up_at_another_type():
    edits = [[["a", 0, "b"], 1], [["text", "c"], 2], [["gone"]], [["never", "there"]]]
    assert edited({"text": "t", "gone": 1}, edits) == {"text": "t", "a": [{"b": 1}]}


def test_patches_lead_from_the_old_object_to_the_new():
    old = {"containers": [{"name": "a", "image": "1"}, {"name": "b"}], "nodeSelector": {"x/y": "1"}}
    new = {"containers": [{"name": "c"}, {"name": "a", "image": "2"}], "nodeSelector": {"z": "1"}}
    schema = schema_of("core.v1.PodSpec")
    assert apply_json_patch(old, list(json_patch(old, new))) == new
    assert apply_strategic_patch(schema, old, strategic_patch(schema, old, new)) == new


@pytest.mark.parametrize(
    ("ours", "theirs", "aspect"),
    [
        (Answer(201), Answer(422, "Invalid", ["spec"]), VERDICT),
        (Answer(400, "BadRequest"), Answer(422, "Invalid"), "code"),
        (Answer(422, "Invalid", ["a"]), Answer(422, "Invalid", ["a", "b"]), "fields"),
        (Answer(201), Answer(201, warnings=["spec"]), "warnings"),
        (Answer(201, object={"a": 1}), Answer(201, object={"a": 2}), "object"),
        (Answer(422, "Invalid", ["a"], text="ours"), Answer(422, "Invalid", ["a"], text="theirs"), None),
    ],
)
def test_answers_differ_in_all_but_wording(ours, theirs, aspect):
    found = difference(ours, theirs)
    assert (found and found.aspect) == aspect


def test_an_address_is_hidden_only_if_the_server_chose_it():
    def shown(sent):
        service = {"kind": "Service", "metadata": {}, "spec": {"clusterIP": "10.96.0.7"}}
        return answer_of(201, service, [], sent).object["spec"]["clusterIP"]

    assert shown({"clusterIP": "10.96.0.7"}) == "10.96.0.7"
    assert shown({}) == "<allocated>"


async def test_shrinking_keeps_only_what_the_difference_needs():
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}}
    case = Case("create", head | {"data": {"a": "1"}, "immutable": True}, [[["data", "bad"], "2"]])

    async def still_differs(smaller):
        return "bad" in smaller.base.get("data", ())

    assert await shrink(case, still_differs) == Case("create", head | {"data": {"bad": "2"}}, [])
