"""Scenarios for those who do not write Python: manifests to apply, and scripts to run."""

import ast
import asyncio
import os
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from kubekit.apimachinery.objects import Object
from kubeling.testing.commands import GuardedProcess, tail_of
from kubeling.testing.exploration.scenario import Scenario, ScenarioObjects
from kubeling.testing.manifests import MANIFEST_SUFFIXES, files_of, read_manifests
from kubeling.testing.objects import Objects

Step = Callable[[ScenarioObjects], object]


def scenario_of(paths: Sequence[Path], *, then_delete: bool) -> Scenario:
    """Each file is one step, and a folder is one for each of its manifests. Raises OSError or ValueError."""
    steps: list[Step] = []
    applied: list[Object] = []
    for path in paths:
        if path.is_dir() or path.suffix in MANIFEST_SUFFIXES:
            applied += read_manifests(path)
            steps += [partial(_apply, file) for file in files_of(path)]
        else:
            steps.append(_script_step(path.absolute()))
    if then_delete:
        if not applied:
            raise ValueError("--then-delete deletes what manifests made, and no step is a manifest")
        steps.append(partial(_delete, applied))

    def scenario(objects: Objects) -> None:
        assert isinstance(objects, ScenarioObjects)
        for number, step in enumerate(steps):
            if number:
                objects.progress.wait_for_rest()
            step(objects)

    return scenario


def _apply(file: Path, objects: ScenarioObjects) -> None:
    objects.apply_yaml(file)


def _delete(manifests: list[Object], objects: ScenarioObjects) -> None:
    deleted = []
    for manifest in reversed(manifests):
        if manifest["kind"] != "CustomResourceDefinition":
            metadata = manifest["metadata"]
            there = objects.within(metadata.get("namespace", objects.namespace))
            kind = f"{manifest['apiVersion']}/{manifest['kind']}"
            there.delete(kind, metadata["name"])
            deleted.append((there, kind, metadata["name"]))
    # Or a finalizer that is never removed would be the same in all runs, and so count as right.
    for there, kind, name in deleted:
        there.wait_gone(kind, name)


def _script_step(script: Path) -> Step:
    if script.suffix == ".py" and _defines_scenario(script):
        return partial(_call, _load_scenario(script))
    if os.access(script, os.X_OK):
        return partial(_run_script, [str(script)])
    interpreters = {".sh": ["sh", "-e"], ".py": [sys.executable]}
    if script.suffix not in interpreters:
        raise ValueError(f"{script} is neither a manifest (.yaml, .yml, .json) nor executable")
    return partial(_run_script, [*interpreters[script.suffix], str(script)])


def _defines_scenario(script: Path) -> bool:
    """Without running it: a plain script must run only against a run's own namespace."""
    statements = ast.parse(script.read_bytes(), script).body
    functions = (each for each in statements if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
    return any(function.name == "scenario" for function in functions)


def _load_scenario(script: Path) -> Step:
    sys.path.append(str(script.parent))  # it may import its neighbours, as a script can
    try:
        function: Step = runpy.run_path(str(script))["scenario"]
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot load {script}: {type(error).__name__}: {error}") from error
    return function


def _call(function: Step, objects: ScenarioObjects) -> None:
    result = function(objects)
    if asyncio.iscoroutine(result):
        asyncio.run(result)


def _run_script(command: list[str], objects: ScenarioObjects) -> None:
    log = objects.kubeconfig.with_suffix(".log")
    try:
        process = GuardedProcess(command, objects.kubeconfig, log)
        while (code := process.exit_code()) is None and not objects.progress.abandoned.wait(0.05):
            pass
        process.kill()
        if code != 0:
            last_line = tail_of(log).rpartition("\n")[2]
            raise AssertionError(f"{Path(command[-1]).name} ended with code {code}: {last_line}")
    finally:
        log.unlink(missing_ok=True)
