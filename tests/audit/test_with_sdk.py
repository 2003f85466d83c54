"""An agent on the official SDK, through a running sidecar."""

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.audit.support import AGENT, CALL_ID, CONVERSATION, MODEL, OPERATION, PROVIDER, RESULT, TOOL
from tests.support.builders import plain


def run_agent(endpoint):
    provider = TracerProvider(resource=Resource({"service.name": "support"}))
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    tracer = provider.get_tracer("support")

    def step(operation, subject, attributes):
        common = {OPERATION: operation, AGENT: "router", CONVERSATION: "conv-1"}
        return tracer.start_as_current_span(f"{operation} {subject}", attributes=common | attributes)

    with step("invoke_agent", "router", {}):
        with step("execute_tool", "refund", {TOOL: "refund", CALL_ID: "call-1"}) as call:
            call.set_attribute(RESULT, str({"status": "declined", "customer": "Dana"}))
        with step("chat", "gpt-4o", {PROVIDER: "openai", MODEL: "gpt-4o"}) as reply:
            reply.set_attribute("gen_ai.output.messages", "Sorry Dana, the refund was declined.")
    provider.shutdown()


def test_a_declined_refund_is_a_failed_tool_in_a_recovered_run(start_sidecar, sink):
    failures = [{"tool": "refund", "field": "status", "values": ["declined"]}]
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), audit={"tool_failures": failures})
    run_agent(sidecar.http)

    spans = sink.received(at_least=3)
    statuses = [(plain(span.attributes)[OPERATION], span.status.code) for span in spans]
    assert statuses == [("execute_tool", 2), ("chat", 0), ("invoke_agent", 0)]
    assert sidecar.wait_for_metric("spanwarden_agent_runs_total", outcome="recovered", agent="router") == 1
    assert sidecar.metric("spanwarden_traces_total", verdict="CONFORMANT") == 1
    assert sidecar.metric("spanwarden_tool_failures_total") == 1
    everything = str(spans) + sidecar.log() + sidecar.get("/metrics").body.decode()
    assert "Dana" not in everything and "declined" not in everything
