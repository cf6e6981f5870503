#!/bin/sh
# Puts the programs that `make test-platform` uses into .venv/tools/bin. Only those are linked
# there, so that nothing that comes with them shadows a program of the system.
set -eu
cd "$(dirname "$0")/../.."
tools="$PWD/.venv/tools"

if [ ! -x "$tools/bin/nginx" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on PATH. Install it, or put helm, prometheus, promtool," \
      "valkey-server, nginx and docker-compose on PATH yourself." >&2
    exit 1
  fi
  rm -rf "$tools"
  micromamba create --quiet --yes --prefix "$tools/conda" --override-channels \
    --channel conda-forge kubernetes-helm=4 prometheus valkey-server docker-compose nginx
  mkdir "$tools/bin"
  for program in prometheus valkey-server docker-compose helm; do
    test -x "$tools/conda/bin/$program"
    ln -s "../conda/bin/$program" "$tools/bin/"
  done
  ln -s ../conda/sbin/nginx "$tools/bin/"
fi

# conda-forge has no promtool. Debian's package is only unpacked, as installing it starts a server.
if [ ! -x "$tools/bin/promtool" ] && ! command -v promtool >/dev/null; then
  package=prometheus
  if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then package=promtool; fi
  mkdir -p "$tools/debian"
  if ! (cd "$tools/debian" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package"); then
    echo "Could not get promtool. Run apt-get update, or put it on PATH yourself." >&2
    exit 1
  fi
  dpkg-deb --extract "$tools/debian/$package"_*.deb "$tools/debian"
  ln -s ../debian/usr/bin/promtool "$tools/bin/"
fi

echo "To use them: export PATH=\"$tools/bin:\$PATH\""
