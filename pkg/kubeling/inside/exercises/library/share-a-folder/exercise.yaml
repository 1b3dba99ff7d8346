title: Prepare files in an init container
topic: workloads
order: 70
task: |
  The init container of the Deployment site writes a page to /www, and its main container serves /www. But the
  page is not found there.

  Make the site answer with that page. Leave the commands as they are.
hints:
  - Each container has a file system of its own, even within one pod.
  - Add an `emptyDir` volume to the pod, and mount it at /www in both containers.
start: |
  keep_commands deployment/site
  settle deployment/site
checks:
  - that: The commands are as they were.
    run: same_commands deployment/site
  - that: The site's rollout is complete.
    run: rolled_out deployment/site
  - that: It serves the page that the init container wrote.
    run: |
      pod=$(pods_of site | sed -n '1s/ .*//p')
      answers "$pod" http://127.0.0.1:8080 "prepared for $pod"
solution: |
  kubectl patch deployment site -p '
  spec:
    template:
      spec:
        volumes: [{name: pages, emptyDir: {}}]
        initContainers: [{name: prepare, volumeMounts: [{name: pages, mountPath: /www}]}]
        containers: [{name: main, volumeMounts: [{name: pages, mountPath: /www}]}]'
