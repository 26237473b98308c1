#!/bin/sh
# Copies a graph. Run it again to copy what has changed.
# Set FAROS_API_URL, FAROS_API_KEY, SRC_GRAPH and DST_GRAPH.
set -eu
: "${FAROS_API_URL:?}" "${FAROS_API_KEY:?}" "${SRC_GRAPH:?}" "${DST_GRAPH:?}"

graphferry \
  --src 'farosai/airbyte-faros-graphql-source' \
  --src.api_url "$FAROS_API_URL" \
  --src.graph "$SRC_GRAPH" \
  --src.graphql_api 'v2' \
  --src.result_model 'Flat' \
  --check-connection \
  --dst 'farosai/airbyte-faros-destination' \
  --dst.edition_configs '{"edition":"cloud", "graphql_api":"v2"}' \
  --dst.edition_configs.api_url "$FAROS_API_URL" \
  --dst.edition_configs.graph "$DST_GRAPH"
