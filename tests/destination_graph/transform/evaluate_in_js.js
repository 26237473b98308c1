// Reads {data, expressions}, and writes what jsonata-js makes of each: {value}, or {error}.
const jsonata = require("jsonata");
const { data, expressions } = JSON.parse(require("fs").readFileSync(0, "utf8"));

function onlyJson(name, value) {
  const isFunction = typeof value === "function" || value?._jsonata_lambda || value?._jsonata_function;
  const isHalved = [name, value].some((text) => typeof text === "string" && /\p{Surrogate}/u.test(text));
  if (isFunction || isHalved || (typeof value === "number" && !isFinite(value))) {
    throw { code: "not JSON" };
  }
  return value;
}

async function outcome(expression) {
  try {
    const value = await jsonata(expression).evaluate(structuredClone(data));
    return JSON.stringify({ value }, onlyJson);
  } catch (error) {
    return JSON.stringify({ error: error.code ?? error.name });
  }
}

(async () => {
  for (const expression of expressions) console.log(await outcome(expression));
})();
