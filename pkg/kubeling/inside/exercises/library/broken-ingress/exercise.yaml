title: Mend an Ingress that does not answer
topic: ingress
order: 420
task: |
  The Ingress shop was copied from another cluster. It should send all requests for shop.example to the Service
  shop, but it does not even have an address. Find and mend its two mistakes.
hints:
  - A controller serves only the Ingresses of its own class. See `kubectl get ingressclass`.
  - A backend names a port of the Service, and not of the pod. `kubeling why ingress/shop` checks each name.
start: |
  served shop
  client client
  settle deployment/shop pod/client
checks:
  - that: The Ingress shop has an address.
    run: |
      address=$(field ingress/shop '.status.loadBalancer.ingress[0].ip')
      [[ $address ]] || fail "It has none."
  - that: A request for shop.example reaches the shop.
    run: |
      answers client "http://$(field ingress/shop '.status.loadBalancer.ingress[0].ip')/" shop --header 'Host: shop.example'
solution: |
  kubectl patch ingress shop --type json -p '
  - {op: replace, path: /spec/ingressClassName, value: lab}
  - {op: replace, path: /spec/rules/0/http/paths/0/backend/service/port/number, value: 80}'
