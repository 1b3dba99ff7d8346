"""A lab's context in the user's own kubeconfig: putting it in, keeping it current, and taking it out again.

The lab's key stays in the lab's folder, since the file may be shared.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.files import write_atomically
from kubekit.client.config import load_kubeconfig
from kubeling.lab.errors import LabError
from kubeling.lab.folder.finding import LAB_EXTENSION, lab_note_of, listed_kubeconfigs
from kubeling.lab.folder.kubeconfig_editing import SECTIONS, Config, editing
from kubeling.lab.folder.layout import LabFolder, default_directory
from kubeling.lab.folder.user import hand_to_user, home


def file_that_kubectl_uses() -> Path:
    """Of those in KUBECONFIG it writes to the first that exists, or else to the last. A lab's own is left alone."""
    listed = [path for path in listed_kubeconfigs() if not _is_a_labs_own(path)]
    if not listed:
        return home() / ".kube/config"
    return next(filter(Path.exists, listed), listed[-1])


def files_in_the_way(file: Path) -> list[Path]:
    """Labs' own kubeconfigs in KUBECONFIG, whose current context kubectl takes in place of that file's."""
    return list(itertools.takewhile(lambda each: each != file, filter(Path.exists, listed_kubeconfigs())))


def merge(folder: LabFolder, file: Path, *, select: bool = True) -> str:
    """Returns the context's name."""
    file = file.resolve()  # a link stays a link
    admin = load_kubeconfig(folder.kubeconfig)
    write_atomically(folder.admin_pair, admin.certificate_pem + admin.key_pem, 0o600)
    hand_to_user(folder.admin_pair)
    own = yaml_codec.load_file(folder.kubeconfig)
    _note_merge(folder, file)

    is_new = not file.exists()
    with editing(file) as config:
        ours = _context_of(config, folder)
        name = ours["name"] if ours else _free_name(config, folder)
        note = dict(lab_note_of(ours)) if ours else {"directory": str(folder.path), "madeFile": is_new}
        if select and config.get("current-context") != name:
            note["previousContext"] = config.get("current-context") or ""
            config["current-context"] = name
        pair = str(folder.admin_pair)
        _put(config, "clusters", name, own["clusters"][0]["cluster"])
        _put(config, "users", name, {"client-certificate": pair, "client-key": pair})
        context = (
            dict(ours["context"]) if ours else {"cluster": name, "user": name}
        )  # it may have a namespace
        _put(
            config, "contexts", name, {**context, "extensions": [{"name": LAB_EXTENSION, "extension": note}]}
        )
    return str(name)


def refresh(folder: LabFolder) -> None:
    """After a start, which may have changed the port. A context that the user has deleted stays deleted."""
    for file in _merged_files(folder):
        with contextlib.suppress(ValueError, AttributeError, LabError):
            if _context_of(yaml_codec.load_file(file) or {}, folder):
                merge(folder, file, select=False)


def unmerge(folder: LabFolder) -> Iterator[str]:
    """Takes the context out of every file, and says what it did. A file that it cannot edit is left as it is."""
    for file in filter(Path.exists, _merged_files(folder)):
        try:
            with editing(file) as config:
                ours = _context_of(config, folder)
                if ours is None:
                    continue
                _remove(config, ours)
            if lab_note_of(ours).get("madeFile") and not any(config.get(section) for section in SECTIONS):
                file.unlink()
        except LabError as error:
            yield f"Its context is still in your kubeconfig: {error}"
        else:
            current = config.get("current-context")
            yield f"Took {ours['name']} out of {file}." + (
                f" The current context is {current}." if current else ""
            )


def _remove(config: Config, context: Config) -> None:
    name = context["name"]
    previous = lab_note_of(context).get("previousContext", "")
    config["contexts"].remove(context)
    for section in "clusters", "users":
        own_name = context["context"].get(SECTIONS[section])
        is_shared = any(
            (each.get("context") or {}).get(SECTIONS[section]) == own_name for each in config["contexts"]
        )
        for entry in list(config.get(section) or ()):
            if entry.get("name") == own_name and own_name.startswith("kubeling") and not is_shared:
                config[section].remove(entry)
    for other in config["contexts"]:
        _pass_on(lab_note_of(context), name, lab_note_of(other))
    if config.get("current-context") == name:
        still_there = any(each.get("name") == previous for each in config["contexts"])
        config["current-context"] = previous if still_there else ""


def _pass_on(note: Config, name: str, others_note: Config) -> None:
    """A lab that was merged later takes over the undoing, so labs may go in any order."""
    if others_note.get("previousContext") == name:
        others_note["previousContext"] = note.get("previousContext", "")
    if others_note and note.get("madeFile"):
        others_note["madeFile"] = True


def _context_of(config: Config, folder: LabFolder) -> Config | None:
    contexts = config.get("contexts") or ()
    return next((each for each in contexts if lab_note_of(each).get("directory") == str(folder.path)), None)


def _free_name(config: Config, folder: LabFolder) -> str:
    plain = re.sub(r"[^A-Za-z0-9.]+", "-", folder.path.name).strip("-")
    name = "kubeling" if folder.path == default_directory().resolve() else f"kubeling-{plain}"
    taken = {entry.get("name") for section in SECTIONS for entry in config.get(section) or ()}
    return name if name not in taken else f"{name}-{folder.load().id}"


def _put(config: Config, section: str, name: str, content: Config) -> None:
    if not config.get(section):
        config[section] = []
    for entry in config[section]:
        if entry.get("name") == name:
            entry[SECTIONS[section]] = content
            return
    # First, since a comment belongs to the entry above it, and would be removed with that.
    config[section].insert(0, {"name": name, SECTIONS[section]: content})


def _is_a_labs_own(file: Path) -> bool:
    folder = LabFolder(file.resolve().parent)
    return file.resolve() == folder.kubeconfig and folder.exists()


def _merged_files(folder: LabFolder) -> list[Path]:
    if not folder.merged_files.exists():
        return []
    return [Path(each) for each in json.loads(folder.merged_files.read_bytes())]


def _note_merge(folder: LabFolder, file: Path) -> None:
    files = dict.fromkeys([*_merged_files(folder), file])
    write_atomically(folder.merged_files, json.dumps([str(each) for each in files]))
