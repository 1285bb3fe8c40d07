# The toolchain that `anoa --docker` builds with. The builder mounts the sources, so they are not copied here.
ARG BASE=docker.io/library/debian:12-slim
FROM $BASE

RUN apt-get update \
 && apt-get install --yes --no-install-recommends binutils fp-compiler fp-units-base fp-units-fcl fp-units-rtl \
      fp-units-db fp-units-misc fp-units-net ca-certificates libpq5 libsqlite3-0 libssl3 \
 && rm -rf /var/lib/apt/lists/*
