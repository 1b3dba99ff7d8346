apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  replicas: 1
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command: [sh, -c, 'mkdir -p /www; exec httpd -f -p 8080 -h /www']
      initContainers:
        - name: prepare
          image: localhost/busybox:lab
          command: [sh, -c, 'mkdir -p /www; echo prepared for $HOSTNAME >/www/index.html']
