metadataSpecVersion: "1.0"
data:
  name: graphferry GraphQL
  definitionId: 81d70517-882a-4121-95bd-d8515b64dfbf
  connectorType: source
  connectorSubtype: api
  dockerRepository: localhost/graphferry/source-graphql
  dockerImageTag: 0.1.0
  documentationUrl: docs/deploy/airbyte.md
  githubIssueLabel: source-graphql
  license: Apache-2.0
  releaseStage: alpha
  supportLevel: community
  tags:
    - language:python
    - cdk:python
