"""A TCP relay that resets its connections in the middle of the agent's messages."""

import asyncio
import socket
import struct
import threading
from urllib.parse import urlsplit


class Relay:
    """Passes on `allowance` bytes from the agent on each connection, and then resets it.

    With `swallow`, the first message that holds those bytes is lost with its connection.
    """

    def __init__(self, link):
        self.agent = urlsplit(link)
        self.allowance = float("inf")
        self.swallow = None
        self.cuts = 0
        self.loop = asyncio.new_event_loop()
        self.server = self.loop.run_until_complete(asyncio.start_server(self.relay, "127.0.0.1", 0))
        self.link = link.replace(self.agent.netloc, f"127.0.0.1:{self.server.sockets[0].getsockname()[1]}")
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        async def close():
            self.server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    async def relay(self, from_client, to_client):
        from_agent, to_agent = await asyncio.open_connection(self.agent.hostname, self.agent.port)

        async def pass_up():
            while data := await from_client.read(1 << 16):
                to_agent.write(data)
            to_agent.close()

        up = asyncio.create_task(pass_up())
        try:
            left = self.allowance
            while data := await from_agent.read(min(left, 1 << 16)):
                is_swallowed = self.swallow is not None and self.swallow in data
                if not is_swallowed:
                    to_client.write(data)
                    await to_client.drain()
                left -= len(data)
                if is_swallowed or left == 0:
                    self.swallow = None
                    self.cuts += 1
                    # Time for the client to read what came before, which a reset would discard.
                    await asyncio.sleep(0.05)
                    linger = struct.pack("ii", 1, 0)
                    to_client.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                    break
        except OSError:
            pass
        finally:
            up.cancel()
            to_client.transport.abort()
            to_agent.transport.abort()
