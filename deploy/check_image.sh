# Runs inside the server's image, for scripts/image: starts the server, calls it and stops it.
# shellcheck shell=bash
set -euo pipefail

fail() {
  echo "The image is broken: $*" >&2
  exit 1
}

((UID != 0)) || fail "it runs as root"

# With a folder that is not there, it listens in neither case.
said=$(opserve-server --graphs /nonexistent 2>&1) || true
[[ $said == *--allow-unauthenticated* ]] || fail "it would start without authentication"

# On loopback and a free port, since buildah may share the machine's network.
started=${EPOCHREALTIME/./}
exec {log}< <(exec opserve-server --listen 127.0.0.1:0 2>&1)
server=$!
trap 'kill "$server" 2>/dev/null || true' EXIT
line=
until [[ $line =~ listening\ address=([^ ]+) ]]; do
  read -r -t 30 -u "$log" line || fail "the server did not start: $line"
  echo "$line"
done
ready=${EPOCHREALTIME/./}
export OPSERVE_SERVER=${BASH_REMATCH[1]}

opserve health || fail "the health check failed"
answer=$(opserve run Add 'x1=[1,2,3]' 'x2=[10]') || fail "RunOp failed"
[[ $answer == *'[11, 12, 13]' ]] || fail "RunOp answered $answer"

kill "$server"
wait "$server" || fail "the server exited with status $?"

# du complains of the few folders that only root may read.
read -r bytes _ < <(du --summarize --bytes --one-file-system / 2>/dev/null)
echo "RunOp works. Ready in $(((ready - started) / 1000)) ms; $((bytes / 1000000)) MB unpacked."
