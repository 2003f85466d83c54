"""Where each dialect puts each part of a conversation. In every list the best key comes first.

A key also stands for its flattened form, such as `llm.input_messages.0.message.role`, and for its reference.
"""

# These hold the request of whatever the span is: a model call, an agent or a tool.
_ANY_INPUT = (
    "gen_ai.prompt",
    "langfuse.observation.input",
    "mlflow.spanInputs",
    "input.value",
    "traceloop.entity.input",
    "lmnr.span.input",
    "genkit:input",
)
_ANY_OUTPUT = (
    "gen_ai.completion",
    "langfuse.observation.output",
    "mlflow.spanOutputs",
    "output.value",
    "traceloop.entity.output",
    "lmnr.span.output",
    "genkit:output",
)
# These belong to a model call, although they may stand on a span around it.
AROUND_MODEL = ("gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response")

INPUT_EVENTS = "events.input"
OUTPUT_EVENTS = "events.output"
EVENTS = {
    "gen_ai.system.message": (INPUT_EVENTS, "system"),
    "gen_ai.user.message": (INPUT_EVENTS, "user"),
    "gen_ai.assistant.message": (INPUT_EVENTS, "assistant"),
    "gen_ai.tool.message": (INPUT_EVENTS, "tool"),
    "gen_ai.choice": (OUTPUT_EVENTS, "assistant"),
}
"""Events that hold one message each. They are gathered under two keys of their own."""
EVENT_LIST = "events"
"""An attribute that holds such events as JSON."""

INPUTS = (
    "gen_ai.input.messages",
    "llm.input_messages",
    "ai.prompt.messages",
    "gcp.vertex.agent.llm_request",
    INPUT_EVENTS,
    *_ANY_INPUT,
    "request_data",
    "ai.prompt",
    "llm.prompts",
)
OUTPUTS = (
    "gen_ai.output.messages",
    "llm.output_messages",
    "gcp.vertex.agent.llm_response",
    OUTPUT_EVENTS,
    *_ANY_OUTPUT,
    "response_data",
    "llm.choices",
)
OUTPUT_TEXTS = ("ai.response.text", "ai.response.object", "ai.result.text", "final_result")
OUTPUT_CALLS = ("ai.response.toolCalls", "ai.result.toolCalls")
INSTRUCTIONS = ("gen_ai.system_instructions", "system_prompt")
FINISH_REASONS = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "gen_ai.response.stop_reason",
    "llm.finish_reason",
    "llm.response.finish_reason",
    "llm.response.stop_reason",
    "ai.response.finishReason",
)
CHOICE_COUNT = "gen_ai.request.choice.count"

TOOLS = (
    "gen_ai.tool.definitions",
    "llm.tools",
    "llm.request.functions",
    "ai.prompt.tools",
    "mlflow.chat.tools",
    "tools",
)
REQUESTS_WITH_TOOLS = (
    "gcp.vertex.agent.llm_request",
    *_ANY_INPUT,
    "request_data",
    "llm.invocation_parameters",
    "model_request_parameters",
)
AGENT_TOOLS = ("gen_ai.tool.definitions", "gen_ai.agent.tools")
OWN_SCHEMA = ("gen_ai.tool.json_schema", "spring.ai.tool.definition.schema")
"""On a tool span."""

ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
    "spring.ai.tool.call.arguments",
    "tool_arguments",
    *_ANY_INPUT,
    "gen_ai.tool.args",
    "function.kwargs",
    "mcp.request.argument",
    INPUT_EVENTS,
)
RESULTS = (
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "gcp.vertex.agent.tool_response",
    "spring.ai.tool.call.result",
    "tool_response",
    *_ANY_OUTPUT,
    "gen_ai.output.messages",
    OUTPUT_EVENTS,
)
DOCUMENTS = (
    "gen_ai.retrieval.documents",
    "retrieval.documents",
    "db.vector.query.response.documents",
    *_ANY_OUTPUT,
)

FLATTENED = (
    "llm.input_messages.",
    "llm.output_messages.",
    "llm.tools.",
    "llm.prompts.",
    "llm.choices.",
    "llm.request.functions.",
    "gen_ai.prompt.",
    "gen_ai.completion.",
    "retrieval.documents.",
)
"""Each is followed by a position."""
FLATTENED_MAPS = ("mcp.request.argument.",)

BUNDLES = ("spanwarden.content_ref", *(f"{stem[:-1]}_ref" for stem in FLATTENED + FLATTENED_MAPS))
"""References behind which the vault keeps several attributes, by key."""
BODY = "log.body"
