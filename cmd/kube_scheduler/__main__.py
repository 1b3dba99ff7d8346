from kube_scheduler.app.options import SchedulerOptions
from kube_scheduler.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program("kube-scheduler", "Chooses a node for each pod that has none.", SchedulerOptions, run)


if __name__ == "__main__":
    main()
