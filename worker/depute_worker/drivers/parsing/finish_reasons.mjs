// Loaded into Gemini CLI or Qwen Code before it starts. It prints why each response of the main agent ended.
// It listens at OpenTelemetry's two global providers, and passes everything on unchanged.

import { ChildProcess } from "node:child_process";

// Gemini replaces this method later, and exits without waiting for a full pipe.
const print = process.stdout.write.bind(process.stdout);
process.stdout._handle?.setBlocking?.(true);

const withoutListener = (text) => text.replace(`--import=${import.meta.url}`, "").replace(/^(NODE_OPTIONS=)? +/, "$1");

// A launcher, or a CLI that starts itself again, hands on its stdout. Its hooks, servers and tools get their own.
const spawn = ChildProcess.prototype.spawn;
ChildProcess.prototype.spawn = function (options) {
  const stdout = Array.isArray(options.stdio) ? options.stdio[1] : options.stdio;
  if (["inherit", 1, process.stdout].includes(stdout)) return spawn.call(this, options);
  return spawn.call(this, { ...options, envPairs: options.envPairs?.map(withoutListener) });
};

function notice(attributes) {
  const isMain = (attributes?.role ?? attributes?.["llm_request.source"]) === "main";
  const reason = (attributes?.finish_reasons ?? attributes?.["gen_ai.response.finish_reasons"])?.[0];
  if (!isMain || !reason) return;
  print(JSON.stringify({ jsonrpc: "2.0", method: "_depute/finish_reason", params: { reason } }) + "\n");
  // For tools that are started in another way, such as in a terminal. By now there is no relaunch to come.
  process.env.NODE_OPTIONS = withoutListener(process.env.NODE_OPTIONS ?? "");
}

function after(object, method, listener) {
  const original = object[method];
  object[method] = function (...args) {
    const result = original.apply(this, args);
    listener(result, ...args);
    return result;
  };
}

function whenSet(object, key, listener) {
  const set = (value) => {
    Object.defineProperty(object, key, { value, configurable: true, writable: true });
    listener(value);
  };
  Object.defineProperty(object, key, { configurable: true, set });
}

const heard = new WeakSet();
const once = (listen) => (source) => heard.has(source) || (heard.add(source), listen(source));

whenSet(globalThis, Symbol.for("io.opentelemetry.js.api.logs"), (providerOfVersion) => {
  const listen = (logger) => after(logger, "emit", (_, record) => notice(record.attributes));
  after(providerOfVersion(1), "getLogger", once(listen));
});

whenSet(globalThis, Symbol.for("opentelemetry.js.api.1"), (api) => {
  const listen = (tracer) => after(tracer, "startSpan", (span) => after(span, "end", () => notice(span.attributes)));
  whenSet(api, "trace", (provider) => after(provider, "getTracer", once(listen)));
});
