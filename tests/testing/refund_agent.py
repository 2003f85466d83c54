"""A user's test file: a real Pydantic AI agent, with a scripted model."""

from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

CARD = "4111 1111 1111 1111"
# With capture off, Pydantic AI still describes the agent and its tools.
HARMLESS = [
    "tool_definitions",
    "model_request_parameters",
    "model_name",
    "logfire.msg",
    "pydantic_ai.capabilities",
]


def script(messages, info):
    if len(messages) == 1:
        return ModelResponse(parts=[ToolCallPart("refund", {"card": CARD})])
    return ModelResponse(parts=[TextPart("Your bank declined the refund.")])


def run_agent(include_content):
    instrumentation = Instrumentation(InstrumentationSettings(include_content=include_content))
    agent = Agent(FunctionModel(script), name="support", capabilities=[instrumentation])

    @agent.tool_plain
    def refund(card: str) -> str:
        raise ModelRetry(f"{card} was declined")

    agent.run_sync(f"Refund my card {CARD}")


def test_the_agent_recovers_from_a_declined_refund(agent_telemetry):
    run_agent(include_content=False)
    agent_telemetry.assert_conforms()
    agent_telemetry.assert_tool_failed("refund")
    agent_telemetry.assert_outcome("recovered")
    agent_telemetry.assert_no_content(CARD, allow=HARMLESS)


def test_a_sidecar_would_take_the_card_out(agent_telemetry):
    run_agent(include_content=True)
    agent_telemetry.redacted().assert_no_content(CARD)


def test_that_must_fail_as_capture_is_on(agent_telemetry):
    run_agent(include_content=True)
    agent_telemetry.assert_no_content(CARD, allow=HARMLESS)
