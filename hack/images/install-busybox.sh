#!/bin/sh
# Installs the busybox from which nodes build localhost/busybox:lab. Its arguments go to `apt-get install`.
set -eu
. /etc/os-release
[ "${VERSION_CODENAME:-}" = bookworm ] || exec apt-get install -y "$@" busybox-static

# Debian 12's crashes on `wget -T`, which many courses use. Debian 13's is static too, so it runs here.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
list=/etc/apt/sources.list.d/trixie.list
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$list"
apt-get update
apt-get install -y "$@" busybox-static/trixie
rm "$list"
