"""A lab's folder: where everything in it lies, and who is using it."""

import contextlib
import fcntl
import json
import os
from pathlib import Path

from kubekit.apimachinery.files import write_atomically
from kubekit.apimachinery.trees import remove_tree
from kubeling.lab.errors import LabError
from kubeling.lab.folder import known_labs
from kubeling.lab.folder.spec import FORMAT, LabSpec
from kubeling.lab.folder.user import hand_to_user, make_users_folder, state_directory


def default_directory() -> Path:
    return state_directory() / "lab"


class LabFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self.spec_file = self.path / "lab.json"
        self.kubeconfig = self.path / "kubeconfig"
        self.logs = self.path / "logs"
        self.pki = self.path / "pki"
        self.hosts = self.path / "hosts"
        self.run = self.path / "run"
        self.lock_file = self.run / "lock"
        self.socket = self.run / "control.sock"
        self.clock_socket = self.run / "clock.sock"
        self.api_lender = self.run / "api-port.sock"
        self.merged_files = self.run / "merged.json"
        self.admin_pair = self.run / "admin.pem"
        self.registry = self.hosts / "registry"
        self.cloud_config = self.run / "cloud.yaml"
        self.cgroup_list = self.run / "cgroups"
        self.images = self.run / "images.tar"
        self.user_images = self.hosts / "images"
        self.shared_volumes = self.hosts / "shared"
        self.common_etc = self.hosts / "common-etc"

    @property
    def _entries(self) -> list[Path]:
        """All that a lab puts in the folder. The spec is last: it marks the rest as ours."""
        return [self.kubeconfig, self.logs, self.pki, self.hosts, self.run, self.spec_file]

    def exists(self) -> bool:
        return self.spec_file.exists()

    def log_of(self, process_name: str) -> Path:
        return self.logs / f"{process_name.replace('/', '-')}.log"

    def etcd_data(self, host_name: str) -> Path:
        return self.hosts / host_name / "etcd"

    def load(self) -> LabSpec:
        try:
            stored = json.loads(self.spec_file.read_bytes())
            if stored["format"] > FORMAT:
                raise LabError(
                    f"the lab in {self.path} has format {stored['format']}, and this release reads up to {FORMAT}:"
                    " use the release that made it, or a later one"
                )
            return LabSpec.model_validate(stored)
        except FileNotFoundError:
            raise LabError(f"there is no lab in {self.path}; start one with `kubeling up`") from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise LabError(f"{self.spec_file} does not describe a lab: {error}") from None

    def save(self, spec: LabSpec) -> None:
        write_atomically(self.spec_file, spec.model_dump_json(indent=2) + "\n")

    def create(self, spec: LabSpec) -> None:
        """The folder may hold other things, as long as none has a name that a lab needs."""
        if taken := [entry.name for entry in self._entries if os.path.lexists(entry)]:
            raise LabError(
                f"{self.path} is not a lab, but already holds {', '.join(taken)}; choose another --dir"
            )
        try:
            spec.made_folder = make_users_folder(self.path)
            self.save(spec)
        except OSError as error:
            raise LabError(
                f"cannot make a lab in {self.path}: {error.strerror}; choose another --dir"
            ) from None

    def make_directories(self) -> None:
        for directory in self.logs, self.run, self.pki, self.hosts:
            directory.mkdir(mode=0o700, exist_ok=True)
        for directory in self.logs, self.run:
            hand_to_user(directory)

    def lock(self) -> int | None:
        """A descriptor that holds the lab for as long as it is open, or None if someone else has it."""
        descriptor = os.open(self.lock_file, os.O_RDWR | os.O_CREAT, 0o644)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        os.ftruncate(descriptor, 0)  # the supervisor writes its process ID here
        return descriptor

    def remove(self) -> None:
        made_folder = self.load().made_folder
        known_labs.forget(self.path)
        for entry in self._entries:
            try:
                remove_tree(entry)
            except OSError as error:
                raise LabError(f"{error.strerror}; see to that, and run `kubeling down` again") from None
        if made_folder:
            with contextlib.suppress(OSError):  # the user has put something of their own in it
                self.path.rmdir()
