// Queries. The library's SQL engine runs them; this picks the documents and plays the gateway.
const engine = require("@zeit/cosmosdb-query");

const { checkIndexed, keysOf } = require("./indexing");
const { MAX_PAGE_BYTES, pageSize, sizeOf } = require("./limits");
const { Refusal } = require("./refusal");

const MERGEABLE =
  /^SELECT (?<top>TOP \S+ )?\* FROM c(?<where> WHERE .+)? ORDER BY (?<order>.+?)(?<direction> ASC| DESC)?$/is;
const EVERYTHING = "SELECT * FROM c";
// With no parentheses, no quoted spaces and no ORDER BY, every OR is at the top.
const PLAIN_FILTER = /^SELECT \* FROM c WHERE ((?:(?! ORDER )[\w.=@ ]|\["\w+"\])+)$/;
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
  const values = (nodes) => new Set(nodes.map((node) => valueOf(node, parameters)));
  if (type === "scalar_in_expression" && isField(value)) return values(list);
  const isEquality = operator === "=" && right.type === "parameter_name";
  return isEquality && isField(left) ? values([right]) : undefined;
}

/** The documents that a statement has to look at. */
function candidates({ container, range, partition, headers }, statement, parameters) {
  const clauses = statement.ast.body;
  checkIndexed(container.definition.indexingPolicy, clauses);
  if (!range) checkServableAcrossRanges(clauses, headers);

  const named = (field) => valuesNamed(field, clauses.where?.condition, parameters);
  const partitions =
    partition === undefined ? named(container.definition.partitionKey.paths[0]) : [partition];
  const ranges = range ? [range] : container.ranges;
  return ranges.flatMap((each) => container.documents(each, partitions, named("/id")));
}

/** The engine stalls for 25 ms over each new chain of ORs, so it gets one term at a time. */
function matchesOfAny(request, terms) {
  const matches = terms.flatMap((term) => {
    const parameters = [];
    const condition = term.replace(/@\w+/g, (name) => {
      const value = valueOf({ type: "parameter_name", name }, request.body.parameters);
      parameters.push({ name: `@v${parameters.length}`, value });
      return parameters.at(-1).name;
    });
    const statement = compile(`${EVERYTHING} WHERE ${condition}`);
    return statement.exec(candidates(request, statement, parameters), { parameters }).result;
  });
  return [...new Map(matches.map((each) => [each._rid, each])).values()];
}

function query(request) {
  const { container, headers, body } = request;
  const terms = PLAIN_FILTER.exec(body.query)?.[1].split(" OR ") ?? [];
  const statement = compile(terms.length > 1 ? EVERYTHING : body.query);
  const documents =
    terms.length > 1
      ? matchesOfAny(request, terms)
      : candidates(request, statement, body.parameters);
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
