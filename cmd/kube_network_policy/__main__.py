from kube_network_policy.app.options import NetworkPolicyOptions
from kube_network_policy.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program("kube-network-policy", "Makes NetworkPolicies hold on this node.", NetworkPolicyOptions, run)


if __name__ == "__main__":
    main()
