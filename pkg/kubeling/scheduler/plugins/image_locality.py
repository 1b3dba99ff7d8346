"""Prefers nodes that already have a pod's images."""

from functools import partial

import numpy as np

from kubekit.component_helpers.pods import containers_of
from kubeling.scheduler.arrays import Numbers, Rows
from kubeling.scheduler.cache import NodeInfo
from kubeling.scheduler.framework import BuiltInPlugin
from kubeling.scheduler.plugin_api import MAX_SCORE
from kubeling.scheduler.pod_info import PodInfo

# Less than the first is not worth a thought, and more than the second makes no more difference.
_LEAST_BYTES = 23 * 2**20
_MOST_BYTES_PER_CONTAINER = 1000 * 2**20


class ImageLocality(BuiltInPlugin):
    def score_all(self, pod: PodInfo, rows: Rows) -> Numbers | None:
        images = [_tagged(container.get("image", "")) for container in containers_of(pod.spec)]
        known = [image for image in images if image in self.cache.image_copies]
        if not known:
            return None
        present = np.zeros(len(rows))
        for image in known:
            # A rare image counts for less, or all its pods would crowd onto the few nodes that have it.
            spread = self.cache.image_copies[image] / len(self.cache.nodes)
            present += self.arrays.column(("image", image), partial(_size, image))[rows] * spread
        most = _MOST_BYTES_PER_CONTAINER * len(images)
        present = present.clip(_LEAST_BYTES, most)
        return np.floor((present - _LEAST_BYTES) * MAX_SCORE / (most - _LEAST_BYTES))


def _size(image: str, node: NodeInfo) -> int:
    return node.image_sizes.get(image, 0)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
