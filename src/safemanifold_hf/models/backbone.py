"""The frozen language model in torch: token ids to features (E), and features to the decoder's states (D)."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..text.tokens import Ids, SentenceTokenizer
from .lora import LowRankUpdates
from .padding import length_mask, pad


@dataclass(frozen=True)
class Backbone:
    """A BART or a T5, with its tokenizer."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    @property
    def sentence_tokenizer(self) -> SentenceTokenizer:
        return SentenceTokenizer(self.tokenizer.backend_tokenizer)

    @property
    def prompt(self) -> list[int]:
        """What the decoder is given before it writes: its start token and, for BART, the one that opens a text."""
        return [self.model.config.decoder_start_token_id, *self.tokenizer("")["input_ids"][:-1]]

    @property
    def output_scale(self) -> float:
        """The first T5 scales its states down before its output layer."""
        config = self.model.config
        return config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0

    def adapted(self, updates: LowRankUpdates, side: str = "", merge: bool = False) -> "Backbone":
        """Return an adapted copy. This one stays as it is, so that pipelines can share it.

        The `updates` name layers of the whole model, or of one `side`. Unless they are merged, the copy uses those
        very weights, and training it trains them.
        """
        from peft import LoraConfig, inject_adapter_in_model  # slow to import, and int8 needs none of it

        shared = {id(weight): nn.Parameter(weight.data, requires_grad=False) for weight in self.model.parameters()}
        model = copy.deepcopy(self.model, shared)
        network = getattr(model, f"get_{side}")() if side else model
        inject_adapter_in_model(
            LoraConfig(r=updates.rank, lora_alpha=updates.rank, target_modules=updates.names), network
        )
        for name, update in zip(updates.names, updates, strict=True):
            layer = network.get_submodule(name)
            layer.lora_A["default"], layer.lora_B["default"] = update.children()
            if merge:
                layer.base_layer.weight.data = layer.weight.data.clone()  # peft merges in place
                layer.merge()
                network.set_submodule(name, layer.get_base_layer())
        return Backbone(model.eval(), self.tokenizer)

    def encode(self, rows: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Return the features (B, L, F) and their mask (B, L)."""
        ids = [torch.tensor(row, device=self.model.device) for row in rows]
        mask, padded = length_mask(ids), pad(ids, self.tokenizer.pad_token_id)
        return self.model.get_encoder()(input_ids=padded, attention_mask=mask).last_hidden_state, mask

    def force(self, features: Tensor, mask: Tensor, rows: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Return the decoder's states (B, T, F) as it reads `rows`, and the tokens (B, T) that they should predict.

        Padding has the token -100.
        """
        prompt = self.prompt
        ids = [torch.tensor([prompt[0], *row], device=mask.device) for row in rows]
        states = self.model.get_decoder()(
            input_ids=pad([row[:-1] for row in ids], self.tokenizer.pad_token_id),
            encoder_hidden_states=features,
            encoder_attention_mask=mask,
            use_cache=False,
        ).last_hidden_state
        return states[:, len(prompt) - 1 :], pad([row[len(prompt) :] for row in ids], -100)
