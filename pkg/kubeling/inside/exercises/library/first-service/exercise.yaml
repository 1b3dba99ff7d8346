title: Give pods one name
topic: services
order: 210
task: |
  Pods come and go, and each gets a new address. A Service gives them one name and one address that stay.

  The pods of the Deployment web listen on port 8080. Make http://web, on port 80, answer from the pod client.
  Try it with `kubectl exec client -- wget -qO- http://web`.
hints:
  - "`kubectl expose --help` makes a Service that selects a Deployment's pods."
  - A Service's `port` is the one that clients use, and its `targetPort` is the one that the pods listen on.
start: |
  server web 2
  client client
  settle deployment/web pod/client
checks:
  - that: The pod client gets an answer from http://web.
    run: answers client http://web web
solution: |
  kubectl expose deployment web --port 80 --target-port 8080
