// Sends one agent run as OTLP/JSON to the endpoint that the standard variables name.
import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const secret = process.argv[2];
const provider = new BasicTracerProvider({
  resource: resourceFromAttributes({ "service.name": "support" }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const tracer = provider.getTracer("app");
const common = { "gen_ai.agent.name": "router", "gen_ai.conversation.id": "conv-1" };

const agent = tracer.startSpan("invoke_agent router", {
  attributes: { ...common, "gen_ai.operation.name": "invoke_agent" },
});
const attributes = {
  ...common,
  "gen_ai.operation.name": "chat",
  "gen_ai.usage.input_tokens": 12,
  "gen_ai.request.temperature": 0.5,
  // A length limit can cut an emoji in half.
  "gen_ai.input.messages": `${secret} 😀`.slice(0, -1),
};
const chat = tracer.startSpan("chat small", { attributes }, trace.setSpan(context.active(), agent));
chat.recordException(new Error(secret));
for (const span of [chat, agent]) {
  span.setStatus({ code: SpanStatusCode.ERROR, message: secret });
  span.end();
}
await provider.forceFlush();
await provider.shutdown();
console.log(agent.spanContext().traceId);
