"""Where the named data sets are published."""

from bench.data.named.download import Source

_FASHION = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
FASHION_FILES = [f"{part}-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1") for part in ("train", "t10k")]

SOURCES = {
    "sms": Source(
        {
            "https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip": (
                "sha256:1587ea43e58e82b14ff1f5425c88e17f8496bfcdb67a583dbff9eefaf9963ce3"
            )
        },
        "SMSSpamCollection",
        "59cce9ccecf9e333cad462cb31d0ae19a36588cef86f194f112ddb14f30a2343",
    ),
    "17flowers": Source(
        {"https://www.robots.ox.ac.uk/~vgg/data/flowers/17/17flowers.tgz": "md5:b59a65d8d1a99cd66944d474e1289eab"},
        "image_*.jpg",
        "d728bf636d4bf50b596e50284e3b660b7cf44aef6707f6eafded7178a71aea4a",
    ),
    "faces94": Source(
        {"http://cmp.felk.cvut.cz/~spacelib/faces/faces94.zip": None},
        "*.*.jpg",
        "39639bcb94496f6b563f19d9bc305eaa1563457c1eafcb1a691d57000e7e727e",
    ),
    "emotions": Source(
        {"http://web.eecs.umich.edu/~mihalcea/downloads/AffectiveText.Semeval.2007.tar.gz": None},
        "affectivetext_*.[xe]m*",  # the headlines (.xml) and their scores (.emotions.gold)
        "102b0d7dd36b4cfc8f8fbd49c6f599b4758a1d9c2ed59a37fbaa576af85d6761",
    ),
    "fashion_mnist": Source(
        {f"{_FASHION}/{name}": None for name in FASHION_FILES},
        "*-ubyte.gz",
        "a6685acad63fe7c9d9513b4517f2ba2e19070d606fa5eaad4ea99026affd1770",
    ),
}
