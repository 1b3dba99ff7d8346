title: End a crash loop
topic: troubleshooting
order: 810
task: |
  The pod of the Deployment api keeps restarting. Find out what its program wants, and give it that. Its database
  is at db.example.
hints:
  - A program usually says why it ends. `kubectl logs deployment/api` shows it, and `--previous` the run before.
  - "`kubectl set env --help` shows how to set a variable."
checks:
  - that: The api runs, and uses the right database.
    run: |
      rolled_out deployment/api
      answers "$(pods_of api | sed -n '1s/ .*//p')" http://127.0.0.1:8080 "using db.example"
solution: |
  kubectl set env deployment/api DATABASE_HOST=db.example
