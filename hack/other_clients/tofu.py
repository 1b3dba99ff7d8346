"""OpenTofu's Kubernetes provider: plan, apply, change and destroy what main.tf describes."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from two_clusters.results import Results

_YES = "-auto-approve"
_WITH_OBJECT = "-var=with_custom_object=true"
_CHANGED = "-var=replicas=2"
# With -detailed-exitcode, a plan fails if it finds anything left to do.
_STEPS = {
    "plan": ["plan"],
    "apply": ["apply", _YES],
    "apply with a custom object": ["apply", _YES, _WITH_OBJECT],
    "plan finds no drift": ["plan", "-detailed-exitcode", _WITH_OBJECT],
    "apply a change": ["apply", _YES, _WITH_OBJECT, _CHANGED],
    "plan finds no drift after it": ["plan", "-detailed-exitcode", _WITH_OBJECT, _CHANGED],
    "destroy": ["destroy", _YES, _WITH_OBJECT, _CHANGED],
}


def prepare(folder: Path) -> None:
    """Needs the network."""
    if not (folder / "tofu/bin/tofu").exists():
        packages = ["opentofu", "terraform-provider-kubernetes=3.1"]
        subprocess.run(
            ["micromamba", "create", "-yq", "-p", folder / "tofu", "-c", "conda-forge", *packages], check=True
        )


def run(folder: Path, home: Path) -> Results:
    work = home / "tofu"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    shutil.copy(Path(__file__).with_name("main.tf"), work)
    # An override names the provider's folder, so that nothing is looked up or downloaded.
    provider = next((folder / "tofu/plugins").rglob("terraform-provider-kubernetes*")).parent
    override = f'"hashicorp/kubernetes" = {json.dumps(str(provider))}'
    (home / ".tofurc").write_text(f"provider_installation {{\n dev_overrides {{\n {override}\n }}\n}}\n")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "KUBE_CONFIG_PATH": str(home / ".kube/config"),
    }
    results = {}
    with (home / "tofu.log").open("w") as log:
        for step, arguments in _STEPS.items():
            command = [folder / "tofu/bin/tofu", *arguments, "-no-color", "-input=false"]
            done = subprocess.run(command, cwd=work, env=environment, stdout=log, stderr=log, timeout=600)
            results[f"tofu/{step}"] = "failed" if done.returncode else "passed"
    return results
