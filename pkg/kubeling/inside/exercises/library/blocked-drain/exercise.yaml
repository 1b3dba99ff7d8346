title: Drain a node without an outage
topic: troubleshooting
order: 850
nodes: 2
changesNodes: true
task: |
  The node $NODE needs repair, but this never ends:

    kubectl drain $NODE --pod-selector app=shop

  Get the shop off that node, and leave the node cordoned. A PodDisruptionBudget must still keep at least one pod
  of the shop running.
hints:
  - A drain evicts pods, and an eviction must keep to the budget. Ask `kubeling why pdb/shop`.
  - With one pod that must stay, none can go. With two, one can.
start: |
  others=$(kubectl get nodes -o name --field-selector "spec.unschedulable=false,metadata.name!=$NODE")
  trap 'kubectl uncordon $others' EXIT
  kubectl cordon $others
  server shop
  kubectl create poddisruptionbudget shop --selector app=shop --min-available 1
  settle deployment/shop
checks:
  - that: The node $NODE is cordoned.
    run: expect spec.unschedulable "$(field "node/$NODE" .spec.unschedulable)" true
  - that: The shop runs, and has no pod on that node.
    run: |
      rolled_out deployment/shop
      [[ $(pods_of shop)$'\n' != *" $NODE"$'\n'* ]] || fail "A pod of it is still there."
  - that: A budget still protects it.
    run: |
      protected=$(field pdb '.items[?(@.status.desiredHealthy>0)].status.expectedPods')
      [[ $protected == *[1-9]* ]] || fail "Nothing would keep the last pod from going."
solution: |
  kubectl cordon "$NODE"
  kubectl scale deployment/shop --replicas 2
  kubectl rollout status deployment/shop
  kubectl drain "$NODE" --pod-selector app=shop
cleanup: kubectl uncordon "$NODE" || true
