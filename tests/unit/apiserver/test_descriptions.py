"""Every built-in type and field has a text for `kubectl explain`, and every text has a type or a field."""

from kubekit.api.schema import facts
from kubekit.apiserver.endpoints.openapi import prose

TYPES = facts()["types"]


def own_fields(type_name):
    if "special" in TYPES[type_name]:
        return []
    return [row["name"] for row in TYPES[type_name]["fields"] if not row.get("inline")]


def is_a_sentence(text):
    return isinstance(text, str) and text[:1] == text[:1].upper() and text.endswith(".")


def test_every_type_is_described():
    assert [name for name in TYPES if not is_a_sentence(prose.of_type(name))] == []


def test_every_field_is_described():
    fields = [(name, field) for name in TYPES for field in own_fields(name)]
    assert [each for each in fields if not is_a_sentence(prose.of_field(*each))] == []


def test_no_text_is_about_nothing():
    stray = []
    for package in {path.stem for path in prose.FOLDER.iterdir()} - {"common"}:
        for name, texts in prose.texts_in(package).items():
            stray += [(name, key) for key in texts.keys() - {".", *own_fields(f"{package}.{name}")}]
    assert stray == []
