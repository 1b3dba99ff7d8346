"""Running an exercise's scripts, so that a plain `kubectl` in them means this cluster and this namespace."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.config_files import ConfigError
from kubeling.lab.programs import tools

_HELPERS = Path(__file__).with_name("helpers.sh")
_LONGEST_SECONDS = 180
_CONTEXT = "kubeling-exercise"


class Outcome(NamedTuple):
    succeeded: bool
    output: str


async def run_script(script: str, folder: Path, kubeconfig: Path, variables: Mapping[str, str]) -> Outcome:
    """In `folder`. `variables` has the NAMESPACE. The script ends at the first command that fails."""
    if not tools.find("kubectl"):
        raise ConfigError("exercises need kubectl, which hack/setup.sh installs")
    with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryFile() as output:
        context = Path(temporary, "context")
        context.write_text(_context_for(kubeconfig, variables["NAMESPACE"]))
        environment = {
            **os.environ,
            **variables,
            # kubectl merges the files, so the credentials stay where they are.
            "KUBECONFIG": f"{context}{os.pathsep}{kubeconfig.resolve()}",
            "KUBECTL_KUBERC": "false",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{tools.search_path()}",
            "PYTHON": sys.executable,
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        process = await asyncio.create_subprocess_exec(
            *("bash", "-euo", "pipefail", "-c", f'source "$0"\n{script}', _HELPERS),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(_LONGEST_SECONDS):
                await process.wait()
        except TimeoutError:
            return Outcome(False, f"It did not end within {_LONGEST_SECONDS} s.")
        finally:
            if process.returncode is None:  # also after Ctrl-C, which its own session does not hear
                os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        output.seek(0)
        return Outcome(process.returncode == 0, output.read().decode(errors="replace").strip())


def _context_for(kubeconfig: Path, namespace: str) -> str:
    config = yaml_codec.load_file(kubeconfig)
    current = next(
        each["context"] for each in config["contexts"] if each["name"] == config["current-context"]
    )
    contexts = [{"name": _CONTEXT, "context": current | {"namespace": namespace}}]
    return yaml_codec.dump(
        {"apiVersion": "v1", "kind": "Config", "current-context": _CONTEXT, "contexts": contexts}
    )
