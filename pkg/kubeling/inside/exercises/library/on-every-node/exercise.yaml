title: Run one pod on every node
topic: workloads
order: 60
task: |
  Agents that collect logs or watch a machine must run once on each node, also on a node that joins later.

  Make a workload named agent that does so, with pods of localhost/pause:lab.
hints:
  - A Deployment cannot promise one pod for each node. `kubectl api-resources --api-group apps` lists the other kinds.
  - A DaemonSet's manifest is a Deployment's, without `replicas` and `strategy`.
checks:
  - that: A DaemonSet named agent has a ready pod on every node.
    run: rolled_out daemonset/agent "$(kubectl get nodes -o name | wc -l)"
solution: |
  kubectl apply -f - <<END
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec:
        tolerations: [{operator: Exists}]
        containers: [{name: agent, image: "localhost/pause:lab"}]
  END
