apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 1
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command: [sh, -c, 'data=$(yes | head -c 20000000); touch /tmp/loaded; sleep 1000000 & wait']
          readinessProbe: {exec: {command: [test, -e, /tmp/loaded]}, periodSeconds: 1}
          resources: {limits: {memory: 20Mi}}
