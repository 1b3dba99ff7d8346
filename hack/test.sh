#!/usr/bin/env bash
# Installs what is missing, then runs the linters and every test.
#
#   sudo hack/test.sh [PYTEST ARGUMENTS]     with arguments, only pytest runs
set -euo pipefail
cd "$(dirname "$0")/.."
hack/setup.sh --tests
export PATH=$PWD/.venv/bin:${KUBELING_TOOLS:-/opt/kubeling}/bin:$PATH:/usr/sbin:/sbin

if (($# == 0)); then
    hack/update-codegen --check
    hack/update-flag-reference --check
    hack/update-controller-roles --check
    ruff check
    ruff format --check
    mypy
    lint-imports
fi
# In a network namespace with only a loopback, so that nothing a test sends can leave the machine.
exec unshare --net sh -c 'ip link set lo up && exec pytest "$@"' pytest "$@"
