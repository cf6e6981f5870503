#!/bin/sh
# Installs nats-server and redis-server if they are missing, and says so first.
set -eu

missing=""
for server in nats-server redis-server; do
  PATH="$PATH:/usr/sbin" command -v "$server" >/dev/null || missing="$missing $server"
done
[ -n "$missing" ] || exit 0

if command -v apt-get >/dev/null; then
  sudo=""
  [ "$(id -u)" = 0 ] || sudo=sudo
  echo "Not on PATH:$missing. Installing with: $sudo apt-get install$missing"
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing
elif command -v brew >/dev/null; then
  formulae=$(echo "$missing" | sed 's/redis-server/redis/')
  echo "Not on PATH:$missing. Installing with: brew install$formulae"
  brew install $formulae
else
  echo "Not on PATH:$missing. There is no apt-get or brew here, so install them yourself." >&2
  exit 1
fi
