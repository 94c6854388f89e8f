// A stand-in for a Service Bus namespace, on loopback, with an HTTP port through which tests steer it.
// Usage: node main.js '{"queues": [...], "detect_duplicates": [...]}'

const { steer } = require("./control");
const { listen, sectionsOf } = require("./endpoint");
const { Faults } = require("./faults");
const { declare } = require("./queues");

const namespace = declare(JSON.parse(process.argv[2]));
const faults = new Faults();
const stats = { peak_connections: 0, total_connections: 0, transfers: 0, messages: 0 };
const sockets = new Set();

const amqp = listen(namespace, faults, stats).on("connection", (socket) => {
  sockets.add(socket);
  socket.on("close", () => sockets.delete(socket));
  stats.total_connections++;
  stats.peak_connections = Math.max(stats.peak_connections, sockets.size);
});

steer(amqp, {
  "/inject": (rules) => faults.replace(rules),
  "/drop": () => sockets.forEach((socket) => socket.destroy()),
  "/stats": () => ({ ...stats, open_connections: sockets.size, faults_fired: faults.fired }),
  "/count": (path) => namespace.sources.get(path.toLowerCase()).size,
  "/bodies": (path) =>
    namespace.sources
      .get(path.toLowerCase())
      ?.peek(0, Infinity)
      .map(({ message }) => Buffer.concat(sectionsOf(message.body)).toString("base64")),
});
