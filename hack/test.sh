#!/usr/bin/env bash
# Installs what is missing, then runs the linters and every test.
#
#   sudo hack/test.sh [PYTEST ARGUMENTS]     with arguments, only pytest runs
set -euo pipefail
cd "$(dirname "$0")/.."
hack/setup.sh --tests
export PATH=$PWD/.venv/bin:${KUBELING_TOOLS:-/opt/kubeling}/bin:$PATH:/usr/sbin:/sbin

# In a network namespace with only a loopback, so that nothing a test sends can leave the machine.
offline_pytest() {
    unshare --net sh -c 'ip link set lo up && exec pytest "$@"' pytest "$@"
}

if (($# > 0)); then
    offline_pytest "$@"
    exit
fi

hack/update-codegen --check
hack/update-flag-reference --check
hack/update-controller-roles --check
hack/update-program-files --check
ruff check
ruff format --check
mypy
lint-imports

# Tests with real pods mostly wait, so they run beside the others.
e2e_output=$(mktemp)
trap 'rm -f "$e2e_output"' EXIT
offline_pytest tests/e2e -p no:cacheprovider >"$e2e_output" 2>&1 &
e2e=$!
status=0
offline_pytest tests/unit --cov --cov-report= || status=1
offline_pytest tests/integration examples/operator || status=1
wait "$e2e" || status=1
cat "$e2e_output"
exit "$status"
