title: Publish two Services under one host
topic: ingress
order: 410
task: |
  An Ingress sends HTTP requests to Services by their host and path.

  Make an Ingress named site for the host site.example. Paths under /api go to the Service api, and all others to
  the Service web. Try it with the address that `kubectl get ingress` shows:

    kubectl exec client -- wget -qO- --header 'Host: site.example' http://ADDRESS/api/
hints:
  - "`kubectl create ingress --help` has examples. You need two rules."
  - The pathType `Exact` matches one path alone, and `Prefix` all below it too. In `--rule`, a final * means `Prefix`.
start: |
  served web
  served api
  client client
  settle deployment/web deployment/api pod/client
checks:
  - that: The Ingress site has an address.
    run: |
      address=$(field ingress/site '.status.loadBalancer.ingress[0].ip')
      [[ $address ]] || fail "It has none. Is its class right?"
  - that: Each path reaches its Service.
    run: |
      address=$(field ingress/site '.status.loadBalancer.ingress[0].ip')
      answers client "http://$address/api/index.html" api --header 'Host: site.example'
      answers client "http://$address/index.html" web --header 'Host: site.example'
  - that: It is only for the host site.example.
    run: |
      address=$(field ingress/site '.status.loadBalancer.ingress[0].ip')
      [[ $(fetch client "http://$address/index.html" --header 'Host: other.example') != web ]] || fail "It answers for other.example too."
solution: |
  kubectl create ingress site --rule 'site.example/api*=api:80' --rule 'site.example/*=web:80'
