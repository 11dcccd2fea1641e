"""aiosmtpd's server, with its set-up, command loop, timer and TLS upgrade replaced.

This is the only module that reaches below aiosmtpd's public interface, hence the pinned version.
Unlike the stock class, a fault of ours is a 421, a hang-up or time-out never interrupts a command
that is under way, and replies to pipelined commands go out in one write.
"""

import asyncio
import logging
import math
import socket
import ssl
from collections.abc import Iterator
from time import monotonic
from typing import Any, AnyStr, ClassVar, cast

from aiosmtpd.proxy_protocol import ProxyData, get_proxy
from aiosmtpd.smtp import SMTP, Session

from filterd.smtp.commands import MAX_COMMAND_BYTES, Refusal, split_command
from filterd.smtp.upload import PIECE_BYTES, Upload

_MAX_IDLE_COMMANDS = 100
_MIN_BYTES_A_SECOND = 500
_HANDSHAKE_SECONDS = 30
_USEFUL_VERBS = ("MAIL", "RCPT", "DATA")

log = logging.getLogger("filterd")


class Farewell(Exception):
    """Its text, if any, is the last reply before the connection closes."""


class Connection(SMTP):
    verbs: ClassVar[tuple[str, ...]] = ()
    session: Session
    transport: asyncio.Transport

    _auth_required = False
    _handle_hooks = {}  # noqa: RUF012
    _input = b""
    _deadline = math.inf
    _idle_commands = 0

    def __init_subclass__(cls) -> None:
        cls._smtp_methods = {verb: getattr(cls, f"smtp_{verb}") for verb in cls.verbs}

    def __init__(self, loop: asyncio.AbstractEventLoop, idle_seconds: float) -> None:
        # SMTP.__init__ inspects the class anew for each connection, and looks up our name in DNS.
        self.loop = loop
        self._reader = asyncio.StreamReader(PIECE_BYTES // 2, loop)
        asyncio.StreamReaderProtocol.__init__(self, self._reader, loop=loop)
        self.session = Session(loop)
        self._idle_seconds = idle_seconds
        self._output: list[bytes] = []
        self._is_open = False

    async def greet(self) -> None:
        raise NotImplementedError

    def between_commands(self) -> None:
        """May raise Farewell."""
        raise NotImplementedError

    async def serve(self, accepted: socket.socket) -> None:
        try:
            await self.loop.connect_accepted_socket(lambda: self, accepted)
            await self.greet()
            while True:
                self.between_commands()
                await self._obey(await self._read_line())
        except Farewell as farewell:
            self.hang_up(str(farewell))
        except OSError:
            self.hang_up("")
        except Exception:
            log.exception("a session failed")
            self.hang_up("421 4.3.0 Local problem, try again later")

    def say(self, reply: str | bytes) -> None:
        """Queue a line, or a reply's wire form. It is sent when we next wait for the client."""
        self._output.append(reply if isinstance(reply, bytes) else reply.encode() + b"\r\n")

    async def push(self, status: AnyStr) -> None:
        self.say(status)

    def hang_up(self, reply: str) -> None:
        if self._is_open:
            if reply:
                self.say(reply)
            self._flush()
            self._is_open = False
            if self.transport.get_write_buffer_size():  # it is not reading, so do not wait for it
                self.transport.abort()
            else:
                self.transport.close()
            self._reader.set_exception(ConnectionAbortedError())

    @property
    def is_waiting(self) -> bool:
        """Whether it is the client's turn."""
        return self._deadline < math.inf

    def check_deadline(self, now: float) -> None:
        if now > self._deadline:
            self.hang_up("421 4.4.2 Timed out waiting for you")

    def pipelined_lines(self) -> Iterator[bytes]:
        """The commands that have already arrived, without taking them."""
        start = 0
        while (end := self._input.find(b"\n", start)) >= 0:
            yield self._input[start:end]
            start = end + 1

    async def receive(self, upload: Upload) -> None:
        """Read to the final dot. Each byte buys a little time, so a trickle cannot last."""
        self._idle_commands = 0
        deadline = monotonic() + self._idle_seconds
        data, self._input = self._input, b""
        while not data or (rest := upload.feed(data)) is None:
            bought = len(data) / _MIN_BYTES_A_SECOND
            deadline = min(deadline + bought, monotonic() + self._idle_seconds)
            if len(data) >= PIECE_BYTES:
                await asyncio.sleep(0)
            data = await self._read(deadline)
        self._input = rest

    async def read_proxy_header(self) -> ProxyData:
        self._deadline = monotonic() + min(_HANDSHAKE_SECONDS, self._idle_seconds)
        try:
            return await get_proxy(self._reader)
        except EOFError:
            raise Farewell from None
        finally:
            self._deadline = math.inf

    async def start_tls(self, context: ssl.SSLContext) -> None:
        self._flush()
        # RFC 3207 section 4.2: what came in the clear is dropped, with no await before the switch.
        self._input = b""
        stream: Any = self._reader
        stream._buffer.clear()
        stream._paused = False
        stream._transport = None
        self._over_ssl = True
        self._is_open = False  # nothing may be said during the handshake
        seconds = min(_HANDSHAKE_SECONDS, self._idle_seconds)
        transport = await self.loop.start_tls(
            self.transport, self, context, server_side=True, ssl_handshake_timeout=seconds
        )
        self.transport = stream._transport = cast(asyncio.Transport, transport)
        self._is_open = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._reader.set_transport(transport)
        self._is_open = True

    def connection_lost(self, error: Exception | None) -> None:
        self._is_open = False
        asyncio.StreamReaderProtocol.connection_lost(self, None)

    def eof_received(self) -> bool | None:
        return asyncio.StreamReaderProtocol.eof_received(self)

    async def _obey(self, line: bytes) -> None:
        try:
            verb, argument = split_command(line)
            if verb not in self._smtp_methods:
                raise Refusal("500 5.5.1 Command not recognised")
            await self._smtp_methods[verb](self, argument)
            if verb in _USEFUL_VERBS:
                return
        except Refusal as refusal:
            self.say(str(refusal))
        self._idle_commands += 1
        if self._idle_commands > _MAX_IDLE_COMMANDS:
            raise Farewell("421 4.7.0 Too many commands without a message")

    async def _read_line(self) -> bytes:
        if b"\n" not in self._input:
            deadline = monotonic() + self._idle_seconds
            while b"\n" not in self._input:
                # Enough of an overlong line is kept to see that it is one.
                self._input = self._input[: MAX_COMMAND_BYTES + 1] + await self._read(deadline)
        line, _, self._input = self._input.partition(b"\n")
        return line

    async def _read(self, deadline: float) -> bytes:
        self._flush()
        self._deadline = deadline
        try:
            if self._paused:  # type: ignore[attr-defined]
                await self._drain_helper()  # type: ignore[attr-defined]
            if data := await self._reader.read(PIECE_BYTES):
                return data
            raise Farewell
        finally:
            self._deadline = math.inf

    def _flush(self) -> None:
        if self._output and self._is_open and not self.transport.is_closing():
            self.transport.write(b"".join(self._output))
        self._output.clear()
