apiVersion: v1
kind: PersistentVolume
metadata: {name: ex-archive}
spec:
  storageClassName: ex-archive
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /tmp/ex-archive, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archive}
spec:
  storageClassName: ex-archive
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 5Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reader}
spec:
  replicas: 1
  selector: {matchLabels: {app: reader}}
  template:
    metadata: {labels: {app: reader}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/busybox:lab
          command: [sleep, "1000000"]
          volumeMounts: [{name: archive, mountPath: /archive}]
      volumes: [{name: archive, persistentVolumeClaim: {claimName: archive}}]
