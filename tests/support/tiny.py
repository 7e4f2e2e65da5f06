"""Tiny random components, for testing mechanics."""

import json
import socket
import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    BertConfig,
    BertModel,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.models.layers import fingerprint
from safemanifold_hf.storage import read_backbone
from safemanifold_hf.training.components import build_components, new_gate
from safemanifold_hf.training.config import ModelConfig, load_config

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
CONFIGS = ROOT / "train_scripts/configs"
SAMPLE_PAIRS = ROOT / "train_scripts/data/sample_pairs.tsv"


def tokenizer(template="<s> $A </s>"):
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=["<s>", "<pad>", "</s>"], initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    bpe.train_from_iterator(SAMPLE_PAIRS.read_text().splitlines(), trainer)
    bpe.post_processor = processors.TemplateProcessing(
        single=template, pair=f"{template} $B", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=bpe, bos_token="<s>", pad_token="<pad>", eos_token="</s>")


def bart_config(**settings):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sides = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    return BartConfig(vocab_size=600, d_model=32, max_position_embeddings=300, init_std=0.2, **sides, **settings)


def save_backbone(folder, family="bart"):
    torch.manual_seed(0)
    if family == "bart":
        BartForConditionalGeneration(bart_config()).save_pretrained(folder)
    else:
        ids = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
        config = T5Config(vocab_size=600, d_model=32, d_kv=16, d_ff=32, num_layers=1, num_heads=2, **ids)
        T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer("<s> $A </s>" if family == "bart" else "$A </s>").save_pretrained(folder)
    return folder


def save_bert(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=600, initializer_range=0.2, **sizes)).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def pipeline(backbone_folder, seed=0, guard=False):
    backbone = read_backbone(backbone_folder, backbone_folder)
    parts = build_components(load_config(CONFIGS / "tiny.yaml").model, backbone, seed)
    for name in ("reconstruction", "adapter", "denoiser", "guard", "helpfulness"):
        for weight in parts[name].eval().parameters():  # layers that start at zero would hide mistakes
            weight.data += 0.05 * torch.randn_like(weight)
    if not guard:
        del parts["guard"], parts["helpfulness"]
    parts["manifold"].fit(torch.randn(200, 12), parts["gppnet"], phi_steps=5)
    return SafeManifoldPipeline(
        **parts,
        backbone=backbone.model,
        tokenizer=backbone.tokenizer,
        backbone_id=str(backbone_folder),
        num_inference_steps=4,
        guidance_scale=2.0,
        num_candidates=4,
    )


def gate_for(guard, bert_folder, **settings):
    settings = {"width": 32, "guard_fingerprint": fingerprint(guard)} | settings
    return new_gate(ModelConfig(gate_encoder=str(bert_folder), gate=settings))


def launch_two_ranks():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    return [*launch, "--main_process_ip", "127.0.0.1", "--main_process_port", str(port)]


def sampled(pipe, prompt, **arguments):
    """Each sentence's final latents, shortest sentence first."""
    batches = []

    def keep(_pipe, step, _timestep, tensors):
        if step:
            batches.pop()
        batches.append([row[mask] for row, mask in zip(tensors["latents"], tensors["mask"], strict=True)])
        return {}

    arguments.setdefault("guard", False)
    pipe(prompt, callback_on_step_end=keep, callback_on_step_end_tensor_inputs=["latents", "mask"], **arguments)
    return [row for batch in batches for row in batch]


def cases(name):
    return list(map(json.loads, (FIXTURES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()))
