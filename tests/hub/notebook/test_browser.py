"""The display in a real browser. A script of the test's own measures the page, in a frame where no script may run."""

import json
import os
import shutil
import subprocess
from html import escape

import numpy as np
import pytest

import hub
from hub.schema import ClassLabel, Image, Text
from tests.conftest import pretrained
from tests.hub.notebook.pages import Page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

EVIL = "<script>document.write('ran')</script>"
THEMES = {"light": "color:#000;background:#fff", "dark": "color:#d4d4d4;background:#1e1e1e"}
WIDTHS = (1000, 360)

MEASURE = """
const channels = colour => {
  const [r, g, b, a = 1] = colour.match(/[\\d.]+/g).map(Number), scale = colour.startsWith("color(") ? 1 : 255;
  return [r / scale, g / scale, b / scale, a];
};
const over = (top, under) => under.map((each, at) => top[at] * top[3] + each * (1 - top[3]));
const behind = node =>
  node ? over(channels(getComputedStyle(node).backgroundColor), behind(node.parentElement)) : [1, 1, 1];
const light = rgb => rgb.map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
  .reduce((sum, c, at) => sum + c * [0.2126, 0.7152, 0.0722][at], 0.05);
const contrast = node => {
  const ratio = light(over(channels(getComputedStyle(node).color), behind(node))) / light(behind(node));
  return Math.max(ratio, 1 / ratio);
};
const measure = frame => {
  const page = frame.contentDocument, all = [...page.querySelectorAll(".hub, .hub *")];
  const written = all.filter(node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim()));
  return {
    text: page.body.innerText,
    scripts: page.scripts.length,
    addresses: all.flatMap(node => [node.src, node.href]).filter(each => each && !each.startsWith("data:")),
    contrast: Math.min(...written.map(contrast)),
    overflow: Math.max(...all.map(node => node.getBoundingClientRect().right)) - frame.clientWidth,
    pictures: [...page.images].map(each => each.naturalWidth),
    underlined: [...page.querySelectorAll(".hub-tokens span")]
      .filter(each => getComputedStyle(each).boxShadow != "none").map(each => each.textContent).join(""),
    tints: new Set([...page.querySelectorAll(".hub-tokens span")].map(each => String(behind(each)))).size,
  };
};
onload = () => {
  document.querySelector("output").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
};
"""


def test_it_reads_well_in_each_theme_and_width_without_script_or_network(tmp_path, bert):
    schema = {EVIL: Text(), "label": ClassLabel(["yes", "no"]), "image": Image()}
    ds = hub.Dataset(tmp_path / "ds", schema=schema, tokenizer=bert)
    for text in (EVIL, "An unbelievable tale 🙂 " * 30, "x" * 3000, None):
        ds.append({EVIL: text, "label": "yes", "image": np.zeros((8, 12, 3), np.uint8)})
    ds.commit(EVIL)
    shown = "".join(each._repr_html_() for each in (ds, ds.describe(), ds[[EVIL]].search("tale"), ds[:2].pack(64)))
    pair = {"prompt": [{"role": "user", "content": EVIL}], "chosen": [{"role": "assistant", "content": "Noon. " * 40}]}
    row = {**pair, "rejected": [{"role": "assistant", "content": "Never."}]}
    pairs = hub.ingest([row], tmp_path / "pairs", tokenizer=pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"))
    inputs = pairs.model_inputs("prompt", completion="chosen")
    trained = (inputs, inputs.describe(16), inputs.pack(256), pairs.preference_inputs())
    shown += "".join(each._repr_html_() for each in trained)
    ds[EVIL, :2] = [f"{EVIL}!", "An unbelievable tale 🙂 " * 15 + "ends."]
    ds["label", 3], ds.attrs[EVIL] = "no", EVIL
    shown += ds.diff(1)._repr_html_()
    assert "url(" not in shown and "@import" not in shown
    frames = "".join(
        f'<iframe sandbox="allow-same-origin" width="{width}" height="4000" '
        f'srcdoc="{escape(f"<!doctype html><body style={theme}>{shown}")}"></iframe>'
        for theme in THEMES.values()
        for width in WIDTHS
    )
    page = tmp_path / "page.html"
    page.write_text(f'<meta charset="utf-8"><output></output>{frames}<script>{MEASURE}</script>', "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    [output] = Page(done.stdout[done.stdout.index("<output>") : done.stdout.index("</output>") + 9]).texts("output")
    measured = json.loads(output)
    assert len(measured) == len(THEMES) * len(WIDTHS)
    for found in measured:
        assert found["text"].count(EVIL) >= 3 and f"“{EVIL}”" in found["text"]
        assert not found["scripts"] and not found["addresses"]
        assert found["contrast"] >= 4.5
        assert "Never.<|im_end|>" in found["underlined"] and "script" not in found["underlined"]
        assert found["overflow"] <= 0
        assert "3 cells changed" in found["text"] and "🙂 ends." in found["text"]
        assert found["pictures"] == [12] * 4 and found["tints"] >= 4
