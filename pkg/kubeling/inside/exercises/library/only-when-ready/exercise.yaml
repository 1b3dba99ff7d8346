title: Keep a broken pod out of a Service
topic: services
order: 230
task: |
  A pod of web works only while it serves the page /healthy on port 8080. But the Service sends requests to every
  pod that runs.

  Make Kubernetes take a pod out of the Service within ten seconds of losing that page, and put it back when the
  page returns, without restarting it. The check tries this by removing the file /tmp/healthy in one pod.
hints:
  - A liveness probe restarts a container. A readiness probe decides whether its pod gets requests.
  - Read `kubectl explain pod.spec.containers.readinessProbe`. By default it takes three failures, ten seconds apart.
start: |
  kubectl expose deployment web --port 80 --target-port 8080
  settle deployment/web
checks:
  - that: The pods of web are ready, and have a readiness probe.
    run: |
      [[ $(field deployment/web '.spec.template.spec.containers[*].readinessProbe') ]] || fail "They have none."
      rolled_out deployment/web
  - that: A pod without the page stops being ready, and comes back with it.
    run: |
      pod=$(pods_of web | sed -n '1s/ .*//p')
      restarts=$(field "pod/$pod" '.status.containerStatuses[*].restartCount')
      kubectl exec "$pod" -- rm -f /tmp/healthy
      kubectl wait --for=condition=Ready=false "pod/$pod" --timeout 15s >/dev/null 2>&1 && left=yes || left=no
      kubectl exec "$pod" -- touch /tmp/healthy
      [[ $left == yes ]] || fail "$pod stayed ready."
      settle "pod/$pod" >/dev/null
      expect "Its number of restarts" "$(field "pod/$pod" '.status.containerStatuses[*].restartCount')" "$restarts"
solution: |
  kubectl patch deployment web -p '
  spec:
    template:
      spec:
        containers:
          - name: main
            readinessProbe: {httpGet: {path: /healthy, port: 8080}, periodSeconds: 1}'
