"""kube-network-policy: NetworkPolicies as nftables rules, on each node. Start at `agent.py`."""
