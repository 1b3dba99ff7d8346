"""Deployments: a ReplicaSet for each version of the template, and a careful move from old to new."""
