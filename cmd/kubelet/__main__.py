from kubekit.component_base.program import run_program
from kubelet.app.options import KubeletOptions
from kubelet.app.server import run


def main() -> None:
    run_program("kubelet", "Runs the pods of one node, and reports on them.", KubeletOptions, run)


if __name__ == "__main__":
    main()
