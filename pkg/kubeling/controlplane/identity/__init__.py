"""The identities that the cluster itself hands out: service accounts, bootstrap tokens and nodes."""
