#!/bin/sh
# Copies the organizations, and names the one with the uid faros-ai "Faros AI".
# Set FAROS_API_URL, FAROS_API_KEY, SRC_GRAPH and DST_GRAPH.
set -eu
: "${FAROS_API_URL:?}" "${FAROS_API_KEY:?}" "${SRC_GRAPH:?}" "${DST_GRAPH:?}"

QUERY='query MyQuery {
  vcs_Organization { uid source name htmlUrl type createdAt origin }
}'

JSONATA_EXPR="data.vcs_Organization.{
  'vcs_Organization': {
    'uid': uid,
    'source': source,
    'name': uid = 'faros-ai' ? 'Faros AI' : name,
    'htmlUrl': htmlUrl,
    'type': type,
    'createdAt': createdAt
  }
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
