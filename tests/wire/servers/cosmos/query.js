// Queries. The library's SQL engine runs them; this picks the documents and plays the gateway.
const engine = require("@zeit/cosmosdb-query");

const { checkIndexed, keysOf } = require("./indexing");
const { MAX_PAGE_BYTES, pageSize, sizeOf } = require("./limits");
const { Refusal } = require("./refusal");

const MERGEABLE =
  /^SELECT (?<top>TOP \S+ )?\* FROM c(?<where> WHERE .+)? ORDER BY (?<order>.+?)(?<direction> ASC| DESC)?$/is;
const compiled = new Map();

/** The engine's FROM copies its rows once per row, which takes seconds for 50,000 documents. */
function withLinearFrom(statement) {
  const copyAndAppend = /\[\.\.\.\$, (\{[^{}]*\})\]/;
  statement._code = statement.code.replace(copyAndAppend, (_, row) => `($.push(${row}), $)`);
  return statement;
}

function compile(text) {
  try {
    if (!compiled.has(text)) compiled.set(text, withLinearFrom(engine.default(text)));
  } catch (error) {
    throw new Refusal(400, `Syntax error: ${error.message}`);
  }
  return compiled.get(text);
}

function valueOf(node, parameters = []) {
  if (node.type !== "parameter_name") return node.value;
  return parameters.find(({ name }) => name === node.name)?.value;
}

/** The values to which a condition limits a field. As an index would, they narrow the search. */
function valuesNamed(field, condition, parameters) {
  const { type, operator, left, right, value, list } = condition ?? {};
  const inner = (side) => valuesNamed(field, side, parameters);
  const isField = (node) => `/${keysOf(node)?.join("/")}` === field;
  if (operator === "AND") return inner(left) ?? inner(right);
  if (operator === "OR") {
    const sides = [inner(left), inner(right)];
    return sides.includes(undefined) ? undefined : sides.flat();
  }
  const values = (nodes) => nodes.map((node) => valueOf(node, parameters));
  if (type === "scalar_in_expression" && isField(value)) return values(list);
  const isEquality = operator === "=" && right.type === "parameter_name";
  return isEquality && isField(left) ? values([right]) : undefined;
}

function query({ container, range, partition, headers, body }) {
  const statement = compile(body.query);
  const clauses = statement.ast.body;
  checkIndexed(container.definition.indexingPolicy, clauses);
  if (!range) checkServableAcrossRanges(clauses, headers);

  const named = (field) => {
    const values = valuesNamed(field, clauses.where?.condition, body.parameters);
    return values && new Set(values);
  };
  const partitions =
    partition === undefined ? named(container.definition.partitionKey.paths[0]) : [partition];
  const ranges = range ? [range] : container.ranges;
  const documents = ranges.flatMap((each) => container.documents(each, partitions, named("/id")));
  const { result, continuation } = page(statement, documents, body.parameters, headers);
  const token = continuation && Buffer.from(JSON.stringify(continuation)).toString("base64");
  return {
    status: 200,
    headers: token ? { "x-ms-continuation": token } : {},
    body: { _rid: container.definition._rid, Documents: result, _count: result.length },
    charge: 2.5 + Math.ceil(sizeOf(result) / 1024) / 4,
  };
}

function checkServableAcrossRanges({ top, orderBy }, headers) {
  if (headers["x-ms-documentdb-query-enablecrosspartition"]?.toLowerCase() !== "true") {
    throw new Refusal(400, "Cross partition query is required but disabled.");
  }
  if (top || orderBy) {
    throw new Refusal(400, "The gateway cannot directly serve this cross partition query.", 1004);
  }
}

function page(statement, documents, parameters, headers) {
  const token = headers["x-ms-continuation"];
  const continuation = token && JSON.parse(Buffer.from(token, "base64"));
  for (let maxItemCount = pageSize(headers); ; ) {
    const found = statement.exec(documents, { parameters, maxItemCount, continuation });
    if (maxItemCount === 1 || sizeOf(found.result) <= MAX_PAGE_BYTES) return found;
    maxItemCount = Math.ceil(found.result.length / 2);
  }
}

/** Tells the SDK what to ask of each range, and how to merge the answers. */
function plan({ body }) {
  const { top, orderBy } = compile(body.query).ast.body;
  const queryInfo = {
    distinctType: "None",
    top: top ? valueOf(top.value, body.parameters) : null,
    ...(orderBy && orderPlan(body.query)),
  };
  const queryRanges = [{ min: "", max: "FF", isMinInclusive: true, isMaxInclusive: false }];
  return { status: 200, body: { partitionedQueryExecutionInfoVersion: 2, queryInfo, queryRanges } };
}

function orderPlan(text) {
  const parts = MERGEABLE.exec(text.trim())?.groups;
  if (!parts) throw new Refusal(400, "The stand-in plans only SELECT * FROM c ... ORDER BY");
  const { top = "", where = "", order, direction = "" } = parts;
  const columns = `c._rid, [{"item": ${order}}] AS orderByItems, c AS payload`;
  return {
    orderBy: [/DESC/i.test(direction) ? "Descending" : "Ascending"],
    rewrittenQuery: `SELECT ${top}${columns} FROM c${where} ORDER BY ${order}${direction}`,
  };
}

module.exports = { query, plan };
