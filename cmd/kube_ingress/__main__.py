from kube_ingress.app.options import IngressOptions
from kube_ingress.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program("kube-ingress", "Serves Ingresses and Gateways through HAProxy.", IngressOptions, run)


if __name__ == "__main__":
    main()
