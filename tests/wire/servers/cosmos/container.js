// The documents of one container, in two partition key ranges.
const { hashPrefix } = require("./hash");
const { Refusal } = require("./refusal");

const SESSION_TOKEN = /^(\d+):-?\d+#(\d+)(#\d+=-?\d+)*$/;

class Range {
  // Partition key to id to { document, lsn }.
  partitions = new Map();
  // One { partition, ids } for each committed batch. The nth has log sequence number (LSN) n.
  commits = [];

  constructor(id, minInclusive, maxExclusive) {
    this.id = id;
    this.definition = { id, minInclusive, maxExclusive, status: "online", parents: [] };
  }

  get lsn() {
    return this.commits.length;
  }

  get sessionToken() {
    return `${this.id}:-1#${this.lsn}`;
  }

  /** Refuses a read that asks to see more than this range has. */
  checkSession(tokens) {
    for (const token of tokens ? tokens.split(",") : []) {
      const [, id, lsn] = SESSION_TOKEN.exec(token) ?? [];
      if (!id) throw new Refusal(400, `The session token provided '${token}' is invalid.`);
      if (id === this.id && Number(lsn) > this.lsn) {
        throw new Refusal(404, "The read session is not available for the session token.", 1002);
      }
    }
  }

  entry(partition, id) {
    return this.partitions.get(partition)?.get(id);
  }

  /** Stores an entry, or removes it when given none. */
  put(partition, id, entry) {
    const entries = this.partitions.get(partition) ?? new Map();
    if (entry) entries.set(id, entry);
    else entries.delete(id);
    if (entries.size) this.partitions.set(partition, entries);
    else this.partitions.delete(partition);
  }
}

class Container {
  definition;
  ranges = [new Range("0", "", "20"), new Range("1", "20", "FF")];
  #created = 0;

  rangeOf(partition) {
    if (typeof partition !== "string") {
      throw new Refusal(400, "The stand-in needs a partition key that is a string");
    }
    const prefix = hashPrefix(partition);
    return this.ranges.find((range) => prefix < range.definition.maxExclusive);
  }

  partitionOf(document) {
    const [path] = this.definition.partitionKey.paths;
    return path.split("/").slice(1).reduce((value, key) => value?.[key], document);
  }

  /** A resource id. They sort in order of creation, which the SQL engine's paging relies on. */
  nextRid() {
    return String(++this.#created).padStart(12, "0");
  }

  /** The entry's document, unless it has expired. */
  live(entry) {
    if (!entry) return undefined;
    const { document } = entry;
    const { defaultTtl } = this.definition;
    const ttl = defaultTtl ? (document.ttl ?? defaultTtl) : -1;
    return ttl === -1 || Date.now() / 1000 < document._ts + ttl ? document : undefined;
  }

  /** The live documents of a range, or of some of its partitions, or those with some ids. */
  documents(range, partitions, ids) {
    const found = [];
    for (const key of partitions ?? range.partitions.keys()) {
      const entries = range.partitions.get(key) ?? new Map();
      for (const id of ids ?? entries.keys()) {
        const document = this.live(entries.get(id));
        if (document) found.push(document);
      }
    }
    return found;
  }
}

module.exports = { Container };
