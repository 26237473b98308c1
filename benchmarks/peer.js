// The peer: Faros's published destination, and a full read on Faros's published client.
// Usage: node peer.js source read --config FILE, or node peer.js destination write ...
const {readFileSync} = require('node:fs');
const {pipeline} = require('node:stream/promises');

async function* lines(config) {
  const {FarosClient, createIncrementalQueriesV2, paginatedQueryV2} = require('faros-js-client');
  const client = new FarosClient({url: config.api_url, apiKey: config.api_key});
  const document = await client.gqlSchema(config.graph);
  const queries = createIncrementalQueriesV2({
    graphSchema: await client.introspect(config.graph),
    primaryKeys: document.primaryKeys,
    references: document.references,
    avoidCollisions: false,
  });
  const allTime = new Map(Object.entries({from: '1970-01-01T00:00:00Z', to: '2200-01-01T00:00:00Z'}));
  for (const query of queries) {
    const rows = client.nodeIterable(config.graph, query.gql, 1000, paginatedQueryV2, allTime);
    for await (const row of rows) {
      delete row.refreshedAt;
      const record = {stream: process.env.PEER_STREAM, emitted_at: Date.now(), data: {[query.name]: row}};
      yield JSON.stringify({type: 'RECORD', record}) + '\n';
    }
    yield JSON.stringify({type: 'STATE', state: {data: {last: query.name}}}) + '\n';
  }
}

const [, , role, ...words] = process.argv;
if (role === 'source') {
  const config = JSON.parse(readFileSync(words[words.indexOf('--config') + 1], 'utf8'));
  pipeline(lines(config), process.stdout);
} else {
  require('airbyte-faros-destination').mainCommand().parseAsync(words, {from: 'user'});
}
