title: Keep data when a pod goes
topic: storage
order: 510
task: |
  The Deployment notes keeps its files in /data, and loses them whenever its pod is replaced.

  Ask the cluster for storage that outlives the pod, and keep them there. The check writes a file, deletes the pod,
  and looks for the file in the next one.
hints:
  - An `emptyDir` lives as long as its pod. A PersistentVolumeClaim asks for storage that lives by itself.
  - Make a claim with an access mode and a size, and put a `persistentVolumeClaim` volume in the place of the `emptyDir`.
start: settle deployment/notes
checks:
  - that: The Deployment notes has one ready pod, with a claim.
    run: |
      [[ $(field deployment/notes '.spec.template.spec.volumes[*].persistentVolumeClaim') ]] || fail "None of its volumes is a claim."
      rolled_out deployment/notes 1
  - that: A file in /data is still there in the next pod.
    run: |
      word=$RANDOM$RANDOM
      within notes sh -c "echo $word >/data/check"
      kubectl delete pods -l app=notes >/dev/null
      eventually within notes true
      expect "In the new pod, /data/check" "$(within notes cat /data/check 2>&1)" "$word"
solution: |
  kubectl apply -f - <<END
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: notes}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 10Mi}}
  END
  kubectl patch deployment notes --type merge -p '
  spec:
    template:
      spec:
        volumes: [{name: data, persistentVolumeClaim: {claimName: notes}}]'
