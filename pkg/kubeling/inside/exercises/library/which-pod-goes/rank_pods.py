"""Asks the controller's own function, so that a wrong answer does not cost the student the warm pod."""

import json
import sys

from kubekit.apimachinery import clock
from kubekit.component_helpers.pods import is_active
from kubeling.controller.workloads.replicaset import most_expendable_first

pods = list(filter(is_active, json.load(sys.stdin)["items"]))
ranked = most_expendable_first(pods, clock.now(), pods)
if not ranked or "warm" not in ranked[-1]["metadata"]["labels"]:
    names = [pod["metadata"]["name"] + " (warm)" * ("warm" in pod["metadata"]["labels"]) for pod in ranked]
    sys.exit(f"It would delete them in this order: {', '.join(names)}")
