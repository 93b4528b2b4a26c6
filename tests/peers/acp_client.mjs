// An editor made of the official SDK: `node acp_client.mjs PEERS SCRIPT_JSON PROGRAM ARGUMENT...`.
// It makes the script's requests in order, and prints each message from the agent as a line of JSON.
// A request with a third element runs in the background: the next is made once its session has said that text.
// A message in either direction that the schema rejects ends it with status 1.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [peers, scriptText, program, ...programArguments] = process.argv.slice(2);
const require = createRequire(join(peers, "package.json"));
const sdk = await import(pathToFileURL(require.resolve("@agentclientprotocol/sdk")));
const schema = require("@agentclientprotocol/sdk/schema/v1/schema.json");
const Ajv = require("ajv/dist/2020");
const { requests, choices = [], cancelAfter } = JSON.parse(scriptText);

const ajv = new Ajv({ strict: false, validateFormats: false });
ajv.addSchema({ $id: "acp", $defs: schema.$defs });
const methodsAwaited = { agent: new Map(), client: new Map() };

function definition(method, isResponse) {
  const fits = ([name, entry]) => entry["x-method"] === method && name.endsWith("Response") === isResponse;
  return Object.entries(schema.$defs).find(fits)?.[0];
}

// The schema's root takes almost anything, so each message is held against the definition of its own method.
function validate(message, sender, receiver) {
  let [name, payload] = ["Error", message.error];
  if (message.method) {
    methodsAwaited[receiver].set(message.id, message.method);
    [name, payload] = [definition(message.method, false), message.params];
  } else if (!message.error) {
    [name, payload] = [definition(methodsAwaited[sender].get(message.id), true), message.result];
  }
  if (message.jsonrpc !== "2.0" || !name || !ajv.validate(`acp#/$defs/${name}`, payload)) {
    console.error(`Not a valid ${name}: ${JSON.stringify(message)}\n${ajv.errorsText()}`);
    process.exit(1);
  }
}

const agent = spawn(program, programArguments, { stdio: ["pipe", "pipe", "inherit"] });
const closed = once(agent, "close");
const [fromEditor, toEditor] = [new PassThrough(), new PassThrough()];
agent.stdin.on("error", () => {});
toEditor.on("error", () => {});
createInterface(fromEditor).on("line", (line) => {
  validate(JSON.parse(line), "client", "agent");
  agent.stdin.write(`${line}\n`);
});
// Read apart from the SDK, which stops at its last response and would miss what follows that.
createInterface(agent.stdout)
  .on("line", (line) => {
    const message = JSON.parse(line);
    validate(message, "agent", "client");
    console.log(JSON.stringify(message));
    toEditor.write(`${line}\n`);
  })
  .on("close", () => toEditor.end());

let cancel;
let onSaid;
const sessions = [];
await sdk
  .client({ name: "test-editor" })
  .onRequest("session/request_permission", async ({ params }) => {
    const optionId = choices.shift();
    if (optionId === "cancel") {
      await cancel(params.sessionId);
      return { outcome: { outcome: "cancelled" } };
    }
    return { outcome: { outcome: "selected", optionId } };
  })
  .onNotification("session/update", async ({ params: { sessionId, update } }) => {
    if (update.sessionUpdate !== "agent_message_chunk") {
      return;
    }
    onSaid?.(sessionId, update.content.text);
    if (update.content.text.includes(cancelAfter)) {
      await cancel(sessionId);
    }
  })
  .connectWith(sdk.ndJsonStream(Writable.toWeb(fromEditor), Readable.toWeb(toEditor)), async (connection) => {
    cancel = (sessionId) => connection.notify("session/cancel", { sessionId });
    await connection.request("initialize", { protocolVersion: sdk.PROTOCOL_VERSION, clientCapabilities: {} });
    const running = [];
    for (const [method, params, awaitedText] of requests) {
      // A number names a session that this script has created.
      const sessionId = typeof params.sessionId === "number" ? sessions[params.sessionId] : params.sessionId;
      if (method === "session/cancel") {
        await cancel(sessionId);
        continue;
      }
      const said = new Promise((resolve) => {
        onSaid = (speaker, text) => awaitedText && speaker === sessionId && text.includes(awaitedText) && resolve();
      });
      const answered = connection.request(method, { ...params, sessionId }).catch(() => ({}));
      running.push(answered);
      const result = await Promise.race([answered, said]);
      if (method === "session/new") {
        sessions.push(result.sessionId);
      }
    }
    await Promise.all(running);
  });

agent.stdin.end();
[process.exitCode] = await closed;
