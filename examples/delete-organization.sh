#!/bin/sh
# Deletes from DST_GRAPH each organization that SRC_GRAPH names "Delete me, INC".
# Set FAROS_API_URL, FAROS_API_KEY, SRC_GRAPH and DST_GRAPH.
set -eu
: "${FAROS_API_URL:?}" "${FAROS_API_KEY:?}" "${SRC_GRAPH:?}" "${DST_GRAPH:?}"

# An id holds in one graph only. With uid and source selected, the row is found by its key.
QUERY='query MyQuery {
  vcs_Organization { id uid source name }
}'

JSONATA_EXPR="data.vcs_Organization[name = 'Delete me, INC'].{
  'vcs_Organization__Deletion': {'where': {'id': id}}
}"

graphferry \
  --src 'farosai/airbyte-faros-graphql-source' \
  --src.api_url "$FAROS_API_URL" \
  --src.graph "$SRC_GRAPH" \
  --src.graphql_api 'v2' \
  --src.result_model 'Nested' \
  --src.query "$QUERY" \
  --check-connection \
  --dst 'farosai/airbyte-faros-destination' \
  --dst.edition_configs '{"edition":"cloud", "graphql_api":"v2"}' \
  --dst.edition_configs.api_url "$FAROS_API_URL" \
  --dst.edition_configs.graph "$DST_GRAPH" \
  --dst.jsonata_mode 'OVERRIDE' \
  --dst.jsonata_expression "$JSONATA_EXPR" \
  --dst.jsonata_destination_models '["vcs_Organization"]'
