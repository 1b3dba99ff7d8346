"""Reading the names in an image archive."""

import gzip
import io

import pytest

from kubeling.lab.errors import LabError
from kubeling.lab.folder.archives import copy_unpacked, full_name, name_images
from kubeling.lab.hosts.images import write_archive


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("app", "docker.io/library/app:latest"),
        ("team/app:1", "docker.io/team/app:1"),
        ("localhost/app", "localhost/app:latest"),
        ("host:5000/app", "host:5000/app:latest"),
    ],
)
def test_a_name_is_completed_as_the_runtime_would(name, full):
    assert full_name(name) == full


@pytest.mark.parametrize("name", ["", "--force", "App", "a b", "a\n", "a" * 256])
def test_what_is_no_name_is_refused(name):
    with pytest.raises(LabError, match="is not an image name"):
        full_name(name)


def test_a_saved_archive_gives_its_tags_packed_or_not(tmp_path):
    write_archive(tmp_path / "saved", b"", {"a:1": [], "localhost/b:2": []})
    saved = (tmp_path / "saved").read_bytes()
    for content in saved, gzip.compress(saved):
        with (tmp_path / "copy").open("wb") as copy:
            copy_unpacked(io.BytesIO(content), copy)
        assert name_images(tmp_path / "copy") == ["docker.io/library/a:1", "localhost/b:2"]
    with pytest.raises(LabError, match="damaged"):
        copy_unpacked(io.BytesIO(gzip.compress(saved)[:-20]), io.BytesIO())
