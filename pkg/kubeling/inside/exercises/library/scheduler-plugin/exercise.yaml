title: Teach the scheduler a rule
topic: code
order: 930
nodes: 0
task: |
  The scheduler asks each of its plugins whether a pod may run on a node. Finish the plugin in

    $WORK/fast_disks.py

  A pod with the label tier=database may run only on a node with the label disk=ssd. Other pods may run anywhere.
  The check runs the real scheduler with your plugin, in memory. The API is in $SOURCE/scheduler/plugin_api.py.
hints:
  - "`filter` returns None to accept a node, and a few words to refuse it."
  - Both `pod.labels` and `node.labels` are dictionaries.
checks:
  - that: A database waits for a node with an SSD, and other pods do not.
    run: '"$PYTHON" try_plugin.py "$WORK/fast_disks.py"'
solution: |
  cat >"$WORK/fast_disks.py" <<END
  from kubeling.scheduler.plugin_api import Node, Plugin, Pod


  class FastDisks(Plugin):
      def filter(self, pod: Pod, node: Node) -> str | None:
          if pod.labels.get("tier") == "database" and node.labels.get("disk") != "ssd":
              return "node(s) had no SSD"
          return None
  END
