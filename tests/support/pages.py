"""The explorer's pages, read without a browser."""

import re
import tempfile
import time
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import httpx

from tests.support.command import started


class Page(HTMLParser):
    def __init__(self, url, **options):
        super().__init__()
        self.response = httpx.get(
            url, timeout=120, trust_env=False, verify=False, follow_redirects=True, **options
        )
        self.status, self.tags, self.links, self._words, self._open = (
            self.response.status_code,
            [],
            [],
            [],
            "",
        )
        self.feed(self.response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._open = tag
        self._words.append(" " * (tag in ("td", "th", "small", "dd", "p")))
        if tag == "a":
            self.links.append(["", urljoin(str(self.response.url), dict(attributes)["href"])])

    def handle_endtag(self, _):
        self._open = ""

    def handle_data(self, data):
        if self._open not in ("style", "title"):
            self._words.append(data)
        if self._open == "a":
            self.links[-1][0] += data

    def follow(self, words):
        return Page(next(url for text, url in self.links if words in text))

    @property
    def total(self):
        """Of a list."""
        return int(re.search(r"<h1>([\d,]+) sessions?</h1>", self.response.text)[1].replace(",", ""))

    @property
    def ids(self):
        paths = (urlsplit(url).path for _, url in self.links)
        return [unquote(path.removeprefix("/sessions/")) for path in paths if path.startswith("/sessions/")]


def counts_that_differ(page):
    """How many counts link to a list, and those whose list has another length."""
    found = [(re.fullmatch(r"([\d,]+)(?: sessions?\b.*)?", text), url) for text, url in page.links]
    counts = [(int(count[1].replace(",", "")), url) for count, url in found if count and "/sessions?" in url]
    return len(counts), [(count, url) for count, url in counts if Page(url).total != count]


@contextmanager
def viewing(*arguments, **options):
    """Runs `netlift view` as a user would, and gives its address."""
    with tempfile.NamedTemporaryFile("r") as log:
        process = started(["view", *arguments], log.name, **options)
        try:
            while not (url := re.search(r"http://127\.0\.0\.1:\d+(?=/)", said := Path(log.name).read_text())):
                assert process.poll() is None, said
                time.sleep(0.03)
            yield url[0]
        finally:
            process.terminate()
            process.wait(60)
