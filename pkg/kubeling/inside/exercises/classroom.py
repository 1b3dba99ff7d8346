"""Starting, checking, solving and ending exercises on one cluster.

Each lives in a namespace of its own, which carries a label. That namespace is the only record of its having been
started, and nothing without the label is ever deleted.
"""

import asyncio
import itertools
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from string import Template

import kubeling
from kubekit.api.core_v1 import Namespace
from kubekit.api.resources import NAMESPACES, NODES, PODS, SERVICE_ACCOUNTS
from kubekit.apimachinery import clock
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.objects import annotations_of, is_terminating, labels_of
from kubekit.client.rest import Client
from kubekit.component_helpers.hollow import is_hollow
from kubeling.inside.exercises.catalog import Catalog, Check, Exercise
from kubeling.inside.exercises.shell import Outcome, run_script
from kubeling.inside.why.findings import counted
from kubeling.lab.control.lab import Lab
from kubeling.lab.folder.user import hand_to_user

_LABEL = "kubeling.io/exercise"
# The node that it works on is chosen at the start, and must stay the same if nodes come and go.
_NODE = "kubeling.io/exercise-node"
_PREPARED = "kubeling.io/exercise-prepared"
_PATIENCE_SECONDS = 90
_PAUSE_SECONDS = 0.3
_LINES_SHOWN = 6


class Classroom:
    """Its methods raise ConfigError for whatever the user must put right."""

    def __init__(
        self,
        client: Client,
        kubeconfig: Path,
        lab: Lab | None,
        catalog: Catalog,
        work: Path,
        say: Callable[[str], None],
    ) -> None:
        self._client = client
        self._kubeconfig = kubeconfig
        self._lab = lab
        self._catalog = catalog
        self._work = work.absolute()
        self._say = say

    async def start(self, exercise: Exercise) -> None:
        plan = exercise.plan
        nodes = [
            node["metadata"]["name"] for node in (await self._client.list(NODES)).items if not is_hollow(node)
        ]
        if len(nodes) < plan.nodes:
            raise ConfigError(
                f"{exercise.name} needs {counted(plan.nodes, 'real node')}, and this cluster has {len(nodes)};"
                " `sudo kubeling up` makes a lab with two"
            )
        if plan.changes_nodes and not self._lab:
            raise ConfigError(f"{exercise.name} changes nodes, so it runs only in a lab: give --dir")
        await self.stop(exercise)
        await self._give_nodes_back()
        namespace: Namespace = {
            "metadata": {
                "name": exercise.namespace,
                "labels": {_LABEL: exercise.name},
                "annotations": {_NODE: nodes[-1] if nodes else ""},
            }
        }
        namespace = await self._client.create(NAMESPACES, namespace)
        await self._until(
            lambda: self._client.find(SERVICE_ACCOUNTS, exercise.namespace, "default"),
            "no controller manager has set the namespace up",
        )
        self._copy_files(exercise)
        script = "kubectl apply -f start.yaml\n" if (exercise.folder / "start.yaml").exists() else ""
        self._require(exercise, "start", await self._run(exercise, namespace, script + plan.start))
        self._hand_over(exercise)
        await self._client.patch(
            NAMESPACES, "", exercise.namespace, {"metadata": {"annotations": {_PREPARED: "true"}}}
        )

    async def stop(self, exercise: Exercise) -> bool:
        """Returns whether it had been started. The student's files stay."""
        namespace = await self._namespace_of(exercise)
        if not namespace:
            return False
        self._require(exercise, "cleanup", await self._run(exercise, namespace, exercise.plan.cleanup))
        if not is_terminating(namespace):
            await self._client.delete(NAMESPACES, "", exercise.namespace)

        async def is_gone() -> bool:
            # A student's pod seldom ends on SIGTERM, and would take its whole half minute.
            await self._client.request("DELETE", PODS.path(exercise.namespace), {"gracePeriodSeconds": 1})
            return not await self._client.find(NAMESPACES, "", exercise.namespace)

        await self._until(
            is_gone, f"the namespace will not go; `kubeling why namespace/{exercise.namespace}` says why"
        )
        return True

    async def check(self, exercise: Exercise, patience: float) -> bool:
        """In order, up to the first that fails. Each is tried again for `patience` seconds, as a cluster needs time."""
        namespace = await self._started(exercise)
        for check in exercise.plan.checks:
            outcome = await self._try(exercise, namespace, check, patience)
            self._say(
                f"{'ok     ' if outcome.succeeded else 'not yet'}  {self._filled(exercise, namespace, check.that)}"
            )
            if not outcome.succeeded:
                for line in outcome.output.splitlines()[-_LINES_SHOWN:]:
                    self._say(f"         {line}")
                return False
        return True

    async def solve(self, exercise: Exercise) -> bool:
        if await self._is_started(exercise):
            if await self._apply_solution(exercise, _PATIENCE_SECONDS / 2):
                return True
            self._say("The solution does not fit what is there now, so the exercise starts again.")
        await self.start(exercise)
        return await self._apply_solution(exercise, _PATIENCE_SECONDS)

    async def text(self, exercise: Exercise, template: str) -> str:
        """With its variables filled in."""
        return self._filled(exercise, await self._started(exercise), template)

    async def _apply_solution(self, exercise: Exercise, patience: float) -> bool:
        self._keep_copy_of_files(exercise)
        outcome = await self._run(exercise, await self._started(exercise), exercise.plan.solution)
        self._hand_over(exercise)
        if not outcome.succeeded:
            self._say(outcome.output)
        return outcome.succeeded and await self.check(exercise, patience)

    async def _give_nodes_back(self) -> None:
        """A node that one exercise has stopped or drained would spoil the next."""
        for namespace in (await self._client.list(NAMESPACES, labels=_LABEL)).items:
            name = labels_of(namespace)[_LABEL]
            if name in self._catalog.folders and (other := self._catalog.get(name)).plan.changes_nodes:
                self._say(f"Ending {name} first, because it has changed a node.")
                await self.stop(other)

    async def _namespace_of(self, exercise: Exercise) -> Namespace | None:
        namespace = await self._client.find(NAMESPACES, "", exercise.namespace)
        if namespace and labels_of(namespace).get(_LABEL) != exercise.name:
            raise ConfigError(
                f"the namespace {exercise.namespace} is not this exercise's, so it is left alone"
            )
        return namespace

    async def _is_started(self, exercise: Exercise) -> bool:
        namespace = await self._namespace_of(exercise)
        return bool(namespace and _PREPARED in annotations_of(namespace) and not is_terminating(namespace))

    async def _started(self, exercise: Exercise) -> Namespace:
        if not await self._is_started(exercise):
            raise ConfigError(
                f"{exercise.name} has not been started; run `kubeling exercise start {exercise.name}`"
            )
        return await self._client.get(NAMESPACES, "", exercise.namespace)

    async def _try(self, exercise: Exercise, namespace: Namespace, check: Check, patience: float) -> Outcome:
        deadline = clock.monotonic() + patience
        while (
            not (outcome := await self._run(exercise, namespace, check.run)).succeeded
            and clock.monotonic() < deadline
        ):
            await asyncio.sleep(_PAUSE_SECONDS)
        return outcome

    async def _until(self, reached: Callable[[], Awaitable[object]], complaint: str) -> None:
        deadline = clock.monotonic() + _PATIENCE_SECONDS
        while not await reached():
            if clock.monotonic() > deadline:
                raise ConfigError(complaint)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _variables(self, exercise: Exercise, namespace: Namespace) -> dict[str, str]:
        return {
            "NAMESPACE": exercise.namespace,
            "NODE": annotations_of(namespace).get(_NODE, ""),
            "WORK": str(self._work / exercise.name),
            "SOURCE": str(Path(kubeling.__file__).parent),
            "KUBELING_DIR": str(self._lab.folder.path) if self._lab else "",
        }

    def _filled(self, exercise: Exercise, namespace: Namespace, text: str) -> str:
        return Template(text).safe_substitute(self._variables(exercise, namespace))

    async def _run(self, exercise: Exercise, namespace: Namespace, script: str) -> Outcome:
        return await run_script(
            script, exercise.folder, self._kubeconfig, self._variables(exercise, namespace)
        )

    def _require(self, exercise: Exercise, step: str, outcome: Outcome) -> None:
        if not outcome.succeeded:
            last_lines = "; ".join(outcome.output.splitlines()[-2:])
            raise ConfigError(f"the {step} of {exercise.name} failed: {last_lines}")

    def _copy_files(self, exercise: Exercise) -> None:
        self._keep_copy_of_files(exercise)
        if (files := exercise.folder / "files").is_dir():
            shutil.copytree(
                files,
                self._work / exercise.name,
                copy_function=shutil.copyfile,
                ignore=shutil.ignore_patterns("__pycache__"),
                dirs_exist_ok=True,
            )

    def _keep_copy_of_files(self, exercise: Exercise) -> None:
        """A start or a solution is about to overwrite what the student has written."""
        folder = self._work / exercise.name
        if folder.is_dir():
            names = (folder.with_name(f"{exercise.name}.{number}") for number in itertools.count(1))
            copy = next(name for name in names if not name.exists())
            shutil.copytree(folder, copy, symlinks=True)
            self._say(f"Your files as they were are kept in {copy}.")

    def _hand_over(self, exercise: Exercise) -> None:
        """Under sudo, the student must still be able to edit them."""
        folder = self._work / exercise.name
        for path in (folder, *folder.rglob("*")) if folder.is_dir() else ():
            hand_to_user(path)
