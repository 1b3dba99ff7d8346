# Two web servers, each of which answers with its own name and its node's, behind a Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      affinity: # not on a hollow node, where no process runs
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: kubeling.io/simulated, operator: DoesNotExist}]
      containers:
        - name: web
          image: localhost/busybox:lab
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          command:
            - sh
            - -c
            - |
              echo "Hello from $HOSTNAME on $NODE" >/tmp/index.html
              trap exit TERM
              httpd -f -p 8080 -h /tmp & wait
          readinessProbe:
            httpGet: {port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector: {app: hello}
  ports:
    - {port: 80, targetPort: 8080}
