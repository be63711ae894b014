import pytest

import hub
from hub.processing import collapse_whitespace, lowercase, normalize_unicode, strip_html
from tests.hub.exports.samples import sentences


def test_each_function_passes_nulls():
    assert lowercase(["ÀB ΟΔΟΣ", None, ""]) == ["àb οδος", None, ""]
    assert normalize_unicode(["e\u0301ﬁ", None]) == ["éﬁ", None]
    assert normalize_unicode(["e\u0301ﬁ"], "NFKC") == ["éfi"]
    assert collapse_whitespace([" a \t\n b\u00a0c ", None]) == ["a b c", None]
    assert strip_html([None]) == [None]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("un<b>believ</b>able", "unbelievable"),
        ("<P>one</P>\n<p>two<br /><br />three</p>", "one\ntwo\nthree"),
        ("<!DOCTYPE html><script>if (a<b) x='</p>'</script><style>p{}</style><!-- <b>no</b> -->yes", "yes"),
        ('<a title="a > b">link</a>', "link"),
        ("1 < 2 and 3 > 2, &lt;b&gt; &amp;amp; &#233;", "1 < 2 and 3 > 2, <b> &amp; é"),
        ("cut <!-- short", "cut "),
    ],
)
def test_strip_html(markup, text):
    assert strip_html([markup]) == [text]


@pytest.mark.parametrize("unit", ["<a", '<a "', "<a '<a \"", "<!", "&#9999999999"])
def test_unclosed_markup_stays_text(unit):
    assert len(strip_html([unit * 50_000])[0]) >= 50_000


def test_a_dict_has_its_text_and_chats_changed():
    batch = {"a": ["A"], "n": [1], "chat": [[{"role": "User", "content": "Hi"}]]}
    assert lowercase(batch) == {"a": ["a"], "n": [1], "chat": [[{"role": "User", "content": "hi"}]]}
    assert batch["a"] == ["A"]


def test_ids_are_refused_and_text_is_tokenized_again(bert):
    ds, texts = sentences(bert)
    for view in (ds.transform(lowercase), ds["text"].transform(lowercase), ds.pack(8).transform(lowercase)):
        with pytest.raises(hub.SchemaError, match=r"\.text\(\)"):
            view[0].compute()
    found = ds.text().transform(lowercase).tokens()["text", 3].compute()
    assert found.tolist() == bert(texts[3].lower(), add_special_tokens=False).input_ids
