"""Latency, throughput and overload of `rstray serve`: serving.py TEXTS [OVERLOAD_SECONDS]

It starts its own server on loopback, and shares the cores with it. Use a quiet machine.
"""

import asyncio
import statistics
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle, islice

import aiohttp
import psutil
from inputs import count_words, snippets

import rstray

PORT = 8765
URL = f"http://127.0.0.1:{PORT}"


async def post(session: aiohttp.ClientSession, text: str) -> int:
    async with session.post(f"{URL}/parse", json={"text": text}) as answer:
        await answer.read()
        return answer.status


async def latency(session: aiohttp.ClientSession, texts: list[str]) -> None:
    parser, own, served = rstray.load(threads=1), [], []
    for text in texts:
        started = time.perf_counter()
        parser(text)
        own.append((parsed := time.perf_counter()) - started)
        await post(session, text)
        served.append(time.perf_counter() - parsed)
    model, endpoint = (1000 * statistics.median(times) for times in (own, served))
    print(f"lone request: {endpoint:.1f} ms at the median; the model alone {model:.1f} ms")


async def throughput(session: aiohttp.ClientSession, texts: list[str], clients: int) -> float:
    """Requests a second, from clients that each send the next when they have an answer."""
    waiting = iter(texts)

    async def client() -> None:
        for text in waiting:
            if (status := await post(session, text)) != 200:
                sys.exit(f"status {status}")

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return len(texts) / (time.perf_counter() - started)


async def overload(
    session: aiohttp.ClientSession, texts: list[str], rate: float, seconds: int, server: int
) -> None:
    """Requests at a fixed rate, answered or not."""
    statuses: Counter[int] = Counter()
    memory, started = [], time.perf_counter()

    async def send(text: str) -> None:
        statuses.update([await post(session, text)])

    async with asyncio.TaskGroup() as group:
        for number, text in enumerate(islice(cycle(texts), int(rate * seconds))):
            await asyncio.sleep(started + number / rate - time.perf_counter())
            group.create_task(send(text))
            if number >= len(memory) * rate * seconds / 10:
                family = [psutil.Process(server), *psutil.Process(server).children(recursive=True)]
                memory.append(sum(member.memory_info().rss for member in family) >> 20)
    print(f"{rate:.0f} requests/s for {seconds} s: {dict(statuses)}; MiB resident: {memory}")


async def measure(location: str, seconds: int, server: int) -> None:
    short, long = (list(islice(snippets(location, n), 150_000 // n)) for n in (100, 1000))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await latency(session, short[:200])
        await throughput(session, short, 16)  # while the replicas scale up
        for texts, clients in ((short, 32), (long, 6)):
            rate, words = await throughput(session, texts, clients), count_words(texts)
            parser, started = rstray.load(), time.perf_counter()
            sum(1 for _ in parser.pipe(texts))
            direct = len(texts) / (time.perf_counter() - started)
            print(
                f"{words // len(texts)}-word requests: {rate * words / len(texts):,.0f} words/s, "
                f"{rate / direct:.0%} of `pipe`",
                flush=True,
            )
        if seconds:
            await overload(session, long, 2 * rate, seconds, server)


def main(location: str, seconds: str = "600") -> None:
    command = [sys.executable, "-m", "rstray", "serve", "--port", str(PORT)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            if "serving on" not in (line := server.stderr.readline()):
                sys.exit(line)
            asyncio.run(measure(location, int(seconds), server.pid))
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
