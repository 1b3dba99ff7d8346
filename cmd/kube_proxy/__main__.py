from kube_proxy.app.options import ProxyOptions
from kube_proxy.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program("kube-proxy", "Makes Services reachable on one node.", ProxyOptions, run)


if __name__ == "__main__":
    main()
