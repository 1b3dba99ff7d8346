title: Bring back a lost node
topic: troubleshooting
order: 860
nodes: 2
changesNodes: true
task: |
  The Service ledger has stopped answering the pod client. Its one pod must run on one particular node.

  Follow the trouble from the Service to its cause, and mend it there. The cluster may need up to a minute to
  notice that something is wrong.
hints:
  - Watch `kubectl get nodes` and `kubectl get pods -o wide`, and ask `kubeling why service/ledger`.
  - The cluster knows only that a node is silent. `kubeling status` knows why, and `kubeling node --help` has the cure.
start: |
  served ledger
  other=$(kubectl get nodes -l '!kubeling.io/simulated' --field-selector "metadata.name!=$NODE" -o 'jsonpath={.items[0].metadata.name}')
  kubectl patch deployment ledger -p "{\"spec\": {\"template\": {\"spec\": {\"nodeSelector\": {\"kubernetes.io/hostname\": \"$NODE\"}}}}}"
  kubectl run client --image $IMAGE --overrides "{\"spec\": {\"nodeName\": \"$other\"}}" -- sleep 1000000
  settle deployment/ledger pod/client
  eventually answers client http://ledger ledger
  kubeling node stop "$NODE"
checks:
  - that: The ledger answers the client.
    run: answers client http://ledger ledger
  - that: It runs on its own node, which is ready.
    run: |
      expect "Its node" "$(pods_of ledger | cut -d' ' -f2 | sort -u | xargs)" "$NODE"
      ready "node/$NODE"
solution: |
  kubeling node start "$NODE"
cleanup: |
  kubeling node heal "$NODE" || true
  kubeling node start "$NODE" || true
