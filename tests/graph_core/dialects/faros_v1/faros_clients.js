// Runs Faros's own V1 clients. Takes a JSON job on standard input, and prints the result.
const {FarosClient, QueryAdapter} = require('faros-js-client');
const {withEntryUploader} = require('faros-feeds-sdk');
const {buildSchema} = require('graphql');
const logger = require('pino')({level: 'silent'});

const job = JSON.parse(require('fs').readFileSync(0, 'utf8'));
const client = (useGraphQLV2) => new FarosClient({url: job.url, apiKey: job.key, useGraphQLV2}, logger);

async function all(rows) {
  const found = [];
  for await (const row of rows) found.push(row);
  return found;
}

const actions = {
  async write() {
    const config = {url: job.url, authHeader: job.key, graphName: job.graph, name: job.origin};
    await withEntryUploader({...config, expiration: '5 seconds', logger}, async (writer) => {
      job.entries.forEach((entry) => writer.write(entry));
      writer.end();
    });
  },
  read: () => all(client(false).nodeIterable(job.graph, job.query, 2)),
  adapt: () => all(new QueryAdapter(client(true), buildSchema(job.sdl)).nodes(job.graph, job.query)),
};
actions[job.action]().then((result) => console.log(JSON.stringify(result ?? null)));
