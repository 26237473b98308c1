metadataSpecVersion: "1.0"
data:
  name: graphferry Graph
  definitionId: ae4b4897-962a-407b-94c6-211cf433043b
  connectorType: destination
  connectorSubtype: api
  dockerRepository: localhost/graphferry/destination-graph
  dockerImageTag: 0.1.0
  documentationUrl: docs/deploy/airbyte.md
  githubIssueLabel: destination-graph
  license: Apache-2.0
  releaseStage: alpha
  supportLevel: community
  supportsRefreshes: true
  tags:
    - language:python
    - cdk:python
