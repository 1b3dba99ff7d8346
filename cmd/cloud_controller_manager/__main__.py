from cloud_controller_manager.app.options import CloudOptions
from cloud_controller_manager.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program(
        "cloud-controller-manager",
        "Gives Nodes, pod ranges and load balancers their counterparts at a cloud provider.",
        CloudOptions,
        run,
    )


if __name__ == "__main__":
    main()
