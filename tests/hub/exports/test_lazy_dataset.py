"""to_huggingface(lazy=True), by itself and under TRL's trainers, which must learn what they do from the raw rows."""

import copy
import pickle
import re
from functools import cache

import datasets
import pytest
import torch
import trl
from transformers import LlamaConfig, LlamaForCausalLM

import hub
from tests.conftest import pretrained
from tests.hub.exports.samples import every_type
from tests.plain import plain

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SKIP = {"dataset_kwargs": {"skip_prepare_dataset": True}}
# SmolLM2's format, with the marks that TRL needs to find the answers.
MARKED = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' }}{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content + '<|im_end|>' }}{% endgeneration %}{% else %}{{ m.content + '<|im_end|>' }}"
    "{% endif %}{{ '\n' }}{% endfor %}"
)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """The trainers write to out/."""
    monkeypatch.chdir(tmp_path)


def said(role, text):
    return [{"role": role, "content": text}]


PAIRS = [
    {
        "prompt": said("system", "Be brief.") + said("user", f"Count to {size}."),
        "chosen": said("assistant", " ".join(map(str, range(size)))),
        "rejected": said("assistant", "No" + "!" * size),
    }
    for size in range(1, 5)
]
CHATS = [{"messages": row["prompt"] + row["chosen"] + said("user", "Again") + row["rejected"]} for row in PAIRS]


@cache
def small_tokenizer():
    """A step's time goes with the size of the vocabulary."""
    return pretrained(SMOL).train_new_from_iterator(
        [f"{turn['role']}\n{turn['content']}" for row in CHATS for turn in row["messages"]], 400
    )


class DPOTrainer(trl.DPOTrainer):
    def _prepare_dataset(self, dataset, *args):
        return dataset


def trainer_of(data, kind=trl.SFTTrainer, collator=None, template=None, **options):
    tokenizer = copy.copy(small_tokenizer())
    tokenizer.chat_template = template or tokenizer.chat_template
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    # With large weights, the loss depends on what each token attends to.
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes))
    dpo = issubclass(kind, trl.DPOTrainer)
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "activation_checkpointing": False}
    steps = {"num_train_epochs": 2, "per_device_train_batch_size": 4, "learning_rate": 0.01, "logging_steps": 1}
    config = (trl.DPOConfig if dpo else trl.SFTConfig)("out", use_cpu=True, bf16=False, **quiet | steps | options)
    given = {"ref_model": copy.deepcopy(model)} if dpo else {}
    return kind(model, args=config, train_dataset=data, data_collator=collator, processing_class=tokenizer, **given)


def losses(data, *args, **options):
    trainer = trainer_of(datasets.Dataset.from_list(data) if isinstance(data, list) else data, *args, **options)
    trainer.train()
    found = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert found[-1] != found[0]
    return found


def stored(rows):
    return hub.ingest(rows, "ds", tokenizer=small_tokenizer(), tokenize=list(rows[0]))


def test_chats_give_the_sft_trainers_own_loss_whether_padded_or_packed():
    expected = pytest.approx(losses(CHATS, template=MARKED, assistant_only_loss=True), rel=1e-5)
    ds = stored(CHATS)
    padded, packed = ds.model_inputs("messages"), ds.pack(128)
    assert len(packed) == 2
    for view in (padded, packed):
        assert losses(view.to_huggingface(lazy=True), **SKIP) == expected
        assert losses(view.to_huggingface(lazy=True), collator=view.collate, **SKIP) == expected
    assert losses(packed.to_huggingface()) == expected
    assert losses(packed[["input_ids", "labels"]].to_huggingface(lazy=True), **SKIP) != expected


def test_trl_gives_packed_rows_the_same_positions_and_flash_keys():
    packed = stored(CHATS).pack(128)
    trainer = trainer_of(packed.to_huggingface(lazy=True), train_sampling_strategy="sequential", **SKIP)
    [batch], expected = plain(list(trainer.get_train_dataloader())), plain(packed.collate(list(packed)))
    for name in ("cu_seq_lens_q", "cu_seq_lens_k"):  # TRL repeats the last.
        batch[name] = sorted(set(batch[name]))
    assert batch == expected


def test_completions_give_the_sft_trainers_own_loss():
    rows = [{"prompt": row["prompt"], "completion": row["chosen"]} for row in PAIRS]
    lazy = stored(rows).model_inputs("prompt", completion="completion").to_huggingface(lazy=True)
    options = {"per_device_train_batch_size": 2, "shuffle_dataset": False}
    assert losses(lazy, **SKIP, **options) == pytest.approx(losses(rows, **options), rel=1e-5)
    with pytest.raises(ValueError, match="skip_prepare_dataset"):  # It would cut the rows.
        trainer_of(lazy)


def test_pairs_give_the_dpo_trainers_own_loss():
    pairs, expected = stored(PAIRS).preference_inputs(), pytest.approx(losses(PAIRS, trl.DPOTrainer), rel=1e-5)
    lazy = pairs.to_huggingface(lazy=True)
    assert losses(lazy, DPOTrainer, max_length=None) == expected
    assert losses(pairs.to_huggingface(), DPOTrainer, precompute_ref_log_probs=True) == expected
    with pytest.raises(hub.UsageError, match="_prepare_dataset"):
        trainer_of(lazy, trl.DPOTrainer)


def rows_seen(resume=None, **options):
    """The first id of each row in three epochs of a mix, which use each of its rows once."""
    parts = [hub.View({"input_ids": [[first + row, 1, 2] for row in range(6)]}) for first in (10, 20)]
    mixed = hub.mix([part.map(lambda row: row) for part in parts], [1, 1], length=4)
    trainer, seen = trainer_of(mixed.to_huggingface(lazy=True), num_train_epochs=3, **SKIP, **options), []
    trainer.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: seen.extend(ids[0][:, 0].tolist()))
    trainer.train(resume)
    return seen


def test_a_mix_resumes_within_its_epoch():
    seen = rows_seen(per_device_train_batch_size=2, save_strategy="steps", save_steps=3)
    assert sorted(seen) == [*range(10, 16), *range(20, 26)]
    assert rows_seen("out/checkpoint-3", per_device_train_batch_size=2) == seen[6:]


def test_persistent_workers_follow_the_epochs_of_a_mix():
    workers = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    seen = rows_seen(**{f"dataloader_{name}": value for name, value in workers.items()})
    assert sorted(seen) == [*range(10, 16), *range(20, 26)]


def test_a_seeded_map_draws_anew_in_each_epoch():
    view = hub.View({"n": range(4)}).map(lambda row, rng: {"n": rng.random()}, seed=0)
    lazy, loader = view.to_huggingface(lazy=True), view.loader(4)
    for epoch in range(2):
        lazy.set_epoch(epoch)
        assert lazy[:] == plain(*loader)


def shown(value):
    """NaN equals nothing, and a picture shows its address."""
    return re.sub(" at 0x\\w+", "", repr(value))


def test_it_has_the_rows_and_features_of_a_copy():
    ds = every_type()
    lazy, eager = ds.to_huggingface(lazy=True), ds.to_huggingface()
    assert lazy.features == eager.features
    names = [
        name for name, feature in eager.features.items() if not isinstance(feature, datasets.Audio | datasets.Video)
    ]
    lazy, eager = lazy.select_columns(names), eager.select_columns(names)
    for read in (
        list,
        lambda each: (each[-1], each[1:], each[[1, 0, 1]], each[:0], list(each[names[0]]), len(each)),
        lambda each: list(each.shuffle(seed=1).skip(1).remove_columns(names[0])),
        lambda each: (list(each.iter(2)), list(each.iter(2, drop_last_batch=True))),
        lambda each: pickle.loads(pickle.dumps(each))[:],
    ):
        assert shown(read(lazy)) == shown(read(eager))
    with pytest.raises(IndexError):
        lazy[len(lazy)]


class Source:
    def __init__(self):
        self.rows = 0

    def __len__(self):
        return 10**9

    def read(self, indices):
        self.rows += len(indices)
        return {"a": list(indices), "b": list(indices)}

    def __reduce__(self):
        pytest.fail("The source was copied.")


def test_nothing_is_copied_or_pickled():
    lazy = hub.View(source := Source()).to_huggingface(lazy=True)
    assert lazy.remove_columns("b").select([5, 10**8])[:] == {"a": [5, 10**8]}
    assert source.rows < 100 and lazy.data.nbytes == 0


def test_what_needs_the_rows_in_memory_is_refused():
    lazy = hub.View({"n": [1, 2]}).to_huggingface(lazy=True)
    for call in (lazy.to_list, lazy.map, lazy.reset_format, lambda: lazy.save_to_disk("saved")):
        with pytest.raises(hub.UsageError, match="leave out lazy=True"):
            call()
    with pytest.raises(hub.UsageError, match=r"hub\.concat"):
        datasets.concatenate_datasets([lazy, lazy])[0]
    with pytest.raises(TypeError, match=r"hub\.concat"):
        datasets.concatenate_datasets([datasets.Dataset.from_dict({"n": [3]}), lazy])
