// Runs the WebAssembly build of Perfetto's trace processor, which expects to be a web worker.
// The argument is its folder. Requests come from standard input, and replies go to standard output.
const fs = require("fs");
const path = require("path");

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

Object.assign(globalThis, {
  self: globalThis,
  WorkerGlobalScope: class {},
  location: { href: "file:///" },
  XMLHttpRequest: class {
    open(_, url) {
      this.response = new Uint8Array(read(url)).buffer;
    }
    send() {}
  },
});
// Without these two names it does not take itself to be under Node, which it refuses.
new Function("process", "require", read("engine_bundle.js").toString())();

setImmediate(() => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  self.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});
