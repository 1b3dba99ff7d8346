"""The KubeletConfiguration file: another way to give the settings, which flags override."""

from pathlib import Path
from typing import Any

from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.times import format_duration
from kubekit.component_base.config_file import ConfigFormat
from kubekit.component_base.options import Options
from kubeling.kubelet.config import KubeletConfig, parse_taint

API_VERSION = "kubelet.config.k8s.io/v1beta1"
KIND = "KubeletConfiguration"
# Valid in upstream's file, and without effect here.
_WITHOUT_EFFECT = """
    readOnlyPort tlsCipherSuites tlsMinVersion registryPullQPS registryBurst imagePullCredentialsVerificationPolicy
    preloadedImagesVerificationAllowlist eventRecordQPS eventBurst enableContentionProfiling imageMaximumGCAge
    streamingConnectionIdleTimeout volumeStatsAggPeriod kubeletCgroups systemCgroups
    cpuManagerPolicyOptions cpuManagerReconcilePeriod memoryManagerPolicy topologyManagerPolicy topologyManagerScope
    topologyManagerPolicyOptions qosReserved hairpinMode cpuCFSQuotaPeriod maxOpenFiles contentType kubeAPIQPS
    kubeAPIBurst maxParallelImagePulls evictionMinimumReclaim mergeDefaultEvictionSettings podsPerCore
    enableControllerAttachDetach protectKernelDefaults iptablesMasqueradeBit iptablesDropBit memorySwap
    containerLogMaxWorkers configMapAndSecretChangeDetectionStrategy showHiddenMetricsForVersion
    systemReservedCgroup kubeReservedCgroup volumePluginDir kernelMemcgNotification
    enableSystemLogQuery shutdownGracePeriodByPodPriority reservedMemory enableProfilingHandler tracing
    enableDebugFlagsHandler memoryThrottlingFactor localStorageCapacityIsolation imageServiceEndpoint failCgroupV1
    userNamespaces logging.options logging.vmodule
"""
_FORMAT = ConfigFormat(
    API_VERSION,
    KIND,
    _WITHOUT_EFFECT.split(),
    other_fields={("runonce",): "runOnce"},
    paths=(
        "staticPodPath",
        "tlsCertFile",
        "tlsPrivateKeyFile",
        "authentication.x509.clientCAFile",
        "resolvConf",
    ),
    may_be_empty=("resolvConf",),
)


def apply_config_file(options: Options, path: Path) -> list[str]:
    """Sets what no flag has set. Returns the fields that have no effect. Raises ConfigError."""
    if path.is_dir():
        raise ConfigError(
            f"--config: {path} is a folder; for static pods use --pod-manifest-path or staticPodPath"
        )
    return _FORMAT.apply(options, path)


def effective_config(config: KubeletConfig) -> Object:
    """In the file's form, for /configz."""
    values = config.model_dump(mode="json", warnings=False)
    result = dict[str, Any]()
    for name, flag in _FORMAT.fields(KubeletConfig).items():
        value = dig(values, *flag.path)
        if flag.shape == "duration":
            value = format_duration(value)
        elif name in ("evictionHard", "evictionSoft"):
            value = dict(text.split("<") for text in value)
        elif name == "evictionSoftGracePeriod":
            value = {signal: format_duration(seconds) for signal, seconds in value.items()}
        elif name == "registerWithTaints":
            value = list(map(parse_taint, value))
        elif name == "staticPodURLHeader":  # may hold credentials
            value = {header: ["***"] for header in value}
        *parents, leaf = name.split(".")
        holder = result
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder |= {} if value is None else {leaf: value}
    return result
