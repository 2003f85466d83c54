import pytest

from spanwarden.conventions.names import is_free_text, is_genai_name


@pytest.mark.parametrize(
    "name",
    [
        "",
        "chat gpt-4o-mini",
        "chat meta-llama/Llama-3.1:8b",
        "MCP send tools/call refund",
        "GET /users/{id}",
        "Chat Completion with {request_data[model]!r}",
        "autogen publish topic_1.(1902f9f3-0a3b)-A",
        "std::io::Error",
        "-32602",
        "step 2",
    ],
)
def test_names(name):
    assert not is_free_text(name)


@pytest.mark.parametrize(
    "name",
    [
        "where is my order",
        "ValueError: declined",
        "hello there!",
        "mail dana@example.com",
        "GET https://shop/orders",
        "pay 4111-1111-1111-1111",
        'reply {"text": "hello"}',
        "我的订单在哪里",
        "word\n",
        "a" * 300,
    ],
)
def test_free_text(name):
    assert is_free_text(name)


@pytest.mark.parametrize(
    "name",
    [
        "Microsoft.SemanticKernel.Diagnostics",
        "semantic_kernel.functions",
        "LiteLLM Router",
        "@mastra/otel-exporter",
        "com.anthropic.claude_code.events",
        "org.springframework.ai.chat",
        "OpenAI.ChatClient",
        "llama_index.core",
        "mcp.server.lowlevel",
        "gen_ai.choice",
        "ai",
    ],
)
def test_genai_libraries(name):
    assert is_genai_name(name)


@pytest.mark.parametrize(
    "name", ["", "System.Diagnostics", "memcpy", "coherence", "com.acme.mail", "ai.acme.shop"]
)
def test_other_libraries(name):
    assert not is_genai_name(name)
