# The one image of docker-compose.yml. The base may be any Debian or Ubuntu with Python 3.11 or later.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}

COPY hack/images/install-busybox.sh /src/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates conntrack containerd containernetworking-plugins curl etcd-server \
        haproxy iproute2 iptables nftables python3-venv runc \
    && sh /src/install-busybox.sh \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

# etcd 3.4 starts on other architectures than amd64 only when it is told theirs.
RUN printf '#!/bin/sh\n[ %s = amd64 ] || export ETCD_UNSUPPORTED_ARCH=%s\nexec /usr/bin/etcd "$@"\n' \
        "$(dpkg --print-architecture)" "$(dpkg --print-architecture)" >/usr/local/bin/etcd \
    && chmod +x /usr/local/bin/etcd

COPY pyproject.toml requirements.txt README.md /src/
COPY cmd /src/cmd
COPY pkg /src/pkg
COPY staging /src/staging
# The pinned versions, without the packages that only the tests need.
RUN grep -oE '^[a-z0-9][^ ]*==[^\\]+' /src/requirements.txt >/src/pins.txt \
    && python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint /src/pins.txt /src \
    && rm -rf /src
ENV PATH=/opt/venv/bin:$PATH LANG=C.UTF-8
