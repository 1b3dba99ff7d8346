"""The model as HAProxy's configuration. These are pure functions.

A listener becomes a `frontend`, which tries its `use_backend` lines in order. A backend's name comes from all
but its endpoints, so those can change in the running proxy.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from kubeling.ingress.certificates import fallback_pem
from kubeling.ingress.haproxy.text import as_in_url, fetch_of, literal, spellings, word
from kubeling.ingress.model import (
    Backend,
    Endpoint,
    HeaderChange,
    Listener,
    Match,
    PathChange,
    Redirect,
    ServicePortName,
)

_HEAD = """\
global
  maxconn 4000
  nbthread 2
  no strict-limits
  unix-bind mode 600
  {user}
defaults
  mode http
  balance roundrobin
  retries 2
  option redispatch 1
  # After a change, the former process answers once more on each idle connection, and only then closes it.
  option idle-close-on-response
  timeout connect 2s
  timeout http-request 60s
  timeout client 60s
  timeout server 60s
  timeout tunnel 1h
"""
_LONGEST_TIMEOUT_MS = 2**31 - 1
_REASONS = {404: "no route matches", 500: "the route has no valid backend", 503: "the backend does not exist"}
_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass
class Config:
    frontends: list[str] = field(default_factory=list)
    # By name: its lines, and apart from them its servers, each by name with its settings.
    backends: dict[str, list[str]] = field(default_factory=dict)
    servers: dict[str, dict[str, str]] = field(default_factory=dict)
    # Those that it refers to, by names that come from their content.
    files: dict[str, bytes] = field(default_factory=dict)

    def differs_only_in_servers(self, other: "Config") -> bool:
        return (self.frontends, self.backends) == (other.frontends, other.backends)

    def text(self, user: int | None) -> str:
        """The workers run as `user`, if there is one."""
        as_user = f"uid {user}\n  gid {user}\n  unix-bind uid {user}" if user else ""
        lines = [_HEAD.format(user=as_user), *self.frontends]
        for name, own in self.backends.items():
            servers = [f"server {server} {settings}" for server, settings in self.servers[name].items()]
            lines += [f"backend {name}", *(f"  {line}" for line in own + servers)]
        return "\n".join(lines) + "\n"


def build_config(
    address: str,
    listeners: Mapping[int, Listener],
    endpoints_of: Callable[[ServicePortName], frozenset[Endpoint]],
) -> Config:
    """`listeners` is by the port that the proxy opens for each."""
    config = Config()

    def name_of(backend: Backend) -> str:
        label = backend.target.service.replace("/", ".") if backend.target else backend.status
        name = f"{label}-{_digest(repr(backend).encode())}"
        if name not in config.backends:
            config.backends[name] = list(_backend_lines(backend))
            endpoints = sorted(endpoints_of(backend.target)) if backend.target else []
            protocol = " proto h2" if backend.speaks_http2 else ""
            config.servers[name] = {f"{ip}-{port}": f"{ip}:{port}{protocol}" for ip, port in endpoints}
        return name

    for port, listener in sorted(listeners.items()):
        tls = (
            f" ssl alpn h2,http/1.1 crt-list {_certificate_list(listener, config)}" if listener.is_tls else ""
        )
        lines = [
            f"bind {address}:{port}{tls}",
            # A former worker has the former routes, so it hands new requests to the present one.
            f"bind unix@port-{port}.sock accept-proxy",
            f"use_backend successor-{port} if {{ stopping }}",
            *_forwarded_headers(listener),
            *_choices(listener, name_of),
        ]
        config.frontends += [f"frontend port-{port}", *(f"  {line}" for line in lines)]
        config.backends[f"successor-{port}"] = [f"timeout server {_LONGEST_TIMEOUT_MS}ms"]
        config.servers[f"successor-{port}"] = {"worker": f"unix@port-{port}.sock send-proxy"}
    return config


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def _certificate_list(listener: Listener, config: Config) -> str:
    """The first is shown to a client that names no host of the others. The hosts' spelling has been checked."""

    def add_file(content: bytes, ending: str) -> str:
        name = f"{_digest(content)}.{ending}"
        config.files[name] = content
        return name

    by_host = dict(listener.certificates)
    lines = [f"{add_file(by_host.pop('', b'') or fallback_pem(), 'pem')} !*"]
    lines += [f"{add_file(pem, 'pem')} {host}" for host, pem in by_host.items()]
    return add_file("\n".join(lines).encode() + b"\n", "list")


def _forwarded_headers(listener: Listener) -> Iterator[str]:
    """Nothing stands in front of us, so what a client says about itself is replaced."""
    yield 'http-request set-var(txn.host) \'req.fhdr(host),lower,regsub("[.]?(:[0-9]*)?$","")\''
    yield "http-request del-header Forwarded"
    yield "http-request set-header X-Forwarded-For %[src]"
    yield "http-request set-header X-Real-IP %[src]"
    yield "http-request set-header X-Forwarded-Host %[req.fhdr(host)]"
    yield f"http-request set-header X-Forwarded-Port {listener.port}"
    yield f"http-request set-header X-Forwarded-Proto {'https' if listener.is_tls else 'http'}"


def _choices(listener: Listener, name_of: Callable[[Backend], str]) -> Iterator[str]:
    # Tests get names, since in one that is written in place a user's `}` would end it.
    names: dict[tuple[str, ...], str] = {}
    for route in listener.routes:
        conditions = []
        for alternatives in _tests_of(route.match):
            if alternatives not in names:
                names[alternatives] = f"test-{len(names)}"
                yield from (f"acl {names[alternatives]} {each}" for each in alternatives)
            conditions.append(names[alternatives])
        # Each backend takes its share of what those before it have left.
        left = sum(weight for _, weight in route.backends)
        for backend, weight in route.backends:
            chance = [f"{{ rand({left}) lt {weight} }}"] if weight < left else []
            yield f"use_backend {name_of(backend)} if {' '.join(conditions + chance) or 'TRUE'}"
            left -= weight
    yield f"default_backend {name_of(Backend(status=404))}"


def _tests_of(match: Match) -> Iterator[tuple[str, ...]]:
    """All must hold. Each is some alternatives, of which one must."""
    if match.host.startswith("*.") and match.one_label_only:
        yield (f"var(txn.host),regsub(^[^.]+,*) -m str -- {word(match.host)}",)
    elif match.host.startswith("*."):
        yield (f"var(txn.host) -m end -- {word(match.host[1:])}",)
    elif match.host:
        yield (f"var(txn.host) -m str -- {word(match.host)}",)
    if match.is_exact:
        yield (f"path -m str -- {spellings(match.path)}",)
    elif match.path:
        yield f"path -m str -- {spellings(match.path)}", f"path -m beg -- {spellings(match.path + '/')}"
    if match.method:
        yield (f"method -- {word(match.method)}",)
    for name, value in match.headers:
        yield (f"{fetch_of('req.fhdr', name)} -m str -- {word(value)}",)
    for name, value in match.query:
        yield (f"{fetch_of('url_param', name, '),url_dec(1)')} -m str -- {word(value)}",)


def _backend_lines(backend: Backend) -> Iterator[str]:
    if backend.timeout_ms is not None:
        yield f"timeout server {min(backend.timeout_ms or _LONGEST_TIMEOUT_MS, _LONGEST_TIMEOUT_MS)}ms"
    for step in backend.steps:
        if isinstance(step, HeaderChange):
            yield from _header_lines(step)
        elif isinstance(step, PathChange):
            yield f"http-request set-path {word(_new_path(step))}"
        else:
            yield f"http-request redirect location {word(_location(step))} code {step.status}"
    if not backend.target and not any(isinstance(step, Redirect) for step in backend.steps):
        body = f'"{backend.status}: {_REASONS[backend.status]}\\n"'
        yield f"http-request return status {backend.status} content-type text/plain string {body}"


def _header_lines(change: HeaderChange) -> Iterator[str]:
    # "after" includes the answers that the proxy gives itself, such as redirects.
    when = "http-after-response" if change.of_response else "http-request"
    yield from (f"{when} del-header {word(name)}" for name in change.remove)
    for action, pairs in ("set-header", change.set), ("add-header", change.add):
        yield from (f"{when} {action} {word(name)} {word(literal(value))}" for name, value in pairs)


def _new_path(change: PathChange) -> str:
    new = literal(as_in_url("/" + change.new.removeprefix("/")))
    if change.prefix is None:
        return new
    rest = f"path,bytes({len(change.prefix)})"
    if new.rstrip("/"):
        return f"{new.rstrip('/')}%[{rest}]"
    return f"%[{rest},regsub(^/?,/)]"  # a path is never empty


def _location(redirect: Redirect) -> str:
    host = literal(redirect.host) or "%[var(txn.host)]"
    port = "" if redirect.port == _USUAL_PORTS[redirect.scheme] else f":{redirect.port}"
    return f"{redirect.scheme}://{host}{port}%[pathq]"
