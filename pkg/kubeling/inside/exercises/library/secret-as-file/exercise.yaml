title: Hand over a password as a file
topic: configuration
order: 120
task: |
  The Secret database holds a password. The Deployment app expects to find it in the file /etc/database/password.

  Put it there, so that the file follows the Secret and the password is written nowhere else.
hints:
  - A volume can show each key of a Secret as a file. See `kubectl explain pod.spec.volumes.secret`.
  - The pod needs an entry in `volumes`, and its container one in `volumeMounts` with the same name.
start: |
  kubectl create secret generic database --from-literal "password=word-$RANDOM$RANDOM"
  server app
  settle deployment/app
checks:
  - that: The pods of app have the password in /etc/database/password.
    run: |
      rolled_out deployment/app
      found=$(within app cat /etc/database/password)
      [[ $found == "$(field secret/database .data.password | base64 -d)" ]] || fail "The file holds something else."
  - that: It comes from the Secret.
    run: |
      [[ $(field deployment/app '.spec.template.spec.volumes[*]') == *secret*'"database"'* ]] || fail "No volume names the Secret."
  - that: The file follows the Secret.
    run: |
      paths=$(field deployment/app '.spec.template.spec.containers[*].volumeMounts[?(@.mountPath=="/etc/database/password")].subPath')
      [[ ! $paths ]] || fail "A file that is mounted with subPath is never updated. Mount the whole folder."
solution: |
  kubectl patch deployment app -p '
  spec:
    template:
      spec:
        volumes: [{name: database, secret: {secretName: database}}]
        containers: [{name: busybox, volumeMounts: [{name: database, mountPath: /etc/database}]}]'
