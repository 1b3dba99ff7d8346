#!/usr/bin/env bash
# Installs what a lab needs on Debian or Ubuntu, and Kubeling itself into .venv. Safe to run again.
# It uses programs that are already there, removes no package and starts no service.
#
#   sudo hack/setup.sh [--tests]     --tests adds what only the tests need
set -euo pipefail
cd "$(dirname "$0")/.."
. hack/proxy-settings.sh

TOOLS=${KUBELING_TOOLS:-/opt/kubeling}
KUBECTL_VERSION=1.34.3
apt_options=()
export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive

die() { echo "error: $*" >&2; exit 1; }
say() { echo "==> $*"; }
have() { command -v "$1" >/dev/null; }

# Whether the first version number that a command prints is at least the given one.
at_least() {
    local found
    found=$("${@:2}" 2>/dev/null | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1) || true
    [[ -n $found && $(printf '%s\n' "$1" "$found" | sort -V | head -n 1) == "$1" ]]
}

have_static_busybox() {
    local program
    for program in $(type -ap busybox); do ldd "$program" &>/dev/null || return 0; done
    return 1
}

# Debian 12's crashes on `wget -T`, which many courses use. Given no URL, a sound one only complains.
has_sound_wget() {
    local code=0
    (busybox wget -T 1 || exit) &>/dev/null || code=$?
    ((code < 128))
}

# Debian 13's, from the mirror that this machine uses already. It is static, so it runs on any release.
unpack_newer_busybox() {
    local mirror scratch
    apt_update
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    [[ -n $mirror ]] || return 1
    scratch=$(mktemp -d) && chmod 777 "$scratch" && mkdir -p "$scratch"/{lists/partial,cache}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$scratch/sources.list"
    local apt_options=(-o "Dir::Etc::sourcelist=$scratch/sources.list" -o Dir::Etc::sourceparts=-
        -o "Dir::State::lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o Acquire::Languages=none)
    apt-get "${apt_options[@]}" update -qq && unpack busybox-static || true
    rm -rf "$scratch"
    hash -r
    has_sound_wget
}

have_cni_plugins() {
    local folder
    for folder in "$TOOLS/cni" /usr/lib/cni /opt/cni/bin /usr/libexec/cni; do
        [[ -x $folder/ptp && -x $folder/host-local && -x $folder/portmap && -x $folder/loopback ]] && return 0
    done
    return 1
}

# The distribution's own comes first: it is built with optimizations that pyenv's and others lack by default.
find_python() {
    local python
    for python in /usr/bin/python3 python3 python3.{14,13,12,11}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

apt_install() {
    (($#)) || return 0
    apt_update
    say "Installing $*"
    apt-get install -yqq --no-install-recommends --no-remove "$@" >/dev/null
}

apt_offers() {
    apt_update
    [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] ]]
}

apt_update() {
    have apt-get || die "this script needs apt; docs/lab.md lists what to install by other means"
    [[ -n ${updated:-} ]] || apt-get update -qq
    updated=yes
}

# Installing these packages would start a service, or replace one of Docker's: take only their programs.
unpack() {
    (($#)) || return 0
    apt_update
    say "Unpacking $* into $TOOLS"
    local scratch package
    scratch=$(mktemp -d) && chmod 777 "$scratch"
    (cd "$scratch" && apt-get "${apt_options[@]}" download -qq "$@")
    for package in "$scratch"/*.deb; do dpkg-deb --extract "$package" "$scratch/root"; done
    mkdir -p "$TOOLS/bin"
    find "$scratch"/root/{,usr/}{,s}bin -maxdepth 1 -type f -exec install -t "$TOOLS/bin" {} + 2>/dev/null || true
    for package in "$scratch"/root/usr/{lib,libexec}/cni; do
        if [[ -d $package ]]; then mkdir -p "$TOOLS/cni" && cp -aL "$package/." "$TOOLS/cni"; fi
    done
    rm -rf "$scratch"
}

# Those that apt would install with a package. Their names differ between releases.
missing_libraries_of() {
    apt-get install --simulate --no-install-recommends "$1" | sed -n 's/^Inst \(lib[^ ]*\) (.*/\1/p'
}

from_conda_forge() { # PROGRAM PACKAGE
    say "Installing $1 into $TOOLS"
    .venv/bin/python hack/conda-install "$TOOLS/conda/$1" "$2"
    mkdir -p "$TOOLS/bin" && ln -sf "$TOOLS/conda/$1/bin/$1" "$TOOLS/bin/"
}

# Software that others wrote: kubectl, and those that the tests take as their judges.
install_clients() {
    # The tests expect the behaviour of this very kubectl. A lab does with any.
    if ! have kubectl || { $for_tests && ! at_least 1.34.0 kubectl version --client; }; then
        from_conda_forge kubectl "kubernetes-client=$KUBECTL_VERSION"
    fi
    $for_tests || return 0
    at_least 4.0.0 helm version || from_conda_forge helm 'kubernetes-helm>=4,<5'
    have k9s || from_conda_forge k9s k9s=0.50
    hack/install-upstream.sh >/dev/null || say "Upstream's programs are not installed: the swap tests will be skipped"
}

install_programs() {
    local installed=() unpacked=() pair
    local wanted=(iptables:iptables conntrack:conntrack nft:nftables ip:iproute2 nsenter:util-linux slirp4netns:slirp4netns)
    for pair in "${wanted[@]}"; do have "${pair%:*}" || installed+=("${pair#*:}"); done
    at_least 3.4.0 etcd --version || unpacked+=(etcd-server)
    have etcdctl || unpacked+=(etcd-client)
    { at_least 1.6.0 containerd --version && have ctr && have containerd-shim-runc-v2; } || unpacked+=(containerd)
    have runc || { unpacked+=(runc); ldconfig -p | grep libseccomp >/dev/null || installed+=(libseccomp2); }
    if ! at_least 2.6.0 haproxy -v; then
        unpacked+=(haproxy)
        apt_update
        mapfile -t -O "${#installed[@]}" installed < <(missing_libraries_of haproxy)
    fi
    have_cni_plugins || unpacked+=(containernetworking-plugins)
    have docker-registry || unpacked+=(docker-registry)
    have_static_busybox || unpacked+=(busybox-static)
    [[ -s /etc/ssl/certs/ca-certificates.crt ]] || installed+=(ca-certificates)
    find_python >/dev/null || installed+=(python3)
    if $for_tests; then
        have systemd-analyze || installed+=(systemd)
        if have chromium && have chromedriver; then
            :
        elif apt_offers chromium; then
            installed+=(chromium chromium-driver)
        else # Ubuntu has it only as a snap, which needs a service
            say "This system has no package of Chromium: the tests of the live map will be skipped"
        fi
        have dbus-daemon || installed+=(dbus-daemon)
    fi
    ((${#installed[@]} + ${#unpacked[@]} == 0)) || say "Missing: ${installed[*]} ${unpacked[*]}"
    apt_install "${installed[@]}"
    unpack "${unpacked[@]}"
    hash -r
    has_sound_wget || unpack_newer_busybox || say "This busybox crashes on wget -T, and no other could be had"
}

install_python_environment() {
    local python stamp
    python=$(find_python) || die "Kubeling needs Python 3.11 or later, which this system does not have"
    stamp=$({ pwd; cat requirements.txt pyproject.toml; } | sha256sum)
    [[ $stamp != "$(cat .venv/installed 2>/dev/null)" ]] || return 0
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install "${python##*/}-venv"
    say "Installing the Python environment into .venv"
    "$python" -m venv --clear .venv
    .venv/bin/python -m pip install -qq --no-deps --require-hashes -r requirements.txt
    .venv/bin/python -m pip install -qq --no-deps -e .
    .venv/bin/python -m compileall -q cmd pkg staging
    echo "$stamp" >.venv/installed
    [[ -z ${SUDO_UID:-} ]] || find .venv cmd pkg staging -user root -exec chown -h "$SUDO_UID:$SUDO_GID" {} +
}

case ${1:-} in
    "") for_tests=false ;;
    --tests) for_tests=true ;;
    *) die "unknown argument $1; the only one is --tests" ;;
esac
((EUID == 0)) || die "this needs root: run it with sudo"
install_programs
install_python_environment
install_clients
