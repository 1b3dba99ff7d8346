title: Mend a bug in the ReplicaSet controller
topic: code
order: 920
nodes: 0
task: |
  This is a copy of Kubeling's own ReplicaSet controller, with one line spoiled:

    $WORK/replicaset.py

  With it, a pod that has failed is never replaced. Find the line, and mend it. The check runs your copy in a
  cluster of its own, in memory.
hints:
  - Start at `reconcile`. Which pods does it count, and which should it count?
  - The file imports a function that says whether a pod still counts, and uses it elsewhere.
start: |
  mkdir -p "$WORK"
  sed -e 's/pods = \[pod for pod in owned if is_active(pod)\]/pods = list(owned)/' \
    -e '/^class ReplicationControllerController/,$d' "$SOURCE/controller/workloads/replicaset.py" >"$WORK/replicaset.py"
  grep -q 'pods = list(owned)' "$WORK/replicaset.py" || fail "The controller no longer has the line that this exercise spoils."
checks:
  - that: Your controller makes pods, replaces one that has failed, and scales down.
    run: '"$PYTHON" try_replica_sets.py "$WORK/replicaset.py"'
solution: |
  sed -i.before 's/pods = list(owned)/pods = [pod for pod in owned if is_active(pod)]/' "$WORK/replicaset.py"
