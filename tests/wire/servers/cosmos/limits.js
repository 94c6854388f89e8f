const MAX_OPERATIONS = 100;
const MAX_REQUEST_BYTES = 2 * 1024 * 1024;
const MAX_PAGE_BYTES = 4 * 1024 * 1024;
const MAX_ID_BYTES = 1023;
const MAX_TTL = 2 ** 31 - 1;

// Stored documents never change, and the feed's readers come to each several times.
const sizes = new WeakMap();

function sizeOf(value) {
  if (!sizes.has(value)) sizes.set(value, Buffer.byteLength(JSON.stringify(value)));
  return sizes.get(value);
}

/** How many items the client wants in a page. With -1 it leaves that to the server. */
function pageSize(headers) {
  const wanted = Number(headers["x-ms-max-item-count"] ?? 100);
  return wanted > 0 ? wanted : 1000;
}

module.exports = {
  MAX_OPERATIONS,
  MAX_REQUEST_BYTES,
  MAX_PAGE_BYTES,
  MAX_ID_BYTES,
  MAX_TTL,
  sizeOf,
  pageSize,
};
