import pytest

from kubekit.apimachinery.json_path import field_names, parse_path

VALUE = {"a.b": 1, "list": [{"n": 1, "t": "x y"}, {"n": 2}, {"n": "three"}]}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (r".a\.b", [1]),
        (".['a.b']", [1]),
        (".list[-1].n", ["three"]),
        (".list[:2].n", [1, 2]),
        (".list[*].t", ["x y"]),
        ("..t", ["x y"]),
        (".list[?(@.t == 'x y')].n", [1]),
        (".list[?(@.n>1)].n", [2]),
        (".list[?(@.t)].n", [1]),
        (".list[7].n", []),
        (".list.n", []),
    ],
)
def test_a_path_finds(path, found):
    assert parse_path(path)(VALUE) == found


@pytest.mark.parametrize("path", ["a", ".a[", ".a[0]", ".a.", ""])
def test_only_names_are_field_names(path):
    assert field_names(".a['b.c']") == ["a", "b.c"]
    with pytest.raises(ValueError, match="field names"):
        field_names(path)
