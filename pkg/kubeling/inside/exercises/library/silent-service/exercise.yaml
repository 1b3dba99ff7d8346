title: Mend a Service that does not answer
topic: services
order: 220
task: |
  The pods of web are healthy, but `kubectl exec client -- wget -qO- http://web` fails. The Service has two
  mistakes. Find and mend both.
hints:
  - "`kubectl get endpointslices` shows which pods a Service has found. It finds them by their labels."
  - Compare its targetPort with the pods' port. `kubeling why pod/client --to service/web` walks the whole way.
start: |
  server web 2
  client client
  settle deployment/web pod/client
checks:
  - that: The Service web has found pods.
    run: |
      found=$(kubectl get endpointslices -l kubernetes.io/service-name=web -o 'jsonpath={.items[*].endpoints[*].addresses}')
      [[ $found ]] || fail "It has no endpoints."
  - that: The pod client gets an answer from http://web.
    run: answers client http://web web
solution: |
  kubectl patch service web --type merge -p '
  spec:
    selector: {app: web}
    ports: [{port: 80, targetPort: 8080}]'
