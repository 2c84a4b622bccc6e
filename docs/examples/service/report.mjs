// Registers an agent and reports one turn. Run it with BEACON_GATE_URL and BEACON_GATE_API_KEY set.
const { BEACON_GATE_URL: url, BEACON_GATE_API_KEY: key } = process.env;

async function post(path, body) {
  const response = await fetch(new URL(path, url), {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

const agent = await post("/api/v1/agents", { name: "Lamp shop", externalId: "lamp-staging" });
const turn = {
  agentId: agent.id,
  traceId: crypto.randomUUID(),
  eventId: "turn-1",
  kind: "turn",
  input: { message: "Do you sell bulbs?" },
  output: { message: "We do." },
  latencyMs: 310,
  occurredAt: Date.now(),
};
console.log(JSON.stringify(await post("/api/v1/traces/batch", { events: [turn] })));
