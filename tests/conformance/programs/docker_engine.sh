#!/bin/bash
# usage, in the lab: docker_engine.sh FOLDER SOURCES
# Starts the Docker engine that is unpacked in FOLDER/engine, imports FOLDER/base.tar as the Dockerfile's base, and has
# an ordinary user build with a copy of Anoa's SOURCES. The results go to FOLDER/results.
set -euo pipefail
folder=$1 sources=$2 user=1000
# The lab's root is an overlay, on which Docker's own cannot lie; /run is a tmpfs.
home=/run/home
cp -r "$folder/engine" /run/engine
export PATH=/run/engine/usr/bin:/run/engine/usr/sbin:/usr/sbin:/usr/bin HOME=$home

start() {
  local ready=$1 log=/run/$2.log
  touch "$log"
  "${@:2}" > "$log" 2>&1 &
  until grep -q "$ready" "$log"; do
    kill -0 $! || { cat "$log" >&2; exit 1; }
    sleep 1
  done
}

mount -t cgroup2 none /sys/fs/cgroup
echo '{}' > /run/daemon.json
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' > /run/containerd.toml
# dockerd would give a containerd of its own only 15 s to start.
start 'successfully booted' containerd --config /run/containerd.toml --root /run/containerd-data
start 'API listen' dockerd --containerd /run/containerd/containerd.sock --config-file /run/daemon.json \
  --data-root /run/docker-data --group $user --bridge none --iptables=false --ip6tables=false
docker import - "$(sed -n 's/^ARG BASE=//p' "$sources/Dockerfile")" < "$folder/base.tar"

mkdir -p $home/anoa "$home/a, \"b\""
cp -r "$sources"/{builder.py,Dockerfile,drivers,examples,host,kernel,rtl,services} $home/anoa
cd "$home/a, \"b\""
cp "$sources/examples/HelloWorldMicroservice/HelloWorld.pas" .
echo 'begin Missing end.' > Broken.pas
chown -R $user:$user $home
# Whatever compiles from here on is in the container.
for tool in fpc ppcx64 as ld; do mount --bind /dev/null "$(realpath "/usr/bin/$tool")"; done

build() {
  local status=0
  setpriv --reuid $user --regid $user --clear-groups python3 $home/anoa/builder.py --docker "$1.pas" -o "$1.elf" \
    > "$folder/results/$1.log" 2>&1 || status=$?
  echo $status > "$folder/results/$1.status"
  echo "$1 ended with $status after $SECONDS s"
}

build HelloWorld
build Broken
cp HelloWorld.elf "$folder/results/" || true
find $home ! -user $user > "$folder/results/foreign-files"
# A container ends by itself once the builder has, and the engine then removes it.
for _ in {1..120}; do
  docker ps --all --quiet > "$folder/results/containers"
  [ -s "$folder/results/containers" ] || break
  sleep 1
done
