# Functions for the scripts of every exercise. What a check prints is shown to the student when it fails.

IMAGE=localhost/busybox:lab

# fail MESSAGE
fail() {
    echo "$*"
    exit 1
}

# expect WHAT ACTUAL WANTED
expect() {
    [[ $2 == "$3" ]] || fail "$1 is '${2:0:200}', and should be '$3'."
}

# field OBJECT PATH, as in: field deployment/web .spec.replicas
field() {
    kubectl get "$1" -o "jsonpath={$2}"
}

# ready pod/NAME: whether it is ready at this moment.
ready() {
    local status
    status=$(field "$1" '.status.conditions[?(@.type=="Ready")].status') || exit 1
    [[ $status == True ]] || fail "$1 is not ready. \`kubeling why $1 -n $NAMESPACE\` says why."
}

# rolled_out KIND/NAME [COUNT]: all its pods are up to date and ready, and there are COUNT, or at least one.
rolled_out() {
    local said count
    said=$(kubectl rollout status "$1" --watch=false 2>&1) || fail "$said"
    [[ $said == *"successfully rolled out"* || $said == *" complete"* ]] || fail "$said"
    count=$(kubectl get "$1" -o 'jsonpath={.status.readyReplicas}{.status.numberReady}')
    expect "The number of ready pods of $1" "${count:-0}" "${2:-${count:-at least 1}}"
}

# pods_of APP: the name and the node of each pod with the label app=APP that is not being deleted.
pods_of() {
    kubectl get pods -l "app=$1" -o go-template='{{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{.spec.nodeName}}{{"\n"}}{{end}}{{end}}'
}

# within APP COMMAND...: runs it in one of those pods.
within() {
    kubectl exec "$(pods_of "$1" | sed -n '1s/ .*//p')" --quiet -- "${@:2}"
}

# fetch POD URL [WGET-OPTION...]: prints the page as that pod gets it, or "no answer".
fetch() {
    kubectl exec "$1" --quiet -- sh -c 'timeout 2 wget -qO- "$@" 2>/dev/null || echo no answer' wget "${@:3}" "$2" 2>&1 | sed '/^Terminated$/d'
}

# answers POD URL TEXT [WGET-OPTION...]
answers() {
    expect "What $1 gets from $2${4:+ (${*:4})}" "$(fetch "$1" "$2" "${@:4}")" "$3"
}

# may USER VERB RESOURCE [OPTION...] and may_not: for a service account of the namespace.
may() {
    [[ $(_can "$@") == yes* ]] || fail "The service account $1 may not ${*:2}."
}

may_not() {
    [[ $(_can "$@") == no* ]] || fail "The service account $1 may ${*:2}, which is too much."
}

_can() {
    kubectl auth can-i "${@:2}" --as "system:serviceaccount:$NAMESPACE:$1" 2>/dev/null || true
}

# keep_commands KIND/NAME notes its commands at the start, and same_commands KIND/NAME checks that they have stayed.
keep_commands() {
    kubectl annotate --overwrite namespace "$NAMESPACE" "first-commands=$(_commands "$1")"
}

same_commands() {
    [[ $(_commands "$1") == "$(field "namespace/$NAMESPACE" .metadata.annotations.first-commands)" ]] ||
        fail "A command of $1 has been changed."
}

_commands() {
    local containers=.spec.template.spec.containers[*] first=.spec.template.spec.initContainers[*]
    kubectl get "$1" -o "jsonpath={$first.command}{$first.args}{$containers.command}{$containers.args}" | cksum
}

# client NAME [LABELS]: a pod to try connections from.
client() {
    kubectl run "$1" --image $IMAGE --labels "${2:-app=$1}" -- sh -c 'trap exit TERM; sleep 1000000 & wait'
}

# server NAME [REPLICAS]: a Deployment whose pods have the label app=NAME, and answer with NAME on port 8080.
server() {
    local pages="mkdir -p /tmp/www/$1; echo $1 | tee /tmp/www/index.html >/tmp/www/$1/index.html"
    kubectl create deployment "$1" --image $IMAGE --port 8080 --replicas "${2:-1}" -- \
        sh -c "$pages; trap exit TERM; httpd -f -p 8080 -h /tmp/www & wait"
}

# served NAME: a server, with a Service of the same name on port 80.
served() {
    server "$1"
    kubectl expose deployment "$1" --port 80 --target-port 8080
}

# settle OBJECT...: waits until each pod is ready, and each workload rolled out.
settle() {
    for object in "$@"; do
        if [[ $object == pod/* ]]; then
            kubectl wait --for=condition=Ready "$object" --timeout 90s
        else
            kubectl rollout status "$object" --timeout 90s
        fi
    done
}

# eventually COMMAND...: tries it for up to a minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until ("$@") >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { "$@"; return; }
        sleep 0.3
    done
}
