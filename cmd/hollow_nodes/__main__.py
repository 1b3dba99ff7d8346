from hollow_nodes.app.options import HollowOptions
from hollow_nodes.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    summary = "Runs a kubelet without containers for each Node that has the label kubeling.io/simulated=true."
    run_program("hollow-nodes", summary, HollowOptions, run)


if __name__ == "__main__":
    main()
