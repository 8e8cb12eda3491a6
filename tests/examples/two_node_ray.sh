#!/usr/bin/env bash
# Train on a two-node Ray cluster. Run it under `unshare --net`, so that only loopback exists.
set -euo pipefail
bin=$(dirname "$1")
ip link set lo up
export RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=$(mktemp -d) OMP_NUM_THREADS=1
RAY_AUTH_TOKEN=$("$1" -c "import secrets; print(secrets.token_hex(32))")
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
trap '"$bin/ray" stop --force >/dev/null 2>&1; rm -rf "$RAY_TMPDIR"' EXIT
node=(--num-cpus 1 --node-ip-address 127.0.0.1 --disable-usage-stats --object-store-memory 200000000)
"$bin/ray" start --head --port 6379 --include-dashboard false "${node[@]}" >&2
"$bin/ray" start --address 127.0.0.1:6379 "${node[@]}" >&2
"$1" "$2" --address 127.0.0.1:6379 --iterations 12
