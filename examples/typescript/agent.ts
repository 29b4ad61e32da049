// An agent with a shell tool, traced for netlift with the OpenTelemetry SDK alone. twin.py does the same.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";

import { SpanStatusCode, type Attributes, type Span } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

import { assign, type Session } from "./assign.js";

const provider = new NodeTracerProvider({
  resource: defaultResource().merge(
    resourceFromAttributes({ "service.name": "typescript-agent", "service.version": "1.0.0" }),
  ),
  // It sends to OTEL_EXPORTER_OTLP_ENDPOINT.
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
const tracer = provider.getTracer("agent");

function traced<T>(name: string, attributes: Attributes, work: (span: Span) => Promise<T>): Promise<T> {
  return tracer.startActiveSpan(name, { attributes }, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.recordException(error as Error);
      span.setStatus({ code: SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}

function turn(session: Session, arms: Attributes, message: string, work: () => Promise<string>) {
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    "session.id": session.id,
    "user.id": session.user,
    "gen_ai.input.messages": JSON.stringify([{ role: "user", content: message }]),
    ...arms,
  };
  return traced("invoke_agent reply", attributes, async (span) => {
    const answer = await work();
    span.setAttribute("gen_ai.output.messages", JSON.stringify([{ role: "assistant", content: answer }]));
    return answer;
  });
}

function bash(command: string) {
  const attributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "bash",
    "gen_ai.tool.call.arguments": JSON.stringify({ command }),
  };
  return traced("execute_tool bash", attributes, async (span) => {
    const { status, stdout, stderr } = spawnSync("sh", ["-c", command], { encoding: "utf8" });
    if (status !== null) span.setAttribute("process.exit.code", status);
    span.setAttribute("gen_ai.tool.call.result", stdout + stderr);
  });
}

// A script stands in for the users and the models.
type Script = Record<string, { message: string; commands: string[]; answer: string }[][]>;
const script: Script = JSON.parse(readFileSync("script.json", "utf8"));

async function converse(number: number) {
  const session = { id: `chat-${number}`, user: `user-${number}` };
  const { arm, attributes } = assign(session, "model", { large: 1, small: 2 }, { experiment: "december" });
  for (const { message, commands, answer } of script[arm][number % script[arm].length]) {
    await turn(session, attributes, message, async () => {
      for (const command of commands) await bash(command);
      return answer;
    });
    // The SDK dates spans to the millisecond, and netlift orders turns by their start.
    await pause(5);
  }
}

for (let number = 0; number < 24; number++) await converse(number);
await provider.shutdown();
