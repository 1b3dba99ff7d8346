RuntimeClass:
  .: A way of running containers, such as in a virtual machine, which a pod can ask for by name.
  handler: What the container runtime's own configuration calls it, such as runc. It cannot change.
  overhead: What each such pod costs beyond its containers.
  scheduling: Keeps such pods to the nodes that have this handler.
Overhead:
  .: What a pod costs beyond its containers.
  podFixed: The amounts, which are added to its requests.
Scheduling:
  .: What admission adds to each pod of a RuntimeClass.
  nodeSelector: Labels that the node must have. A pod that asks for other values is refused.
  tolerations: Taints that the pod then accepts.
