title: Reach each pod of a StatefulSet by name
topic: services
order: 240
task: |
  The members of a database must find each other one by one. The StatefulSet db has the pods db-0 and db-1, which
  listen on port 8080.

  Make http://db-0.db:8080 and http://db-1.db:8080 answer from the pod client, each from that very pod.
hints:
  - A StatefulSet's `serviceName` names a Service that you must make yourself.
  - "A Service with `clusterIP: None` is called headless. DNS then answers with its pods' own addresses."
start: |
  client client
  settle statefulset/db pod/client
checks:
  - that: Each name leads to its own pod.
    run: for pod in db-0 db-1; do answers client "http://$pod.db:8080" "$pod"; done
solution: |
  kubectl create service clusterip db --clusterip None --tcp 8080
