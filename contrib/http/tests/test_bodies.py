import gzip
import random
import tracemalloc
import zlib

import pytest
from tests.servers.driving import failure, output
from tests.servers.site import curl, request

from fishtools_http.bodies import UnreadableBody, decode, decompress

TEXT = random.Random(1).randbytes(30_000).hex().encode()


def test_nginxs_gzip_reads_as_in_curl(fst, nginx):
    site = nginx("gzip on; gzip_types *;")
    (site.root / "a.txt").write_bytes(TEXT)
    answer = output(request(fst, f"{site.url}/a.txt"))
    assert answer["headers"]["content-encoding"] == "gzip"
    assert answer["body"].encode() == curl("--compressed", f"{site.url}/a.txt").stdout == TEXT
    assert output(request(fst, f"{site.url}/a.txt", method="HEAD"))["body"] == ""


@pytest.mark.parametrize(
    ("encodings", "body"),
    [
        (["GZIP"], gzip.compress(TEXT) + b"\n"),
        (["x-gzip"], gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:])),
        (["deflate"], zlib.compress(TEXT)),
        (["deflate"], zlib.compress(TEXT, wbits=-15)),
        (["deflate", "gzip"], gzip.compress(zlib.compress(TEXT))),
    ],
    ids=["padded", "two-members", "deflate", "bare-deflate", "two-layers"],
)
def test_a_compressed_body_is_read_whole_or_not_at_all(encodings, body):
    assert decompress(body, encodings) == TEXT
    for length in (1, 2, 11, len(body) // 3, len(body) - 2):
        with pytest.raises(UnreadableBody, match=r"cut short|not valid"):
            decompress(body[:length], encodings)


@pytest.mark.parametrize(
    ("encoding", "body", "message"),
    [
        ("gzip", gzip.compress(TEXT)[:10_000], "was cut short"),
        ("gzip", gzip.compress(TEXT)[:-8] + bytes(8), "not valid gzip"),
        ("br", b"\x0b\x00\x80x\x03", "compressed with br"),
        (", ".join(["gzip"] * 6), b"x", "more than 5 times"),
    ],
    ids=["cut", "damaged", "brotli", "six-layers"],
)
def test_a_body_that_cannot_be_unpacked_fails_but_hides_no_status(fst, site, encoding, body, message):
    site.pages["/good"] = 200, {"Content-Encoding": encoding}, body
    site.pages["/bad"] = 503, {"Content-Encoding": encoding}, body
    assert message in failure(request(fst, f"{site.url}/good"))
    details = request(fst, f"{site.url}/bad").error["details"]
    assert (details["status"], message in details["body"]) == (503, True)


def test_a_small_body_that_unpacks_to_a_huge_one_is_refused_in_little_memory():
    packer = zlib.compressobj(1, wbits=31)
    inner = b"".join(packer.compress(bytes(2**20)) for _ in range(200)) + packer.flush()
    body = gzip.compress(inner)
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableBody, match="16 MiB"):
            decompress(body, ["gzip", "gzip"])
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("gb2312", "gbk", "朱镕基"),
        ("GBK", "gb18030", "㐀𠀀"),
        ("x-gbk", "gbk", "中文"),
        ("big5", "cp950", "裏€"),
        ("euc-kr", "cp949", "똠"),
        ("shift_jis", "cp932", "①髙"),
        ("iso-8859-1", "cp1252", "“é€”"),
        ("iso-8859-1", "latin-1", "é\x81"),
        ("us-ascii", "utf-8", "中文"),
        ("utf8mb4", "utf-8", "中文"),
        ("hex", "utf-8", "中文"),
        ("gbk", "utf-8-sig", "中文"),
        (None, "utf-16", "中文"),
        (None, "gbk", '<meta charset="gb2312">镕'),
        (None, "gbk", '<?xml version="1.0" encoding="GBK"?>镕'),
    ],
)
def test_a_character_set_is_read_as_a_browser_reads_it(charset, codec, text):
    assert decode(text.encode(codec), "text/html", charset) == text


def test_json_labelled_gb2312_may_hold_any_gbk_character(fst, site):
    site.pages["/a"] = 200, {"Content-Type": "application/json; charset=gb2312"}, '["镕"]'.encode("gbk")
    assert output(request(fst, f"{site.url}/a"))["body"] == ["镕"]


@pytest.mark.parametrize("codec", ["utf-8", "latin-1"])
def test_json_labelled_latin_1_may_be_utf_8(codec):
    assert decode('["café"]'.encode(codec), "application/json", "ISO-8859-1") == '["café"]'
