// The HTTP port through which tests steer an AMQP stand-in, which ends when its stdin does.

const { once } = require("node:events");
const http = require("node:http");
const { json } = require("node:stream/consumers");

function steer(amqp, commands) {
  const control = http.createServer(async (request, response) => {
    response.end(JSON.stringify(commands[request.url](await json(request)) ?? null));
  });
  control.listen(0, "127.0.0.1");

  Promise.all([once(amqp, "listening"), once(control, "listening")]).then(() =>
    console.log(`amqp ${amqp.address().port} control ${control.address().port} ready`),
  );
  process.stdin.on("end", () => process.exit()).resume();
}

module.exports = { steer };
