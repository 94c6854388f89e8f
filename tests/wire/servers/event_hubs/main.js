// A stand-in for the sending side of one event hub, on loopback, with an HTTP port that steers it.

const rhea = require("rhea");
const frames = require("rhea/lib/frames");
const { steer } = require("../service_bus/control");
const { sectionsOf } = require("../service_bus/endpoint");
const { Faults, amqpError } = require("../service_bus/faults");

const { types } = rhea;
const HUB = "commands";
const MAX_BATCH_BYTES = 1024 * 1024;

// AMQP lets a frame leave out its last fields, as rhea does, but this SDK expects them all.
const FIELDS = { 0x10: 10, 0x11: 8, 0x12: 14, 0x13: 11, 0x14: 11, 0x15: 6, 0x16: 3, 0x17: 1, 0x18: 1 };
const writeFrame = frames.write_frame;
frames.write_frame = (frame) => {
  const count = FIELDS[frame.performative?.constructor.descriptor?.numeric];
  if (count) frame.performative.value.length = count;
  return writeFrame(frame);
};

const partitions = { 0: [], 1: [] };
const faults = new Faults();
const stats = { batches: 0, connections: 0 };

const OPERATIONS = {
  "com.microsoft:eventhub": () => ({ name: HUB, created_at: new Date(), partition_ids: Object.keys(partitions) }),
  "com.microsoft:partition": ({ partition }) => ({
    name: HUB,
    partition,
    begin_sequence_number: types.wrap_long(partitions[partition].length ? 0 : -1),
    last_enqueued_sequence_number: types.wrap_long(partitions[partition].length - 1),
    last_enqueued_offset: "0",
    last_enqueued_time_utc: new Date(),
    is_partition_empty: !partitions[partition].length,
  }),
};

function respond({ receiver, session, message, delivery }) {
  delivery.accept();
  const request = message.application_properties;
  session.find_sender((link) => link.source.address === receiver.target.address)?.send({
    correlation_id: types.wrap_uuid(message.message_id),
    application_properties: { "status-code": types.wrap_int(200), "status-description": "OK" },
    body: OPERATIONS[request.type]?.(request),
  });
}

function store({ connection, message, delivery }, events) {
  faults.serve("send", {
    connection,
    work() {
      if (message.length > MAX_BATCH_BYTES) return amqpError("amqp:link:message-size-exceeded");
      stats.batches++;
      for (const event of sectionsOf(rhea.message.decode(message).body).map(rhea.message.decode)) {
        events.push(Buffer.concat(sectionsOf(event.body)).toString("base64"));
      }
    },
    answer: (error) => (error ? delivery.reject(error) : delivery.accept()),
  });
}

function accept(link) {
  link.set_source({ address: link.source.address });
  link.set_target({ address: link.target.address });
  link.local.attach.max_message_size = MAX_BATCH_BYTES;
}

const container = rhea.create_container({ autoaccept: false });
container.sasl_server_mechanisms.enable_anonymous();
container.on("session_open", ({ session }) => (session.local.begin.handle_max = 255));
container.on("sender_open", ({ sender }) => accept(sender));
container.on("receiver_open", ({ receiver: link }) => {
  accept(link);
  const { address } = link.target;
  if (address.startsWith("$")) return link.on("message", respond);
  const events = partitions[address.split(`/${HUB}/Partitions/`)[1]];
  link.on("message", (context) => store(context, events));
});
for (const event of ["error", "protocol_error"]) container.on(event, console.error);
container.on("disconnected", () => {});
const amqp = container.listen({ host: "127.0.0.1", port: 0, noDelay: true, max_frame_size: 65536, channel_max: 255 });
amqp.on("connection", () => stats.connections++);

steer(amqp, {
  "/inject": (rules) => faults.replace(rules),
  "/stats": () => stats,
  "/partitions": () => partitions,
});
