#!/usr/bin/env bash
# Installs what is missing, then runs the linters and the tests. hack/test-long has the long runs.
#
#   sudo hack/test.sh [PYTEST ARGUMENTS]     with arguments, only pytest runs
set -euo pipefail
cd "$(dirname "$0")/.."
(. hack/proxy-settings.sh && hack/setup.sh --tests)
export PATH=$PWD/.venv/bin:${KUBELING_TOOLS:-/opt/kubeling}/bin:$PATH:/usr/sbin:/sbin

# In a network namespace with only a loopback, so that nothing a test sends can leave the machine.
offline_pytest() {
    unshare --net sh -c 'ip link set lo up && exec pytest "$@"' pytest "$@"
}

if (($# > 0)); then
    offline_pytest "$@"
    exit
fi

ruff check
ruff format --check

checks_and_units() {
    hack/update-codegen --check
    hack/update-flag-reference --check
    hack/update-controller-roles --check
    hack/update-program-files --check
    mypy
    lint-imports
    offline_pytest tests/unit --cov --cov-report=
}

# Tests with real programs wait much of the time, so several lanes run at once. Each has a network of its own.
outputs=$(mktemp -d)
trap 'rm -rf "$outputs"' EXIT
lanes=()
lane() { # NICENESS COMMAND...
    (
        renice --priority "$(($(nice) + $1))" --pid "$BASHPID" >/dev/null
        "${@:2}"
    ) >"$outputs/${#lanes[@]}" 2>&1 &
    lanes+=($!)
}
export PYTEST_ADDOPTS="-p no:cacheprovider -m 'not long' ${PYTEST_ADDOPTS:-}"
# The lane of real nodes takes the longest, so the others give way to it.
lane 10 checks_and_units
lane 10 offline_pytest tests/integration/{apiserver,trust}
lane 10 offline_pytest tests/integration examples/operator --ignore=tests/integration/{apiserver,trust}
# Labs with real nodes run one after another: each takes its limits from the whole machine.
lane 0 offline_pytest tests/e2e

status=0
for number in "${!lanes[@]}"; do
    wait "${lanes[number]}" || status=1
    cat "$outputs/$number"
done
exit "$status"
