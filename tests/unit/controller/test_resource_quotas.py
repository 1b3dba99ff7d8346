import pytest

from kubekit.apimachinery.quantity import Quantity
from kubeling.controller.housekeeping.resource_quotas import corrected


@pytest.mark.parametrize(
    ("earlier", "counted", "charged", "expected"),
    [
        pytest.param(5, 3, 5, 3, id="what was deleted is given back"),
        pytest.param(5, 3, 7, 5, id="charges since then are kept"),
        pytest.param(5, 6, 8, 8, id="nothing is given back unless it is certain"),
        pytest.param(5, 9, 5, 9, id="what was never charged is added"),
    ],
)
def test_correcting_usage(earlier, counted, charged, expected):
    amounts = ({"pods": Quantity.of(count)} for count in (charged, earlier, counted))
    assert corrected(*amounts) == {"pods": Quantity.of(expected)}
