import pytest

from kubeling.controlplane.proxy import is_proxyable


@pytest.mark.parametrize(
    "address",
    [
        "",
        "localhost",
        "127.1.2.3",
        "::1",
        "::ffff:127.0.0.1",
        "169.254.1.1",
        "fe80::1",
        "0.0.0.0",
        "224.0.0.1",
    ],
)
def test_addresses_that_mean_this_host_or_its_link_are_not_proxyable(address):
    assert not is_proxyable(address)


def test_a_pods_address_is_proxyable():
    assert is_proxyable("10.244.0.5")
