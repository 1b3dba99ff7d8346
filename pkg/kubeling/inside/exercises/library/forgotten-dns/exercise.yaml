title: Mend a policy that blocks too much
topic: policies
order: 320
task: |
  A NetworkPolicy is meant to let the pod worker connect to api and to nothing else. Since it was added,
  `kubectl exec worker -- wget -qO- http://api` fails too.

  Make that work again. The worker must still not reach vault.
hints:
  - Try the Service's address in place of its name. What must a pod do before it can connect to a name?
  - DNS uses port 53, over UDP and TCP. `kubeling why pod/worker --to service/api` prints a rule for it.
start: |
  served api
  served vault
  client worker
  settle deployment/api deployment/vault pod/worker
checks:
  - that: The worker reaches http://api.
    run: answers worker http://api api
  - that: It does not reach vault.
    run: |
      rolled_out deployment/vault
      answers worker "http://$(kubectl get pods -l app=vault -o 'jsonpath={.items[0].status.podIP}'):8080" "no answer"
solution: |
  kubectl patch networkpolicy worker --type json -p '
  - op: add
    path: /spec/egress/-
    value:
      to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]'
