"""The pytest plugin. pytest loads it in every project, so it imports the rest only when a test asks."""

from __future__ import annotations

import os
import secrets
import sys
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from kubeling.testing.cluster import Cluster
    from kubeling.testing.objects import Objects

_DEFAULT_HOLLOW_NODES = 2
# The folder of the run's lab, and the process that owns it. xdist's workers get them from their controller.
_RUN = pytest.StashKey[tuple[str, int]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kubeling", "the cluster of the kubeling_cluster fixture").addoption
    add("--kubeling-nodes", type=int, default=0, metavar="N", help="Real nodes, which need root. Default: 0.")
    add(
        "--kubeling-hollow-nodes",
        type=int,
        metavar="N",
        help=f"Simulated nodes. Default: {_DEFAULT_HOLLOW_NODES}, or 0 beside real ones.",
    )
    add("--kubeling-kubeconfig", metavar="FILE", help="Use this running cluster, and start none.")
    add("--kubeling-fast", action="store_true", help="Let the loss of a node play out in seconds.")
    add(
        "--kubeling-flag",
        action="append",
        default=[],
        metavar="COMPONENT:--NAME=VALUE",
        help="Pass a flag to a component. Repeatable.",
    )
    add(
        "--kubeling-mount",
        action="append",
        default=[],
        metavar="HOST:NODE[:ro]",
        help="Share a folder of this machine with the real nodes. Repeatable.",
    )


def pytest_configure(config: pytest.Config) -> None:
    inherited = getattr(config, "workerinput", {}).get("kubeling")
    own = os.path.join(tempfile.gettempdir(), f"kubeling-{secrets.token_hex(5)}"), os.getpid()
    config.stash[_RUN] = tuple(inherited) if inherited else own


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    if node.gateway.spec.popen:  # a worker on another machine needs a lab of its own
        node.workerinput["kubeling"] = node.config.stash[_RUN]


def pytest_unconfigure(config: pytest.Config) -> None:
    directory, owner = config.stash.get(_RUN, ("", 0))
    if owner == os.getpid() and os.path.exists(directory):
        from kubeling.lab.control.lab import Lab

        Lab(directory).down()


@pytest.fixture(scope="session")
def kubeling_cluster(pytestconfig: pytest.Config) -> Iterator[Cluster]:
    """A Kubernetes cluster, one for the whole test run. Its `kubeconfig` is the administrator's."""
    from kubeling.lab.errors import LabError

    try:
        cluster = _open_cluster(pytestconfig)
    except LabError as error:
        raise pytest.fail.Exception(f"Kubeling cannot start: {error}", pytrace=False) from None
    with cluster:
        yield cluster


@pytest.fixture
def kubeling_objects(kubeling_cluster: Cluster) -> Iterator[Objects]:
    """The objects of the test's own namespace."""
    with kubeling_cluster.temporary_namespace() as objects:
        yield objects


@pytest.fixture
def kubeling_namespace(kubeling_objects: Objects) -> str:
    """The name of a new namespace, which is deleted after the test."""
    return kubeling_objects.namespace


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown" and "kubeling.testing.cluster" in sys.modules:
        from kubeling.testing.objects import Objects

        used = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Objects)]
        for title, text in dict(section for objects in used for section in objects.diagnosis()).items():
            report.sections.append((f"kubeling: {title}", text))
    return report


def _open_cluster(config: pytest.Config) -> Cluster:
    from kubeling.lab.folder.mounts import parse_mounts
    from kubeling.lab.folder.spec import Settings, flags_by_program
    from kubeling.testing.cluster import Cluster, fault_injection

    option = config.option
    if option.kubeling_kubeconfig:
        return Cluster(config.invocation_params.dir / Path(option.kubeling_kubeconfig).expanduser())
    hollow = option.kubeling_hollow_nodes
    settings = Settings(
        hollow_nodes=max(0, hollow)
        if hollow is not None
        else 0
        if option.kubeling_nodes
        else _DEFAULT_HOLLOW_NODES,
        fast=option.kubeling_fast,
        mounts=parse_mounts(option.kubeling_mount),
        flags=fault_injection(flags_by_program(option.kubeling_flag)),
    )
    directory, owner = config.stash[_RUN]
    return Cluster._shared(Path(directory), owner, option.kubeling_nodes, settings)
