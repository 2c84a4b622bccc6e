// Offering tools to the browser's agent (https://webmachinelearning.github.io/webmcp/).

/** Older builds have it on `navigator`. */
const context = document.modelContext ?? navigator.modelContext;

export const hasWebMcp = typeof context?.registerTool === "function";

/** What `call(name, args)` resolves to is the tool's result. It must not reject, or the agent learns no reason. */
export async function offerTools(tools, call) {
  const offers = tools.map(({ name, description, parameters }) =>
    context.registerTool({ name, description, inputSchema: parameters, execute: (args) => call(name, args ?? {}) }),
  );
  await Promise.all(offers);
}
