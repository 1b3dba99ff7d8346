apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          env: [{name: VERSION, value: "1"}]
          command: [sh, -c, 'echo $VERSION >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
