title: Bind a claim that stays Pending
topic: storage
order: 520
task: |
  An administrator has prepared the PersistentVolume ex-archive for the Deployment reader. But the claim archive
  does not bind to it, so the pod never starts.

  Get the pod running on that volume.
hints:
  - Compare `kubectl get pv ex-archive` with `kubectl get pvc archive -o yaml`, or ask `kubeling why pvc/archive`.
  - A volume must have the claim's class, at least its size, and all of its access modes.
  - A claim's spec cannot be changed before it is bound. Delete it, and create it again.
checks:
  - that: The claim archive is bound to the volume ex-archive.
    run: |
      expect "Its phase" "$(field pvc/archive .status.phase)" Bound
      expect "Its volume" "$(field pvc/archive .spec.volumeName)" ex-archive
  - that: The reader runs with that claim.
    run: |
      rolled_out deployment/reader
      expect "Its claim" "$(field deployment/reader '.spec.template.spec.volumes[*].persistentVolumeClaim.claimName')" archive
solution: |
  kubectl replace --force -f - <<END
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: archive}
  spec:
    storageClassName: ex-archive
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 1Gi}}
  END
cleanup: |
  kubectl delete deployment/reader pvc/archive --ignore-not-found --wait=false
  kubectl delete pods --all --now
  kubectl delete pvc --all
  kubectl delete pv ex-archive --ignore-not-found
