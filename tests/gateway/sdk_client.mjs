// The TypeScript SDK's client. It accepts every form, takes the given steps, and prints what it was told.
// Like Claude Code, it offers a project as its root.
import { createRequire } from "node:module";

const [modules, steps, command, ...args] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const types = require("@modelcontextprotocol/sdk/types.js");

const told = { forms: [], progress: 0, results: [] };
const capabilities = { elicitation: {}, tasks: {}, ...(process.env.PROJECT && { roots: { listChanged: true } }) };
const client = new Client({ name: "test", version: "1" }, { capabilities });
if (capabilities.roots) {
  client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: process.env.PROJECT }] }));
}
client.setRequestHandler(types.ElicitRequestSchema, ({ params }) => {
  told.forms.push(params.message);
  return { action: "accept", content: params.requestedSchema.properties.name ? { name: "Ada" } : {} };
});
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
told.tools = (await client.listTools()).tools.map((tool) => tool.name);
for (const [name, values] of JSON.parse(steps)) {
  const options = { onprogress: () => told.progress++ };
  let last;
  for await (last of client.experimental.tasks.callToolStream({ name, arguments: values }, undefined, options));
  told.results.push(last.result ?? { error: last.error.message });
}
await client.close();
console.log(JSON.stringify(told));
