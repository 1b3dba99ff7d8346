apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command: [sh, -c, 'touch /tmp/healthy; exec httpd -f -p 8080 -h /tmp']
          ports: [{containerPort: 8080}]
