"""The keys, hosts and paths which show that a service handles prompts although it has no GenAI record."""

import re
from typing import Final

from mypy_extensions import i64

from spanwarden.conventions import facts
from spanwarden.conventions.dialect import expand
from spanwarden.conventions.key_words import split_words
from spanwarden.conventions.prefilter import Prefilter

HOST_KEYS: Final = ("server.address", "net.peer.name", "peer.service", "service.peer.name")
URL_KEYS: Final = ("url.full", "http.url", "url.path", "http.target", "http.route", "uri", "rpc.service")

_MAX_HOST_LENGTH: Final = 256
_MAX_REMEMBERED: Final = 1 << 12
_verdicts: Final[dict[str, bool]] = {}

_FACTS: Final = (facts.AGENT, facts.MODEL, facts.CONVERSATION)
_WORDS: Final = frozenset(
    expand(
        ["{prompt,completion,question,answer,embedding}{,s}", "{utterance,transcript,assistant,chat,tokens}"]
    )
    + expand(["{llm,genai,gpt,openai,anthropic}"])
)
# Prose under such a key may be what a user said or was told.
_CONVERSATION_WORDS: Final = frozenset(
    expand(["{input,output,request,response,result,message,arg,argument,document,instruction}{,s}"])
    + expand(["{query,reply,text,content,body,payload,msg,summary}"])
)
# Libraries' own keys, which end like those above.
_NOT_CONVERSATION: Final = ("log.body", "color_message")
# One word under such a key can be a person or a place.
_PERSONAL_WORDS: Final = frozenset(
    expand(
        ["{name,username,surname,firstname,lastname,nickname,user,customer,author,owner,recipient,sender}"]
    )
    + expand(["{address,street,city,location,ip,gender,birthday,search,term,keyword,topic,subject,title}"])
)
_model_host: Final = re.compile(
    r"openai|anthropic|generativelanguage|aiplatform|bedrock|sagemaker|cognitiveservices|ai\.azure|mistral"
    r"|cohere|groq|together\.|fireworks|deepseek|openrouter|perplexity|huggingface|replicate|voyageai|ollama"
    r"|dashscope|cerebras|llm|gemini|\.ai(?::|$)|:11434"
    r"|(?<![a-z])(?:agents?|assistant|copilot|chat(?:bot)?)(?![a-z])",
    re.IGNORECASE,
)
_MODEL_PATHS: Final = expand(
    ["/{chat,completions,embeddings,v1/messages,v1/responses,generate,converse,rerank,agent,assistant}"]
) + expand(["/{ask,llm,mcp,a2a,[.]well-known/agent}"])
_model_path: Final = re.compile(
    rf"(?:{'|'.join(_MODEL_PATHS)}|/agents|/assistants|/models/[^/ ]{{1,80}}:\w+)(?![a-z])".encode()
)
_MAY_BE_MODEL_PATH: Final = Prefilter([*_MODEL_PATHS, "/models/"])
_host: Final = re.compile(rb"://(?:[^/@\s]{0,256}@)?([\w.:-]{1,256})")


def says_prompts(fact: int, key: str, listed: bool) -> bool:
    """Whether a key names a model, an agent or a conversation, or is an app's own such as `user_prompt`."""
    return fact in _FACTS or (not listed and not _WORDS.isdisjoint(split_words(key)))


def says_conversation(key: str) -> bool:
    """Whether a key ends in a word such as `input`, `query` or `response`."""
    return key not in _NOT_CONVERSATION and not _CONVERSATION_WORDS.isdisjoint(split_words(key)[-1:])


def says_personal(key: str) -> bool:
    """Whether even one word under a key may be a user's own, as under `first_name` or `response`."""
    return says_conversation(key) or not _PERSONAL_WORDS.isdisjoint(split_words(key)[-1:])


def is_model_host(host: str) -> bool:
    host = host[:_MAX_HOST_LENGTH]
    known = _verdicts.get(host)
    if known is None:
        if len(_verdicts) >= _MAX_REMEMBERED:
            _verdicts.clear()
        known = _verdicts[host] = _model_host.search(host) is not None
    return known


def has_model_path(data: bytes, start: i64, end: i64) -> bool:
    """Whether a text has the path of a model's or an agent's API."""
    return _MAY_BE_MODEL_PATH.may_match(data, start, end) and _model_path.search(data, start, end) is not None


def host_in(data: bytes, start: int, end: int) -> str:
    """The host and port of the first URL in a text, if there is one."""
    found = _host.search(data, start, end)
    return "" if found is None else found[1].decode()
