import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hub.tokenizing.engines.characters import code_points
from hub.tokenizing.engines.trie import Trie

ALPHABET = "ab東🙂"


@given(st.lists(st.text(ALPHABET, max_size=5), unique=True, max_size=200), st.text(ALPHABET, max_size=30))
def test_finds_every_token_at_every_position(tokens, text):
    trie = Trie.of(tokens, np.arange(len(tokens)))
    matches = trie.matches(code_points(text + "."), np.arange(len(text)), trie.root)
    found = {(at, size, id_) for size, pairs in enumerate(matches, 1) for at, id_ in zip(*pairs)}
    places = [(at, id_, token) for at in range(len(text)) for id_, token in enumerate(tokens) if token]
    assert found == {(at, len(token), id_) for at, id_, token in places if text.startswith(token, at)}
