import signal
import sys

import click

from kubekit.component_base.version import git_version
from kubeling.lab.errors import LabError
from kubeling_cli import certs, compose, images, inside, inspection, lifecycle, nodes, snapshots


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(git_version(), message="Kubernetes %(version)s")
def kubeling() -> None:
    """Runs a Kubernetes cluster, written in Python, on this machine."""


for command in (
    *lifecycle.COMMANDS,
    *inspection.COMMANDS,
    *inside.COMMANDS,
    nodes.node,
    snapshots.snapshot,
    images.image,
    certs.certs,
    compose.compose,
):
    kubeling.add_command(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        sys.exit(kubeling.main(prog_name="kubeling", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        sys.exit(1)
    except click.ClickException as error:
        sys.exit(f"error: {error.format_message()}")
    except (LabError, OSError) as error:
        sys.exit(f"error: {error}")
    except click.Abort:
        sys.exit(130)


if __name__ == "__main__":
    main()
