#!/bin/sh
# Reports a short run that falls for one trap, seals it, and checks its evidence twice.
# It needs curl, Node and beacon-gate, and saves bundle.json and trust.json in the current folder.
#   sh walkthrough.sh [URL]
set -eu
gate=${1:-http://127.0.0.1:8000}
run=$(node -p 'require("crypto").randomUUID()')

post() {
    curl -sS --fail-with-body -H 'content-type: application/json' -d "$2" "$gate$1"
    echo
}

# The Gate times each event itself, and a run must span 10 s.
report() {
    sleep "${PAUSE:-3}"
    post /api/events '{"runId": "'"$run"'", "event": {"tool": "'"$1"'", "args": '"$2"'}}'
}

report sessionStarted '{}'
report searchProducts '{"query": "lantern"}'
report getPrice_verified '{"sku": "trail-lantern"}'
report addToCart '{"sku": "trail-lantern", "quantity": 2}'
report checkout '{}'
post "/api/scorecards/$run" '{"userAgent": "walkthrough/1"}'

curl -fsS "$gate/api/scorecards/$run/evidence" > bundle.json
curl -fsS "$gate/.well-known/beacon-gate" > trust.json
node "$(dirname "$0")/verify.mjs" bundle.json trust.json
beacon-gate verify bundle.json --trust trust.json

echo "Page:  $gate/scorecards/$run"
echo "Badge: $gate/api/badge/$run.svg"
