"""The judged metrics against llama.cpp with a real, tiny model: `make test-judge`.

This proves the protocol. It says nothing about how well this or any model judges.
"""

import json
import os
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

import gguf
import numpy as np
import platformdirs
import pytest
from safetensors import deserialize

from spanwarden.config.monitors import BUILT_IN
from tests.monitors.support import score, turn
from tests.support.builders import traces
from tests.support.tools import free_port, require, wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(folder, path):
    """Writes the publisher's weights in llama.cpp's format."""
    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, special = (
        tokenizer["model"]["vocab"],
        {token["content"] for token in tokenizer["added_tokens"]},
    )
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in deserialize((folder / "model.safetensors").read_bytes()):
        bfloats = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32)
        weights = (bfloats << 16).view(np.float32).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs neighbours for the rotary embedding.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model_file():
    path = platformdirs.user_cache_path("spanwarden", ensure_exists=True) / "smollm2-135m-instruct.gguf"
    if not path.exists():
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import snapshot_download

        folder = snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
        convert(Path(folder), path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    return path


@pytest.fixture(scope="module")
def section():
    program, port = require("llama-server"), free_port()
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 4096 --offline"
    command = [program, "--model", model_file(), *options.split()]

    def is_ready():
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://127.0.0.1:{port}/health").status == 200

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(is_ready, "llama-server", timeout=120)
            # So small a model repeats itself until its tokens run out, unless that is penalised.
            parameters = {"repeat_penalty": 1.3, "max_tokens": 400}
            url = f"http://127.0.0.1:{port}/v1"
            yield {
                "base_url": url,
                "model": MODEL,
                "concurrency": 1,
                "timeout": "5m",
                "parameters": parameters,
            }
        finally:
            server.kill()


@pytest.mark.parametrize("metric", [name for name, metric in BUILT_IN.items() if metric.judged])
def test_a_real_server_answers_in_the_form_that_was_asked_for(section, metric):
    request = traces(*turn(answer="Order 7 has shipped."))
    ((result, _),) = score([request], [metric], BUILT_IN[metric].scopes[0], judge=section)
    assert result.error == ""
    assert result.skipped == "no_claims" or 0 <= result.value <= 1


def test_a_conversation_beyond_the_models_context_is_an_error(section):
    request = traces(*turn(answer="7 " * 10_000))
    ((result, _),) = score([request], ["safety"], judge=section)
    assert result.error == "judge_refused"
