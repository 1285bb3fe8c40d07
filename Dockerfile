# The toolchain that `anoa --docker` builds with. The builder mounts the sources, so they are not copied here.
ARG BASE=docker.io/library/debian:12-slim
FROM $BASE

RUN apt-get update \
 && apt-get install --yes --no-install-recommends binutils fp-compiler fp-units-base fp-units-fcl fp-units-rtl \
 && rm -rf /var/lib/apt/lists/*
