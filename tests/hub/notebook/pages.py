"""Reads back the HTML of a display."""

from html.parser import HTMLParser


class Page(HTMLParser):
    """Each element as (tag, attributes, text), and `text` of them all, without the style sheet."""

    def __init__(self, shown):
        super().__init__()
        self.html = shown if isinstance(shown, str) else shown._repr_html_()
        self.elements, self._open, self.text = [], [], ""
        self.feed(self.html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.elements.append([tag, dict(attributes), ""])
        if tag not in ("br", "img", "meta"):
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        if not self._open or self._open[-1][0] != "style":
            self.text += data
            for element in self._open:
                element[2] += data

    def texts(self, wanted):
        """Of the elements with this tag or class."""
        return [text for tag, more, text in self.elements if wanted in (tag, *more.get("class", "").split())]

    def sources(self, wanted):
        return [more["src"] for tag, more, _ in self.elements if tag == wanted]

    @property
    def chips(self):
        """Each token's text and ids."""
        return [
            (text, [int(each) for each in more["title"].split() if each.isdigit()])
            for tag, more, text in self.elements
            if tag == "span" and "title" in more and more.get("class") != "hub-label"
        ]
