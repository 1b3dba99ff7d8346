title: Let only the frontend in
topic: policies
order: 310
task: |
  By default every pod may connect to every other. Both frontend and stranger can fetch http://db.

  Write a NetworkPolicy so that only pods with the label role=frontend can.
hints:
  - Once a policy selects a pod for ingress, only what some rule allows gets in. See `kubectl explain networkpolicy.spec`.
  - The policy's own podSelector chooses the pods to protect, and the one under `ingress[].from` who may connect.
  - "`kubeling why pod/frontend --to service/db` says which policy decides, and how."
start: |
  served db
  client frontend role=frontend
  client stranger
  settle deployment/db pod/frontend pod/stranger
  eventually answers stranger http://db db
checks:
  - that: The frontend reaches db.
    run: answers frontend http://db db
  - that: The stranger does not, not even by the pod's own address.
    run: |
      answers stranger "http://$(kubectl get pods -l app=db -o 'jsonpath={.items[0].status.podIP}'):8080" "no answer"
  - that: Neither does a pod that comes later.
    run: |
      kubectl get pod newcomer >/dev/null 2>&1 || client newcomer role=other >/dev/null
      settle pod/newcomer >/dev/null
      answers newcomer "http://$(kubectl get pods -l app=db -o 'jsonpath={.items[0].status.podIP}'):8080" "no answer"
solution: |
  kubectl apply -f - <<END
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: db}
  spec:
    podSelector: {matchLabels: {app: db}}
    ingress:
      - from: [{podSelector: {matchLabels: {role: frontend}}}]
  END
