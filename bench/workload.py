"""The URLs that the benchmarks send, encoded beforehand so that the client costs little."""

import itertools
import os
import random
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("ALREADYSEEN_TEST_DATA", ROOT.parent / "shared/data"))
BATCH = 1000
TOTAL = 4_000_000

# Every URL's counter starts with this, so that `renumber` can make a whole batch new again.
FIRST_ROUND = b"_n=000"

Batch = list[bytes]


def url_files() -> list[Path]:
    return sorted(DATA.glob("urls/*.txt"))


def generated_urls() -> list[bytes]:
    """Stand-ins of about the length of real URLs, for when the public data is absent."""
    chance = random.Random(1)
    words = ["news", "about", "2024", "reports", "archive", "public-notices", "files", "en"]
    return [
        f"https://site{n % 5000}.example.org/{'/'.join(chance.choices(words, k=6))}/{n}".encode()
        for n in range(250_000)
    ]


def base_urls() -> list[bytes]:
    urls = [line for path in url_files() for line in path.read_bytes().splitlines()]
    urls = urls or generated_urls()
    random.Random(1).shuffle(urls)
    return urls


def distinct_urls() -> Iterator[bytes]:
    for number, url in enumerate(itertools.cycle(base_urls())):
        address, mark, fragment = url.partition(b"#")
        joint = b"&" if b"?" in address else b"?"
        yield b"%s%s%s%d%s%s" % (address, joint, FIRST_ROUND, number, mark, fragment)


def batches(
    duplicate_share: float = 0, total: int = TOTAL, size: int = BATCH, skewed: bool = False
) -> list[Batch]:
    """`total` URLs, of which that share repeat a random earlier one.

    With `skewed`, the nth URL is repeated in proportion to 1/n, as a site's menu links are.
    """
    chance = random.Random(2)
    fresh = distinct_urls()
    sent = [next(fresh)]
    urls = sent.copy()
    while len(urls) < total:
        if chance.random() >= duplicate_share:
            sent.append(next(fresh))
            urls.append(sent[-1])
        elif skewed:
            urls.append(sent[int(len(sent) ** chance.random()) - 1])
        else:
            urls.append(chance.choice(sent))
    return [urls[start : start + size] for start in range(0, total, size)]


def renumber(encoded: bytes, round_number: int) -> bytes:
    return encoded.replace(FIRST_ROUND, b"_n=%03d" % round_number)


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return b"%s%c" % (encoded, number)


def field(number: int, value: bytes) -> bytes:
    """A length-delimited protobuf field."""
    return b"".join([varint(number << 3 | 2), varint(len(value)), value])


def as_uris(batch: Batch) -> bytes:
    """The `uris` of a Batch message."""
    return b"".join(field(2, url) for url in batch)


def as_sadd(batch: Batch) -> bytes:
    words = [b"SADD", b"seen", *batch]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)
