"""Packed documents do not attend to each other."""

from itertools import pairwise

import pytest
import torch
from torch.utils.data import DataLoader
from transformers import DataCollatorWithFlattening, LlamaConfig, LlamaForCausalLM
from transformers import modeling_flash_attention_utils as flash

import hub
from hub.batches.boundaries import boundaries
from hub.schema import Text

COLUMNS = ["input_ids", "labels", "position_ids"]
KEYS = ["cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "seq_idx"]
END = 1
TEXTS = ["abcdefghijklmnopqrstuvwxyz"[number % 5 :][: number * 7 % 19] for number in range(13)]
BATCHES = {
    "loader": lambda view, size: view.loader(size, output="torch"),
    "DataLoader": lambda view, size: DataLoader(view.to_pytorch(), size),
    "collate": lambda view, size: DataLoader(list(view), size, collate_fn=view.collate),
}
VIEWS = {
    "whole": lambda packed: packed,
    "slice": lambda packed: packed[::-2],
    "shuffle": lambda packed: packed.shuffle(3),
    "concat": lambda packed: hub.concat([packed[4:], packed[:3]]),
    "mix": lambda packed: hub.mix([packed[4:], packed[:4]], [1, 2]),
    "map": lambda packed: packed.map(lambda row: row),
    "stored": lambda packed: packed.store("stored"),
}


@pytest.fixture(params=["concat", "best_fit"])
def packed(request):
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=lambda text: list(text.encode()))
    ds.extend({"text": TEXTS})
    view = ds.pack(16, strategy=request.param, separator=END)
    assert 0 in view["input_ids"].compute()  # padding
    return view


def documents(batch):
    """Found from the ids alone. A document ends at its separator or with its row, and padding is the rest."""
    return [
        part for row in batch["input_ids"] for part in row.tensor_split((row == END).nonzero()[:, 0] + 1) if len(part)
    ]


@pytest.mark.parametrize("way", BATCHES)
@pytest.mark.parametrize("view", VIEWS)
def test_the_keys_equal_those_of_transformers_collator(packed, view, way):
    flatten = DataCollatorWithFlattening(return_flash_attn_kwargs=True, return_seq_idx=True)
    batches = list(BATCHES[way](VIEWS[view](packed), 3))
    assert len(batches) > 1
    for batch in batches:
        assert list(batch) == COLUMNS + KEYS
        expected = flatten([{"input_ids": ids} for ids in documents(batch)])
        expected["seq_idx"] = expected["seq_idx"].view_as(batch["input_ids"])
        for key in KEYS:
            torch.testing.assert_close(batch[key], torch.as_tensor(expected[key], dtype=torch.int32))


@pytest.mark.parametrize("way", BATCHES)
@pytest.mark.parametrize("view", VIEWS)
def test_selecting_columns_leaves_them_out(packed, view, way):
    assert list(next(iter(BATCHES[way](VIEWS[view](packed)[COLUMNS], 3)))) == COLUMNS


def test_only_torch_batches_of_packed_rows_have_them(packed):
    assert list(next(iter(packed.loader(3)))) == list(packed[:3].compute()) == COLUMNS
    assert not set(KEYS) & set(next(iter(hub.View(list(packed)).loader(3, output="torch"))))
    without = packed.map(lambda row: {"input_ids": row["input_ids"]})
    assert list(next(iter(without.loader(3, output="torch")))) == ["input_ids"]


def test_positions_may_count_from_elsewhere(packed):
    shifted = packed.map(lambda positions: positions + 2, on="position_ids")
    one, other = (next(iter(view.loader(3, output="torch"))) for view in (packed, shifted))
    torch.testing.assert_close([one[key] for key in KEYS], [other[key] for key in KEYS])


def test_a_functions_own_keys_are_kept(packed):
    batch = next(iter(packed.map(lambda row: row | {"seq_idx": row["input_ids"]}).loader(3, output="torch")))
    assert batch["seq_idx"].equal(batch["input_ids"]) and batch["cu_seq_lens_q"][-1] == 3 * 16


def test_they_move_to_the_device(packed):
    batch = next(iter(packed.loader(3, output="torch", device="meta")))
    assert [batch[key].device.type for key in KEYS] == ["cpu" if "max_length" in key else "meta" for key in KEYS]


def attend(q, k, v, causal, softmax_scale):
    """flash_attn_func in plain torch. Heads come after tokens."""
    q, k, v = (each.transpose(-2, -3) for each in (q, k, v))
    found = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=softmax_scale)
    return found.transpose(-2, -3)


def attend_varlen(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, causal, softmax_scale):
    """flash_attn_varlen_func, with what the kernel requires of its arguments."""
    assert cu_seqlens_q.dtype == torch.int32 and cu_seqlens_q.equal(cu_seqlens_k) and cu_seqlens_q[-1] == len(q)
    assert max_seqlen_q == max_seqlen_k == cu_seqlens_q.diff().max()
    spans = pairwise(cu_seqlens_q.tolist())
    return torch.cat([attend(q[a:b], k[a:b], v[a:b], causal, softmax_scale) for a, b in spans])


@pytest.fixture
def leak(monkeypatch):
    """The most by which a document's logits in a batch differ from those that it gets alone."""
    kernels = attend, attend_varlen, None, flash._pad_input, flash._unpad_input
    process = flash._lazy_define_process_function(attend_varlen)
    monkeypatch.setattr(flash, "lazy_import_flash_attention", lambda *_: (kernels, (process, dict)))
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=128, initializer_range=0.2, **sizes)).eval()

    @torch.no_grad()
    def leak(batch, attention):
        model.config._attn_implementation = "sdpa"
        alone = torch.cat([model(ids[None]).logits[0] for ids in documents(batch)])
        model.config._attn_implementation = attention
        return (model(**batch, use_cache=False).logits.flatten(0, 1) - alone).abs().max()

    return leak


@pytest.mark.parametrize("attention", ["sdpa", "flash_attention_2"])
@pytest.mark.parametrize("way", BATCHES)
def test_each_document_gets_the_logits_that_it_gets_alone(packed, leak, way, attention):
    assert max(leak(batch, attention) for batch in BATCHES[way](packed, 4)) < 1e-4


@pytest.mark.parametrize(("attention", "columns"), [("sdpa", ["input_ids", "labels"]), ("flash_attention_2", COLUMNS)])
def test_without_their_keys_documents_do_attend_to_each_other(packed, leak, attention, columns):
    assert leak(next(iter(packed[columns].loader(4, output="torch"))), attention) > 0.1


@pytest.mark.parametrize("strategy", ["concat", "best_fit"])
@pytest.mark.parametrize("length", [1, 7, 256])
def test_the_keys_that_packing_knows_are_those_that_its_positions_show(strategy, length):
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=lambda text: list(text.encode()))
    ds.extend({"text": TEXTS * 20})
    for batch in ds.pack(length, strategy=strategy, separator=END).loader(5, shuffle=True, output="torch"):
        for key, expected in boundaries(batch["position_ids"].numpy()).items():
            torch.testing.assert_close(batch[key], torch.from_numpy(expected))
