"""Reads a page as a browser would: its elements, and the text of each."""

from html.parser import HTMLParser

from cmarkgfm import Options, github_flavored_markdown_to_html

_BLOCKS = ("h1", "h2", "h3", "p", "pre", "th", "td", "dt", "dd", "summary")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts, self._is_open = set(), set(), [], False
        self.feed(html)

    @classmethod
    def of_markdown(cls, text):
        """Through GitHub's own parser, which here lets any raw HTML pass."""
        return cls(github_flavored_markdown_to_html(text, Options.CMARK_OPT_UNSAFE))

    @classmethod
    def of_file(cls, path):
        return (cls.of_markdown if path.suffix == ".md" else cls)(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        if tag in _BLOCKS:
            self.texts.append("")
            self._is_open = True
        elif tag == "br":
            self.texts[-1] += "\n"

    def handle_endtag(self, tag):
        self._is_open &= tag not in _BLOCKS

    def handle_data(self, text):
        if self._is_open:
            self.texts[-1] += text

    def after(self, text, count=1):
        """The cells that follow the first one with this text."""
        start = self.texts.index(text) + 1
        return self.texts[start : start + count]
