from pathlib import Path

import pytest

from kube_proxy.app.options import ProxyOptions
from kubekit.apimachinery.config_files import ConfigError
from kubekit.client.config import ClientConfig, render_kubeconfig
from kubekit.component_base.flags import parse_flags

SAMPLE = (Path(__file__).parents[2] / "samples/kube-proxy-config.yaml").read_text()
HEAD = "apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"


@pytest.fixture
def parse(tmp_path):
    (tmp_path / "kubeconfig.conf").write_text(render_kubeconfig(ClientConfig("https://127.0.0.1:1"), "proxy"))

    def parse(text, *flags):
        (tmp_path / "config").write_text(text)
        return parse_flags(ProxyOptions, "kube-proxy", "", [f"--config={tmp_path}/config", *flags])

    return parse


@pytest.mark.parametrize("text", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_an_installers_zeros_mean_the_defaults(parse, text):
    options = parse(text)
    assert (options.proxy_mode, str(options.cluster_cidr)) == ("iptables", "10.244.0.0/16")
    assert (options.iptables_sync_period, options.conntrack.conntrack_max_per_core) == (30, 32768)
    assert options.fields_without_effect == ["logging.options"]


def test_the_mode_chooses_the_section_and_flags_override(parse):
    text = HEAD + "mode: nftables\niptables: {masqueradeBit: 1}\nnftables: {masqueradeBit: 2}\n"
    assert parse(text, "--cleanup").iptables_masquerade_bit == 2
    assert parse(text, "--cleanup", "--proxy-mode=iptables").iptables_masquerade_bit == 1


def test_nftables_opens_node_ports_on_the_primary_address_unless_told_otherwise(parse):
    nftables = HEAD + "mode: nftables"
    assert parse(nftables, "--cleanup").nodeport_addresses == ["primary"]
    assert parse(nftables, "--cleanup", "--nodeport-addresses=0.0.0.0/0").nodeport_addresses == ["0.0.0.0/0"]
    assert parse(nftables, "--cleanup", "--proxy-mode=iptables").nodeport_addresses == []


def test_an_address_without_a_port_gets_the_usual_one(parse):
    assert parse(HEAD + "metricsBindAddress: 0.0.0.0", "--cleanup").metrics_bind_address == "0.0.0.0:10249"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("mode: ipvs", "mode: Input should be 'iptables', 'nftables' or 'userspace'"),
        ("clusterCidr: 10.0.0.0/8", "did you mean clusterCIDR"),
        ("clusterCIDR: pods", "clusterCIDR: 'pods' does not appear"),
        ("detectLocal: {bridgeInterface: 'a -j DROP'}", "detectLocal.bridgeInterface"),
    ],
)
def test_a_bad_field_is_named(parse, line, complaint):
    with pytest.raises(ConfigError, match=complaint):
        parse(HEAD + line, "--cleanup")
