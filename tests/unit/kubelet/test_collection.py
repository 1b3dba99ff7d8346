"""Which dead containers and which images go."""

import pytest

from kubeling.kubelet.config import CollectionSettings
from kubeling.kubelet.gc.containers import Dead, containers_to_remove
from kubeling.kubelet.gc.images import Unused, bytes_to_free, removal_order

NOW = 1000
# The oldest first. Two pods have a container of the same name.
DEAD = [
    Dead(created, name, pod, "main")
    for created, name, pod in [
        (100, "a1", "a"),
        (200, "b1", "b"),
        (300, "a2", "a"),
        (400, "b2", "b"),
        (500, "c1", "c"),
        (990, "a3", "a"),
    ]
]


@pytest.mark.parametrize(
    ("per_container", "total", "age", "gone", "removed"),
    [
        (1, -1, "0s", "", "a1 b1 a2"),
        (2, 100, "0s", "", "a1"),
        (-1, -1, "0s", "", ""),
        (0, -1, "0s", "", "a1 b1 a2 b2 c1 a3"),
        (1, -1, "1m", "", "a1 b1"),
        (3, 5, "0s", "", "a1 b1 a2"),  # an equal share is one each
        (3, 2, "0s", "", "a1 b1 a2 b2"),  # and then the oldest go
        (-1, -1, "0s", "b", "b1 b2"),
    ],
)
def test_dead_containers_are_trimmed_by_container_then_by_share_then_by_age(
    per_container, total, age, gone, removed
):
    policy = CollectionSettings(
        maximum_dead_containers_per_container=per_container,
        maximum_dead_containers=total,
        minimum_container_ttl_duration=age,
    )
    assert [d.id for d in containers_to_remove(DEAD, policy, gone.__eq__, NOW)] == removed.split()


@pytest.mark.parametrize(
    ("high", "available", "freed"), [(85, 160, 0), (85, 150, 50), (90, 110, 0), (90, 100, 100), (100, 0, 0)]
)
def test_images_go_from_the_high_threshold_down_to_the_low_one(high, available, freed):
    assert bytes_to_free(1000, available, CollectionSettings(image_gc_high_threshold=high)) == freed


def test_the_least_recently_used_image_goes_first_and_a_young_one_stays():
    images = [Unused(900, 0, "recent", 1), Unused(0, 950, "young", 1), Unused(100, 0, "old", 1)]
    assert [image.id for image in removal_order(images, 120, NOW)] == ["old", "recent"]
