"""Builds a profile from its configuration: which plugins run at each point, and with what weight."""

from pathlib import Path
from typing import cast

from pydantic.alias_generators import to_camel

from kubekit.apimachinery.config_files import ConfigError, validate_config
from kubekit.apimachinery.klog import get_logger
from kubeling.scheduler.config import PluginSet, Point, ProfileConfig
from kubeling.scheduler.framework import POINTS, BuiltInPlugin, Handle
from kubeling.scheduler.plugin_loading import load_user_plugin
from kubeling.scheduler.plugins.registry import BUILT_IN, DEFAULT_WEIGHTS
from kubeling.scheduler.profile import Profile
from kubeling.scheduler.user_plugins import UserPlugin

log = get_logger(__name__)


def build_profiles(handle: Handle, configs: list[ProfileConfig], folder: Path = Path()) -> list[Profile]:
    """`folder` is where the names of plugin files start from. Raises ConfigError with every problem."""
    profiles = []
    problems = []
    for config in configs or [ProfileConfig.model_validate({})]:
        try:
            profiles.append(_build_profile(handle, config, folder))
        except ConfigError as error:
            problems += [f"profile {config.scheduler_name}: {problem}" for problem in error.problems]
    if len({profile.plugins["queue_sort"][0].name for profile in profiles}) > 1:
        problems.append("the profiles share one queue, so they must have the same queueSort plugin")
    if problems:
        raise ConfigError(*problems)
    return profiles


def create_plugin(handle: Handle, name: str, args: dict[str, object], folder: Path = Path()) -> BuiltInPlugin:
    if built_in := BUILT_IN.get(name):
        args = {key: value for key, value in args.items() if key not in ("apiVersion", "kind")}
        return built_in(handle, validate_config(built_in.Args, args, f"the args of {name}"))
    user_class = load_user_plugin(name, folder)
    try:
        return UserPlugin(handle, user_class(**args))
    except Exception as error:
        raise ConfigError(f"cannot create the plugin {name}: {type(error).__name__}: {error}") from None


def _build_profile(handle: Handle, config: ProfileConfig, folder: Path) -> Profile:
    everywhere = config.plugins.get("multiPoint", PluginSet())
    general = _without(DEFAULT_WEIGHTS, everywhere) | _enabled(everywhere)
    plugins = _create_plugins(handle, config, general, folder)
    by_point: dict[str, list[BuiltInPlugin]] = {}
    weights: dict[BuiltInPlugin, int] = {}
    problems = []
    for point in POINTS:
        own = config.plugins.get(cast(Point, to_camel(point)), PluginSet())
        enabled = _enabled(own)
        inherited = {name: w for name, w in _without(general, own).items() if plugins[name].implements(point)}
        # Upstream's order: inherited plugins that the point names, the other inherited ones, then new ones.
        chosen = {name: 0 for name in enabled if name in inherited} | inherited | enabled
        # Upstream splits some plugins into a step that prepares and one that judges, where ours need one.
        problems += [
            f"the plugin {name} has no {point} method"
            for name in chosen
            if not plugins[name].implements(point) and not (point == "pre_filter" and name in BUILT_IN)
        ]
        by_point[point] = [plugins[name] for name in chosen]
        if point == "score":
            weights = {plugins[name]: weight for name, weight in chosen.items()}
    # It binds every pod, so that no plugin after it would ever be asked.
    by_point["bind"].sort(key=lambda plugin: plugin.name == "DefaultBinder")
    if len(by_point["queue_sort"]) != 1:
        problems.append("exactly one queueSort plugin is needed; to use your own, disable PrioritySort")
    if not by_point["bind"]:
        problems.append("at least one bind plugin is needed")
    problems += [
        f"the plugin {name} overrides none of the methods {', '.join(POINTS)}"
        for name, plugin in plugins.items()
        if not any(map(plugin.implements, POINTS))
    ]
    if problems:
        raise ConfigError(*problems)
    return Profile(config.scheduler_name, handle, by_point, weights)


def _create_plugins(
    handle: Handle, config: ProfileConfig, general: dict[str, int], folder: Path
) -> dict[str, BuiltInPlugin]:
    names = dict.fromkeys(
        [*general, *(name for plugins in config.plugins.values() for name in _enabled(plugins))]
    )
    args = {entry.name: entry.args for entry in config.plugin_config}
    plugins = {}
    problems = []
    if len(args) < len(config.plugin_config):
        problems.append("pluginConfig names a plugin twice")
    for name in names | args:
        try:
            plugin = create_plugin(handle, name, args.get(name, {}), folder)
            if name in names:  # or else it was made only to check its name and args
                plugins[name] = plugin
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(*problems)
    disabled = {reference.name for plugins in config.plugins.values() for reference in plugins.disabled}
    for name in sorted((args.keys() | (disabled - BUILT_IN.keys() - {"*"})) - names.keys()):
        log.warning("The configuration mentions a plugin that is not enabled", plugin=name)
    return plugins


def _enabled(plugins: PluginSet) -> dict[str, int]:
    return {reference.name: reference.weight or 1 for reference in plugins.enabled}


def _without(weights: dict[str, int], plugins: PluginSet) -> dict[str, int]:
    disabled = {reference.name for reference in plugins.disabled}
    return (
        {} if "*" in disabled else {name: weight for name, weight in weights.items() if name not in disabled}
    )
