"""The KubeletConfiguration file: another way to give the settings, which flags override."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kubekit.apimachinery import yaml_codec
from kubekit.apimachinery.config_files import ConfigError, complaint_of, nearest
from kubekit.apimachinery.objects import Object, dig
from kubekit.apimachinery.times import format_duration
from kubekit.component_base.flags import Flag, flags_of
from kubekit.component_base.options import Options
from kubeling.kubelet.config import KubeletConfig, parse_taint

API_VERSION, KIND = "kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"
# Valid in upstream's file, and without effect here.
_WITHOUT_EFFECT = """
    readOnlyPort tlsCipherSuites tlsMinVersion registryPullQPS registryBurst imagePullCredentialsVerificationPolicy
    preloadedImagesVerificationAllowlist eventRecordQPS eventBurst enableContentionProfiling imageMaximumGCAge
    streamingConnectionIdleTimeout volumeStatsAggPeriod kubeletCgroups systemCgroups singleProcessOOMKill
    cpuManagerPolicyOptions cpuManagerReconcilePeriod memoryManagerPolicy topologyManagerPolicy topologyManagerScope
    topologyManagerPolicyOptions qosReserved hairpinMode cpuCFSQuotaPeriod maxOpenFiles contentType kubeAPIQPS
    kubeAPIBurst maxParallelImagePulls evictionMinimumReclaim mergeDefaultEvictionSettings podsPerCore
    enableControllerAttachDetach protectKernelDefaults iptablesMasqueradeBit iptablesDropBit memorySwap
    containerLogMaxWorkers configMapAndSecretChangeDetectionStrategy showHiddenMetricsForVersion
    systemReservedCgroup kubeReservedCgroup volumePluginDir kernelMemcgNotification enableSystemLogHandler
    enableSystemLogQuery shutdownGracePeriodByPodPriority reservedMemory enableProfilingHandler tracing
    enableDebugFlagsHandler memoryThrottlingFactor localStorageCapacityIsolation imageServiceEndpoint failCgroupV1
    userNamespaces logging.options logging.vmodule
"""
# Settings of the flag groups that every program has.
_SHARED = {
    ("logs", "v"): "logging.verbosity",
    ("logs", "logging_format"): "logging.format",
    ("logs", "log_flush_frequency"): "logging.flushFrequency",
    ("features", "feature_gates"): "featureGates",
    ("runonce",): "runOnce",
}
_PATHS = (
    "staticPodPath",
    "tlsCertFile",
    "tlsPrivateKeyFile",
    "authentication.x509.clientCAFile",
    "resolvConf",
)


def apply_config_file(options: Options, path: Path) -> list[str]:
    """Sets what no flag has set. Returns the fields that have no effect. Raises ConfigError."""
    fields = _file_fields(type(options))
    ignored, problems = [], []
    for name, value in _flattened(_read(path), "", {*fields, *_WITHOUT_EFFECT.split()}):
        flag = fields.get(name)
        if flag is None and name not in _WITHOUT_EFFECT.split():
            problems.append(
                f"{path}: unknown field {name}{nearest(name, [*fields, *_WITHOUT_EFFECT.split()])}"
            )
        elif _means_default(name, flag, value):
            continue
        elif flag is None:
            ignored.append(name)
        elif complaint := _assign(options, flag, _in_context(name, flag, value, path)):
            problems.append(f"{path}: {name}: {complaint}")
    if problems:
        raise ConfigError(*problems)
    return ignored


def effective_config(config: KubeletConfig) -> Object:
    """In the file's form, for /configz."""
    values, result = config.model_dump(mode="json", warnings=False), dict[str, Any]()
    for name, flag in _file_fields(KubeletConfig).items():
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


def _read(path: Path) -> Object:
    if path.is_dir():
        raise ConfigError(
            f"--config: {path} is a folder; for static pods use --pod-manifest-path or staticPodPath"
        )
    try:
        content = yaml_codec.load_file(path)
    except ValueError as error:
        raise ConfigError(f"--config: {error}") from None
    if not isinstance(content, dict) or (content.pop("apiVersion", ""), content.pop("kind", "")) != (
        API_VERSION,
        KIND,
    ):
        raise ConfigError(f"{path}: the file must have apiVersion: {API_VERSION} and kind: {KIND}")
    return content


def _file_fields(options: type[Options]) -> dict[str, Flag]:
    fields = {}
    for flag in flags_of(options):
        model: Any = options
        for step in flag.path[:-1]:
            model = model.model_fields[step].annotation
        if name := _SHARED.get(flag.path) or (model.model_fields[flag.path[-1]].json_schema_extra or {}).get(
            "file"
        ):
            fields[name] = flag
    return fields


def _flattened(content: Object, prefix: str, known: set[str]) -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        name = prefix + key
        if isinstance(value, dict | None) and any(field.startswith(f"{name}.") for field in known):
            yield from _flattened(value or {}, f"{name}.", known)
        else:
            yield name, value


def _means_default(name: str, flag: Flag | None, value: object) -> bool:
    """Installers write zeros for all that they leave alone."""
    if flag is None:
        return value in ("0s", "", 0, None, {}, [])
    zero_duration = flag.shape == "duration" and value in ("0s", "0", 0)
    return value is None or zero_duration or (value == "" and name != "resolvConf")


def _in_context(name: str, flag: Flag, value: Any, file: Path) -> Any:
    if name in _PATHS and isinstance(value, str) and value:
        return str(file.resolve().parent / value)
    # A bare number is nanoseconds, as in Go.
    return value / 1e9 if flag.shape == "duration" and type(value) is int else value


def _assign(options: Options, flag: Flag, value: object) -> str | None:
    holder: Any = options
    for step in flag.path[:-1]:
        holder = getattr(holder, step)
    name = flag.path[-1]
    given = getattr(holder, name) if name in holder.model_fields_set else None
    if given is not None and name != "feature_gates":
        return None
    try:
        parsed = getattr(type(holder).model_validate({name: value}), name)
    except ValidationError as error:
        return complaint_of(error.errors()[0])
    setattr(holder, name, parsed if given is None else parsed | given)
    return None
