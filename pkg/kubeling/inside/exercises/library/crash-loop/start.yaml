apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command:
            - sh
            - -c
            - |
              test -n "$DATABASE_HOST" || { echo "fatal: DATABASE_HOST is not set" >&2; exit 1; }
              echo using $DATABASE_HOST >/tmp/index.html
              exec httpd -f -p 8080 -h /tmp
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
