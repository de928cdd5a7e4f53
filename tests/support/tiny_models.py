"""Small models with random weights, built offline. They run the real libraries and write gibberish."""

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
)

# Models this small only lose time to more threads, and a great deal on a busy machine.
torch.set_num_threads(1)

CONTEXT = 4096
EMBEDDER_WINDOW = 64
CHATML = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_CORPUS = [
    "system user assistant",
    "Solve the problem step by step, and then give the final answer on a line of its own.",
    "A farmer has 12 hens and buys 30 more. How many hens does she have in all?",
    "First add the two numbers: 12 + 30 = 42. So the answer is 42.",
    'Reply with JSON such as {"score": 3, "reason": "the reasoning is correct"}.',
]


def tiny_tokenizer(template=CHATML, special_tokens=()):
    """Byte-level BPE, so it can spell any text. Its padding token is its end token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=384,
        special_tokens=["<|begin|>", "<|im_start|>", "<|im_end|>", *special_tokens],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(_CORPUS, trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|begin|>",
        eos_token="<|im_end|>",
        pad_token="<|im_end|>",
        model_max_length=CONTEXT,
        chat_template=template,
    )


def tiny_chat_model(folder, tokenizer=None, model_type="llama", **settings):
    return _save(folder, AutoModelForCausalLM, model_type, tokenizer or tiny_tokenizer(), settings)


def tiny_reward_model(folder, labels=1):
    settings = {"num_labels": labels}
    return _save(folder, AutoModelForSequenceClassification, "llama", tiny_tokenizer(), settings)


def tiny_embedder(folder):
    _save(folder, AutoModel, "bert", tiny_tokenizer(), {})
    encoder = Transformer(str(folder), max_seq_length=EMBEDDER_WINDOW)
    model = SentenceTransformer(modules=[encoder, Pooling(encoder.get_embedding_dimension())], device="cpu")
    model.save(str(folder), create_model_card=False)
    return folder


def _save(folder, model_class, model_type, tokenizer, settings):
    defaults = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": CONTEXT,
        # Large enough that the output depends on the whole prompt.
        "initializer_range": 0.3,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = model_class.from_config(AutoConfig.for_model(model_type, **defaults | settings))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
