"""The share of one thread's CPU time that is spent outside the encoder: shares.py TEXTS"""

import io
import sys
import time

from inputs import articles, take

import rstray
from rstray.formats.writing import Writer
from rstray.inference.backend import OnnxBackend


def main(location: str) -> None:
    encode, inside = OnnxBackend.encode, []

    def timed(*arguments):
        started = time.thread_time()
        outputs = encode(*arguments)
        inside.append(time.thread_time() - started)
        return outputs

    OnnxBackend.encode = timed
    parser, texts = rstray.load(threads=1), take(articles(location), 50_000)
    started = time.thread_time()
    Writer().to_stream(parser.pipe(texts), io.BytesIO())
    print(f"{1 - sum(inside) / (time.thread_time() - started):.0%} outside the encoder")


if __name__ == "__main__":
    main(*sys.argv[1:])
