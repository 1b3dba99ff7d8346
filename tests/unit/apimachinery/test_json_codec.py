import orjson
import pytest

from kubekit.apimachinery import json_codec


@pytest.mark.parametrize("string", ["", "\\", '"', '\\"'])
def test_strings_are_counted_whatever_they_end_in(string):
    most = [string] * json_codec.MAX_STRINGS
    assert json_codec.load(orjson.dumps(most)) == most
    with pytest.raises(ValueError, match="strings"):
        json_codec.load(orjson.dumps([*most, string]))
