from kubeling.proxy.model import Place, ports_of


def service(name="web", cluster_ip="10.96.0.5", status=None, **spec):
    spec = {"clusterIP": cluster_ip, "ports": [{"port": 80, "protocol": "TCP"}], **spec}
    return {"metadata": {"namespace": "ns", "name": name}, "spec": spec, "status": status or {}}


def endpoint(address, node="here", hints=None, **conditions):
    return {"addresses": [address], "nodeName": node, "conditions": conditions, "hints": hints}


def endpoint_slice(*endpoints, ports=({"port": 8080, "protocol": "TCP"},)):
    return {"addressType": "IPv4", "ports": list(ports), "endpoints": list(endpoints)}


def ports(of, *slices):
    return list(ports_of(of, slices, Place("here", "east")))


def port(*endpoints, **spec):
    [only] = ports(service(**spec), endpoint_slice(*endpoints))
    return only


def addresses(endpoints):
    return [each.address for each in endpoints]
