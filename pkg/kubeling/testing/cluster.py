"""A cluster for tests: a lab that lives as long as this process, or one that is there already."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from kubekit.apimachinery.objects import random_suffix
from kubeling.lab.control import Lab
from kubeling.lab.errors import LabError
from kubeling.lab.spec import Settings
from kubeling.testing.connection import Connection
from kubeling.testing.objects import Objects


class Cluster(Objects):
    """Its object methods work in the `default` namespace; `within` gives any other."""

    def __init__(self, kubeconfig: str | os.PathLike[str]) -> None:
        """Connects to a running cluster, which `close` leaves running."""
        self.kubeconfig = Path(kubeconfig)
        super().__init__(Connection(self.kubeconfig), "default")
        self._lab: Lab | None = None

    @classmethod
    def start(
        cls,
        *,
        nodes: int = 0,
        flags: Mapping[str, Sequence[str]] | None = None,
        without: Sequence[str] = (),
        isolated: bool = True,
    ) -> Self:
        """Starts a lab, which goes away on `close` or when this process ends, however that happens.

        Nodes need root. `flags` and `without` are by component name. Raises LabError.
        """
        lab = Lab(Path(tempfile.gettempdir(), f"kubeling-{random_suffix(10)}"))
        settings = Settings.model_validate({"flags": flags or {}, "without": without, "isolated": isolated})
        try:
            lab.up(nodes, settings, leashed=True)
            cluster = cls(lab.folder.kubeconfig)
        except BaseException:
            lab.down()
            raise
        cluster._lab = lab
        return cluster

    def close(self) -> None:
        self._connection.close()
        if self._lab:
            self._lab.down()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def temporary_namespace(self) -> Iterator[Objects]:
        """A new namespace in which pods can be created. Its deletion is begun, but not waited for."""
        name = f"test-{random_suffix(8)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        try:
            if not self._lab or "kube-controller-manager" not in self._lab.folder.load().settings.without:
                self.within(name).wait("serviceaccounts", "default")
            yield self.within(name)
        finally:
            self.delete("namespaces", name)

    @property
    def directory(self) -> Path:
        """The lab's folder, with its `logs` and `pki`."""
        return self._own_lab().folder.path

    def status(self) -> dict[str, Any]:
        """What `kubeling status -o json` prints."""
        return dict(self._own_lab().ask("status"))

    def restart(self, component: str) -> None:
        """Such as "kube-apiserver", "kubelet" for every node's, or "node1/kubelet"."""
        self._own_lab().ask("restart", component=component)

    def command_on(self, node: str, *argv: str) -> list[str]:
        """The command line, for `subprocess`, that runs a program inside a node."""
        for described in self.status()["nodes"]:
            if described["name"] == node and described["pid"]:
                return ["nsenter", "--target", str(described["pid"]), "--all", *argv]
        raise LabError(f"the lab has no running node named {node}")

    def stop_node(self, name: str) -> None:
        """As a power cut."""
        self._own_lab().ask("stop_node", name=name)

    def start_node(self, name: str) -> None:
        self._own_lab().ask("start_node", name=name)

    def partition_node(self, name: str) -> None:
        self._own_lab().ask("partition_node", name=name)

    def heal_node(self, name: str) -> None:
        self._own_lab().ask("heal_node", name=name)

    def _own_lab(self) -> Lab:
        if self._lab is None:
            raise LabError("this needs a cluster that Cluster.start made")
        return self._lab
