apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command: [sh, -c, "trap exit TERM; sleep 100000 & wait"]
          env: [{name: TEXT, value: {{ quote .Values.text }}}]
