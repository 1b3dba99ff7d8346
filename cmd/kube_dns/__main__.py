from kube_dns.app.options import DnsOptions
from kube_dns.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program("kube-dns", "Answers for the names of Services and pods.", DnsOptions, run)


if __name__ == "__main__":
    main()
