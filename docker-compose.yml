# A cluster in containers: `docker compose up -d --wait`, and then `export KUBECONFIG=$PWD/_output/kubeconfig`.
# docs/compose.md explains it.
name: kubeling

x-program: &program
  image: kubeling:lab
  pull_policy: never
  init: true
  restart: unless-stopped
  volumes: [pki:/pki:ro]
  depends_on:
    kube-apiserver: {condition: service_healthy}

x-api-server: &api-server
  <<: *program
  # It calls webhooks and proxies to pods, so it needs routes to them.
  entrypoint: [sh, -c, 'kubeling compose routes & exec "$$@"', sh]
  cap_add: [NET_ADMIN]
  networks: [default, storage]
  ports: ["127.0.0.1:${KUBELING_PORT:-6443}:6443"]
  depends_on:
    etcd: {condition: service_healthy}

x-check: &check {interval: 3s, timeout: 5s, retries: 10, start_period: 2m}

services:
  certificates:
    image: kubeling:lab
    pull_policy: build
    build:
      context: .
      dockerfile: hack/images/Dockerfile
      args:
        BASE_IMAGE: ${KUBELING_BASE_IMAGE:-debian:bookworm-slim}
    command: kubeling compose certificates --port=${KUBELING_PORT:-6443}
    network_mode: none
    volumes:
      - pki:/pki
      - join:/join
      - ./_output:/output
      - ./docker-compose.yml:/project-file:ro # the kubeconfig gets this file's owner

  etcd:
    <<: *program
    command: >-
      etcd --data-dir=/var/lib/etcd/data --logger=zap
      --listen-client-urls=https://0.0.0.0:2379 --advertise-client-urls=https://etcd:2379
      --cert-file=/pki/etcd.crt --key-file=/pki/etcd.key --trusted-ca-file=/pki/etcd-ca.crt --client-cert-auth
    networks: [storage]
    volumes: [pki:/pki:ro, etcd:/var/lib/etcd]
    depends_on:
      certificates: {condition: service_completed_successfully}
    healthcheck:
      <<: *check
      test: curl -fsS --cacert /pki/etcd-ca.crt --cert /pki/etcd.crt --key /pki/etcd.key https://127.0.0.1:2379/health

  # From here on, hack/update-program-files writes the services from the lab's table of programs.
  kube-apiserver:
    <<: *api-server
    command: >-
      kube-apiserver --v=2 --etcd-cafile=/pki/etcd-ca.crt --etcd-certfile=/pki/apiserver-etcd-client.crt
      --etcd-keyfile=/pki/apiserver-etcd-client.key --kubelet-certificate-authority=/pki/ca.crt
      --kubelet-client-certificate=/pki/apiserver-kubelet-client.crt
      --kubelet-client-key=/pki/apiserver-kubelet-client.key --kubelet-preferred-address-types=InternalIP
      --service-cluster-ip-range=10.96.0.0/16 --authorization-mode=Node,RBAC
      --enable-admission-plugins=NodeRestriction --enable-bootstrap-token-auth=true
      --service-account-issuer=https://kubernetes.default.svc.cluster.local --service-account-key-file=/pki/sa.key
      --service-account-signing-key-file=/pki/sa.key --tls-cert-file=/pki/apiserver.crt
      --tls-private-key-file=/pki/apiserver.key --client-ca-file=/pki/ca.crt --etcd-servers=https://etcd:2379
      --allow-privileged=true --default-not-ready-toleration-seconds=10 --default-unreachable-toleration-seconds=10
      --proxy-client-cert-file=/pki/front-proxy-client.crt --proxy-client-key-file=/pki/front-proxy-client.key
      --requestheader-client-ca-file=/pki/front-proxy-ca.crt --requestheader-allowed-names=front-proxy-client
      --requestheader-username-headers=X-Remote-User --requestheader-uid-headers=X-Remote-Uid
      --requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra-
    healthcheck:
      <<: *check
      test: curl -fsS --cacert /pki/ca.crt https://127.0.0.1:6443/readyz

  kube-controller-manager:
    <<: *program
    command: >-
      kube-controller-manager --v=2 --kubeconfig=/pki/kube-controller-manager.conf --allocate-node-cidrs=true
      --use-service-account-credentials=true --cluster-signing-cert-file=/pki/ca.crt
      --cluster-signing-key-file=/pki/ca.key --tls-cert-file=/pki/kube-controller-manager.crt
      --tls-private-key-file=/pki/kube-controller-manager.key --client-ca-file=/pki/ca.crt
      --authentication-kubeconfig=/pki/kube-controller-manager.conf
      --authorization-kubeconfig=/pki/kube-controller-manager.conf --cluster-cidr=10.244.0.0/16
      --controllers=*,bootstrapsigner,tokencleaner --service-account-private-key-file=/pki/sa.key
      --root-ca-file=/pki/ca.crt --node-monitor-grace-period=20s --nodes-share-volumes=true
    healthcheck:
      <<: *check
      test: curl -fsS --cacert /pki/ca.crt https://127.0.0.1:10257/healthz

  kube-scheduler:
    <<: *program
    command: >-
      kube-scheduler --v=2 --kubeconfig=/pki/kube-scheduler.conf --tls-cert-file=/pki/kube-scheduler.crt
      --tls-private-key-file=/pki/kube-scheduler.key --client-ca-file=/pki/ca.crt
      --authentication-kubeconfig=/pki/kube-scheduler.conf --authorization-kubeconfig=/pki/kube-scheduler.conf
    healthcheck:
      <<: *check
      test: curl -fsS --cacert /pki/ca.crt https://127.0.0.1:10259/healthz

  kube-dns:
    <<: *program
    command: >-
      kube-dns --v=2 --kubeconfig=/pki/kube-dns.conf
    healthcheck:
      <<: *check
      test: curl -fsS http://127.0.0.1:8081/healthz

  kube-ingress:
    <<: *program
    # It needs routes to the pods.
    entrypoint: [sh, -c, 'kubeling compose routes & exec "$$@"', sh]
    cap_add: [NET_ADMIN]
    ports: ["127.0.0.1:${KUBELING_HTTP_PORT:-}:80", "127.0.0.1:${KUBELING_HTTPS_PORT:-}:443"]
    command: >-
      kube-ingress --v=2 --kubeconfig=/pki/kube-ingress.conf
    healthcheck:
      <<: *check
      test: curl -fsS http://127.0.0.1:10254/healthz

  # The end of what it writes.

  # The administrator's part: the join token and roles, the DNS Service, and approving nodes' serving certificates.
  administrator:
    <<: *program
    command: kubeling compose administer
    healthcheck:
      <<: *check
      test: test -e /dev/shm/ready

  # containerd, kubelet, kube-proxy and kube-network-policy. A node gets only the join token, and the last two's
  # credentials.
  node:
    <<: *program
    command: kubeling compose node
    deploy: {replicas: 3}
    volumes: [join:/join:ro, nodes:/nodes]
    tmpfs: ["/run:exec,dev"]
    # Nearly `privileged`, which engines that lack a capability themselves refuse.
    cap_add: [ALL]
    cap_drop: [SYS_RESOURCE]
    security_opt: [seccomp=unconfined, apparmor=unconfined, label=disable]
    device_cgroup_rules: ["a *:* rwm"]
    cgroup: private
    sysctls: {net.ipv4.ip_forward: 1}
    depends_on:
      administrator: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: test -e /dev/shm/ready && curl -fsS --fail-early 'http://127.0.0.1:{10248,10256,10266}/healthz'

networks:
  storage: {internal: true}

volumes:
  pki:
  join:
  etcd:
  nodes:
