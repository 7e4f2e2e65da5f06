import pytest
import tiny
import torch
from transformers import BertConfig, BertForSequenceClassification, GPT2Config, GPT2LMHeadModel


def save(model, folder, **tokenizer_settings):
    tokenizer = tiny.tokenizer()
    for name, value in tokenizer_settings.items():
        setattr(tokenizer, name, value)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    def make(*labels, **settings):
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
        config = BertConfig(
            vocab_size=600, initializer_range=0.5, pad_token_id=1, id2label=dict(enumerate(labels)), **sizes, **settings
        )
        config.label2id = {label: index for index, label in enumerate(labels)}
        model = BertForSequenceClassification(config)
        return save(model, tmp_path_factory.mktemp("judge"), cls_token="<s>", sep_token="</s>")

    return make


@pytest.fixture(scope="session")
def nli(classifier):
    return classifier("contradiction", "neutral", "entailment")


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 0, "eos_token_id": 2}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=600, initializer_range=0.5, **sizes))
    return save(model, tmp_path_factory.mktemp("lm"), chat_template="<s>{{ messages[0].content }} Reply:")
