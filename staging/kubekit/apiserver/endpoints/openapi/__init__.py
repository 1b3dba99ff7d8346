"""OpenAPI: the API's description of itself.

Discovery says which resources there are. OpenAPI says what their objects look like, field by field. `kubectl explain`
prints it, `kubectl apply` reads from it how lists are merged, and OpenTofu takes the types of a manifest from it.

There are two versions. `/openapi/v2` is one large document, in JSON or protobuf. `/openapi/v3` has one for each group
version, and can say more about a custom resource.

    routes.py      serves the documents, and keeps them until the kinds change
    documents.py   puts one together, from:
    operations.py      the paths and methods of a kind
    built_in.py        the schemas of the schema table, with the texts of prose.py
    custom.py          the schemas of custom resources
    protobuf.py    writes version 2 as kubectl and helm ask for it

Upstream's twin is k8s.io/kube-openapi.
"""
