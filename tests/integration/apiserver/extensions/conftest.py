import contextlib

import pytest
from tests.integration.apiserver.extensions.widgets import Widgets
from tests.integration.apiserver.wire import ok


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def install(api, cleanup):
    """Creates an object that has no namespace, for the length of the test."""

    def create(plural, body):
        created = ok(api.post(plural, body))
        cleanup.callback(api.delete, f"{plural}/{created['metadata']['name']}")
        return created

    return create


@pytest.fixture
def define(http, ns, install):
    """Defines Widget in a group of the test's own, and returns the way to its objects."""

    def establish(*versions, **spec):
        widgets = Widgets(http, ns.namespace)
        install("customresourcedefinitions", widgets.definition(*versions, **spec))
        ns.wait("customresourcedefinitions", f"widgets.{widgets.group}", "Established")
        return widgets

    return establish
