// Queues, subscriptions and their dead letters: what is stored, locked and due. No AMQP here.

const { randomBytes } = require("node:crypto");
const { EventEmitter } = require("node:events");
const { SortedSet } = require("./sorted_set");

const LONGEST_TIMER_MS = 2 ** 31 - 1;

// Emits "available" when there may be a message to lock.
class Queue extends EventEmitter {
  #entries = new Map();
  #stored = new SortedSet();
  #available = new SortedSet();
  #locks = new Map();
  #lastSequence = 0;

  constructor(lockMs, maxDeliveries = Infinity, deadLetters = null) {
    super();
    this.setMaxListeners(0);
    Object.assign(this, { lockMs, maxDeliveries, deadLetters });
  }

  put(message) {
    const entry = { message, sequence: ++this.#lastSequence, enqueuedAt: new Date(), failures: 0 };
    const wait = (message.message_annotations?.["x-opt-scheduled-enqueue-time"] ?? 0) - Date.now();
    this.#store(entry);
    if (wait <= 0) return this.#offer(entry);
    entry.scheduled = true;
    // As in Service Bus, a message gets a new sequence number when its time comes.
    const activate = () => {
      this.#remove(entry);
      this.put(message);
    };
    setTimeout(activate, Math.min(wait, LONGEST_TIMER_MS));
  }

  get size() {
    return this.#entries.size;
  }

  peek(start, count) {
    return this.#stored.from(start, count).map((sequence) => this.#entries.get(sequence));
  }

  // Locks the oldest available message, if there is one. `onEnd` hears how the lock ended.
  lockNext(onEnd) {
    const entry = this.#entries.get(this.#available.first);
    if (!entry) return null;
    this.#available.delete(entry.sequence);
    const lock = { entry, onEnd, token: randomBytes(16).toString("hex") };
    lock.timer = setTimeout(() => this.settle(lock.token, "expired"), this.lockMs);
    this.#locks.set(lock.token, lock);
    return { entry, token: lock.token, until: this.renew(lock.token) };
  }

  // The lock's new end, or null if it was lost.
  renew(token) {
    return this.#locks.get(token)?.timer.refresh() ? new Date(Date.now() + this.lockMs) : null;
  }

  // Ends a lock as completed, released, abandoned or expired. False if it was already lost.
  settle(token, how) {
    const lock = this.#locks.get(token);
    if (!lock) return false;
    this.#locks.delete(token);
    clearTimeout(lock.timer);
    const { entry } = lock;
    if (how === "completed") this.#remove(entry);
    else if (how === "released" || ++entry.failures < this.maxDeliveries) this.#offer(entry);
    else this.#bury(entry);
    lock.onEnd(how);
    return true;
  }

  #bury(entry) {
    this.#remove(entry);
    const application_properties = {
      ...entry.message.application_properties,
      DeadLetterReason: "MaxDeliveryCountExceeded",
      DeadLetterErrorDescription: `Delivered ${entry.failures} times without being completed.`,
    };
    const dead = { ...entry, message: { ...entry.message, application_properties } };
    this.deadLetters.#store(dead);
    this.deadLetters.#offer(dead);
  }

  #store(entry) {
    this.#entries.set(entry.sequence, entry);
    this.#stored.add(entry.sequence);
  }

  #offer(entry) {
    this.#available.add(entry.sequence);
    this.emit("available");
  }

  #remove(entry) {
    this.#entries.delete(entry.sequence);
    this.#stored.delete(entry.sequence);
  }
}

// What a sender attaches to: a queue, or a topic that feeds its subscriptions.
class Destination {
  feeds = [];
  #seenIds;

  constructor(detectsDuplicates) {
    this.#seenIds = detectsDuplicates ? new Set() : null;
  }

  put(message) {
    if (this.#seenIds?.has(message.message_id)) return;
    this.#seenIds?.add(message.message_id);
    const has = ([key, value]) => message.application_properties?.[key] === value;
    for (const { queue, rules } of this.feeds) {
      if (rules.some((rule) => Object.entries(rule).every(has))) queue.put(message);
    }
  }
}

// Both maps are keyed by path in lower case, since Service Bus ignores case in names.
function declare({ queues, detect_duplicates }) {
  const sources = new Map();
  const destinations = new Map();
  for (const { path, name, topic, lock_seconds, max_deliveries, rules } of queues) {
    const deadLetters = new Queue(lock_seconds * 1000);
    const queue = new Queue(lock_seconds * 1000, max_deliveries, deadLetters);
    sources.set(path.toLowerCase(), queue);
    sources.set(`${path.toLowerCase()}/$deadletterqueue`, deadLetters);
    const key = (topic ?? name).toLowerCase();
    if (!destinations.has(key)) {
      destinations.set(key, new Destination(detect_duplicates.includes(topic ?? name)));
    }
    destinations.get(key).feeds.push({ queue, rules });
  }
  return { sources, destinations };
}

module.exports = { declare };
