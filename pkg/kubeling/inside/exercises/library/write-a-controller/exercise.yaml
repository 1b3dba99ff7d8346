title: Write a controller
topic: code
order: 940
nodes: 0
task: |
  A controller looks at what is, compares it with what should be, and takes one step. Finish the one in

    $WORK/owners.py

  Every namespace with a label team must have a ConfigMap named owner, whose key team has the label's value. That
  must hold again after the label changes, and after someone deletes the ConfigMap. Other namespaces get none.
hints:
  - "`reconcile` is called after every change, and must not care which one it was."
  - "`await self.client.apply(CONFIG_MAPS, config_map, \"owners\")` creates an object, or makes it so."
checks:
  - that: Your controller keeps the ConfigMaps as they should be.
    run: '"$PYTHON" try_owners.py "$WORK/owners.py"'
solution: |
  cat >>"$WORK/owners.py" <<END
          if team := namespace["metadata"].get("labels", {}).get("team"):
              metadata = {"namespace": namespace["metadata"]["name"], "name": "owner"}
              await self.client.apply(CONFIG_MAPS, {"metadata": metadata, "data": {"team": team}}, "owners")
  END
