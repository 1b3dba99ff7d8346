"""The iptables mode, and the chains that the userspace mode shares with it."""
