import pytest

from kubekit.apimachinery.addresses import canonical_cidr, canonical_ip, parse_cidr, parse_ip


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("010.001.000.09", "10.1.0.9"),
        ("::ffff:10.1.2.3", "10.1.2.3"),
        ("2001:DB8:0::00a", "2001:db8::a"),
        ("100.200.10.0", "100.200.10.0"),
        ("None", "None"),
    ],
)
def test_an_address_has_one_spelling(text, canonical):
    assert canonical_ip(text) == canonical


@pytest.mark.parametrize(
    ("text", "canonical"),
    [(" 010.1.2.3/08", "10.0.0.0/8"), ("::ffff:10.1.2.0/120", "10.1.2.0/24"), ("", "")],
)
def test_a_range_has_one_spelling(text, canonical):
    assert canonical_cidr(text) == canonical


@pytest.mark.parametrize("text", ["", "10.1.2", "10.1.2.256", "fe80::1%eth0", "10.1.2.3/33", "10.1.2.3/-1"])
def test_what_is_neither(text):
    assert (parse_ip(text), parse_cidr(text)) == (None, None)
