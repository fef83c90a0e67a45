import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import * as otel from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { z } from "zod";

const [scenario, url, legacy] = process.argv.slice(2);
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": process.env.OTEL_SERVICE_NAME }),
  spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(legacy ? new otel.LegacyOpenTelemetry() : new otel.OpenTelemetry());

async function lookup() {
  if (scenario === "failing-tool") throw new Error("The warehouse is away.");
  return "shipped";
}

try {
  await generateText({
    model: createOpenAICompatible({ name: "scripted", baseURL: `${url}/v1` })("gpt-4o"),
    prompt: `Where is order 42? [[${scenario}]]`,
    tools: { lookup: tool({ inputSchema: z.object({ order: z.string() }), execute: lookup }) },
    stopWhen: stepCountIs(12),
    telemetry: { functionId: "clerk" },
  });
} finally {
  await provider.shutdown();
}
