apiVersion: batch/v1
kind: Job
metadata:
  name: prepare
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: localhost/busybox:lab
          command: [echo, "preparing revision {{ .Release.Revision }}"]
