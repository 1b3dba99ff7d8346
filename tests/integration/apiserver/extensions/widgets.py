"""A custom resource to test with."""

from tests.integration.apiserver.wire import Wire

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def struct(*rules, **properties):
    return ruled({"type": "object", "properties": properties}, *rules)


def ruled(schema, *rules):
    listed = [rule if isinstance(rule, dict) else {"rule": rule} for rule in rules]
    return schema | ({"x-kubernetes-validations": listed} if rules else {})


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def version(spec=ANYTHING, name="v1", storage=True, **more):
    schema = {"openAPIV3Schema": struct(spec=spec, status=ANYTHING)}
    return {"name": name, "served": True, "storage": storage, "schema": schema, **more}


class Widgets(Wire):
    """A `target` is `VERSION[/NAME[/SUBRESOURCE]]`."""

    @property
    def group(self):
        return f"{self.namespace}.example.com"

    @property
    def crd(self):
        return f"customresourcedefinitions/widgets.{self.group}"

    def url(self, target):
        version, slash, rest = target.partition("/")
        return f"/apis/{self.group}/{version}/namespaces/{self.namespace}/widgets{slash}{rest}"

    def definition(self, *versions, **spec):
        spec = {
            "group": self.group,
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
        } | spec
        return {
            "metadata": {"name": f"{spec['names']['plural']}.{spec['group']}"},
            "spec": spec | {"versions": versions},
        }

    def body(self, spec, name="x", version="v1", **metadata):
        return {
            "apiVersion": f"{self.group}/{version}",
            "kind": "Widget",
            "metadata": {"name": name, **metadata},
            "spec": spec,
        }

    def create(self, spec, name="x", version="v1", **metadata):
        return self.post(version, self.body(spec, name, version, **metadata))

    def change(self, **spec):
        return self.patch("v1/x", {"spec": spec})


def warnings_of(response):
    return [
        text.removeprefix('299 - "').removesuffix('"').replace('\\"', '"')
        for text in response.headers.get_list("warning")
    ]
