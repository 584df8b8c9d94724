// onnxruntime-web's WebAssembly build, as a server of docs/protocol.md.

import fs from "node:fs";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;
ort.env.logLevel = "fatal";

// By ONNX's type number: its name here, and the array that holds it.
const TYPES = new Map([
  [1, ["float32", Float32Array]],
  [2, ["uint8", Uint8Array]],
  [3, ["int8", Int8Array]],
  [4, ["uint16", Uint16Array]],
  [5, ["int16", Int16Array]],
  [6, ["int32", Int32Array]],
  [7, ["int64", BigInt64Array]],
  [8, ["string"]],
  [9, ["bool", Uint8Array]],
  [10, ["float16", globalThis.Float16Array ?? Uint16Array]],
  [11, ["float64", Float64Array]],
  [12, ["uint32", Uint32Array]],
  [13, ["uint64", BigUint64Array]],
  [21, ["uint4", Uint8Array]],
  [22, ["int4", Uint8Array]],
]);
const CODES = new Map([...TYPES].map(([code, [name]]) => [name, code]));

class Unsupported extends Error {}

function splitLine(bytes) {
  const end = bytes.indexOf("\n");
  return [bytes.toString("utf8", 0, end), bytes.subarray(end + 1)];
}

async function* requests() {
  let chunks = [];
  let [held, needed] = [0, 1];
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    if ((held += chunk.length) < needed) continue;
    let bytes = Buffer.concat(chunks);
    for (needed = 1; bytes.includes("\n"); needed = 1) {
      const [line, rest] = splitLine(bytes);
      const [kind, id, size] = line.split(" ");
      needed = line.length + 1 + Number(size);
      if (bytes.length < needed) break;
      yield [kind, id, rest.subarray(0, Number(size))];
      bytes = bytes.subarray(needed);
    }
    [chunks, held] = [[bytes], bytes.length];
  }
}

function* strings(data) {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  for (let at = 0; at < data.length; at += 4 + data.readUInt32LE(at)) {
    const raw = data.subarray(at + 4, at + 4 + data.readUInt32LE(at));
    if (raw.includes(0)) throw new Unsupported("its binding cuts strings at a NUL");
    try {
      yield decoder.decode(raw);
    } catch {
      throw new Unsupported("its binding carries only UTF-8 strings");
    }
  }
}

function* decode(body) {
  while (body.length) {
    const [line, rest] = splitLine(body);
    const [code, size, ...dims] = line.split(" ").slice(1).map(Number);
    const [name, Elements] = TYPES.get(code);
    const data = rest.subarray(0, size);
    const elements = Elements ? new Elements(new Uint8Array(data).buffer) : [...strings(data)];
    yield new ort.Tensor(name, elements, dims);
    body = rest.subarray(size);
  }
}

function withLength(text) {
  const bytes = Buffer.from(`....${text}`);
  bytes.writeUInt32LE(bytes.length - 4);
  return bytes;
}

function encode({ type, dims, data }) {
  const bytes =
    type === "string"
      ? Buffer.concat(data.map(withLength))
      : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return [Buffer.from(`${["tensor", CODES.get(type), bytes.length, ...dims].join(" ")}\n`), bytes];
}

let session, signature;

const handlers = {
  hello: () => JSON.stringify({ protocol: 1, version: ort.env.versions.web }),

  async load(body) {
    const previous = session;
    session = undefined;
    await previous?.release();
    const [line, model] = splitLine(body);
    signature = JSON.parse(line);
    for (const value of [...signature.inputs, ...signature.outputs]) {
      if (value.kind !== "tensor" || !TYPES.has(value.type)) {
        throw new Unsupported(`its binding carries no ${value.description}`);
      }
    }
    session = await ort.InferenceSession.create(model, { logSeverityLevel: 4 });
    return "";
  },

  async run(body) {
    if (!session) throw new Error("no model is loaded");
    const inputs = [...decode(body)].map((tensor, i) => [signature.inputs[i].name, tensor]);
    const outputs = await session.run(Object.fromEntries(inputs));
    return Buffer.concat(signature.outputs.flatMap(({ name }) => encode(outputs[name])));
  },
};

const replies = fs.openSync(process.env.ONNX_CONFORMANCE_REPLIES, "w");

function reply(kind, id, body) {
  fs.writeFileSync(replies, `${kind} ${id} ${Buffer.byteLength(body)}\n`);
  fs.writeFileSync(replies, body);
}

for await (const [kind, id, body] of requests()) {
  try {
    reply("ok", id, await handlers[kind](body));
  } catch (error) {
    // After a trap its memory cannot be trusted, so it ends as a native runtime would.
    if (error instanceof WebAssembly.RuntimeError) throw error;
    reply(error instanceof Unsupported ? "unsupported" : "error", id, String(error.message ?? error));
  }
}
