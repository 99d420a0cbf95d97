# From the project's root:
#   docker build -f deploy/Dockerfile -t opserve .
#   docker build -f deploy/Dockerfile -t opserve-sdk --target sdk .
#
# Packages are not pinned: Debian's stable release changes them only for fixes.
# hadolint global ignore=DL3008

FROM docker.io/library/debian:bookworm-slim AS build
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /src
COPY scripts/packages/build.txt scripts/packages/
RUN apt-get update \
 && grep -v '^#' scripts/packages/build.txt | xargs apt-get install -y --no-install-recommends \
 && rm -rf /var/lib/apt/lists/*
COPY . .
# The archives are the C++ client's, which no image has the libraries to link.
RUN scripts/build \
 && cmake --install build --prefix /opt/opserve --strip \
 && rm /opt/opserve/lib/opserve/*.a
# Lists the packages that own the libraries which the programs load.
RUN ldd /opt/opserve/bin/* /opt/opserve/lib/opserve/* \
  | awk '$3 ~ "^(/usr)?/lib" { print "*/" $1 }' \
  | xargs dpkg-query --search \
  | cut -d: -f1 \
  | sort -u >/tmp/runtime-packages.txt


FROM docker.io/library/debian:bookworm-slim AS runtime
COPY --from=build /tmp/runtime-packages.txt /tmp/
# BLIS comes with a second copy of itself, as libblas, which nothing here loads.
RUN apt-get update \
 && xargs -a /tmp/runtime-packages.txt apt-get install -y --no-install-recommends \
 && rm -rf /var/lib/apt/lists/* /tmp/runtime-packages.txt /usr/lib/*/blis-serial/libblas.so.3 \
 && useradd --uid 10001 --shell /usr/sbin/nologin opserve
COPY --from=build /opt/opserve /opt/opserve
ENV PATH=/opt/opserve/bin:$PATH


# Has what `opserve build` and `opserve check` need.
FROM runtime AS sdk
RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ libeigen3-dev nlohmann-json3-dev python3-numpy \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /src


FROM runtime AS server
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# So the server starts only with a token file, client certificates or --allow-unauthenticated.
ENV OPSERVE_LISTEN=0.0.0.0:50051
EXPOSE 50051
# The port opens once every model is loaded. The start period ends at the first success.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["opserve", "health"]
ENTRYPOINT ["opserve-server"]
