apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: paint}
spec:
  replicas: 1
  selector: {matchLabels: {app: paint}}
  template:
    metadata: {labels: {app: paint}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command: ["sleep 1000000"]
          env: [{name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: color}}}]
      securityContext: {runAsNonRoot: true}
