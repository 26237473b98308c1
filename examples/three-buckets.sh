#!/bin/sh
# Copies a graph in three buckets at once, and fails if any of them does.
# Set FAROS_API_URL, FAROS_API_KEY, SRC_GRAPH and DST_GRAPH.
set -eu
: "${FAROS_API_URL:?}" "${FAROS_API_KEY:?}" "${SRC_GRAPH:?}" "${DST_GRAPH:?}"

pids=
for bucket in 1 2 3; do
  graphferry \
    --src 'farosai/airbyte-faros-graphql-source' \
    --src.api_url "$FAROS_API_URL" \
    --src.graph "$SRC_GRAPH" \
    --src.graphql_api 'v2' \
    --src.result_model 'Flat' \
    --src.bucket_id "$bucket" \
    --src.bucket_total 3 \
    --check-connection \
    --dst 'farosai/airbyte-faros-destination' \
    --dst.edition_configs '{"edition":"cloud", "graphql_api":"v2"}' \
    --dst.edition_configs.api_url "$FAROS_API_URL" \
    --dst.edition_configs.graph "$DST_GRAPH" \
    --state "bucket-$bucket-of-3.state.json" &
  pids="$pids $!"
done

status=0
for pid in $pids; do
  wait "$pid" || status=$?
done
exit "$status"
