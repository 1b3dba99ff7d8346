import pytest

from kubekit.apimachinery import yaml_codec


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("y", True),
        ("N", False),
        ("0o17", 15),
        ("017", 15),
        ("08", 8),
        ("1e3", 1000),
        ("1.0", 1),
        ("-.5", -0.5),
        ("1_000", 1000),
        ("1e1000", "1e1000"),
        ("<<", "<<"),
        ("500m", "500m"),
    ],
)
def test_an_unquoted_word_means_what_it_means_to_kubectl(word, value):
    (read,) = yaml_codec.load(f"- {word}")
    assert (read, type(read)) == (value, type(value))
    assert yaml_codec.load(yaml_codec.dump([word])) == [word]
