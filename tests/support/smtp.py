"""Both ends of a mail dialogue on real sockets: a next hop that records, and a raw client.

Neither shares any code with the proxy.
"""

import contextlib
import re
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field

PATIENCE = 20
EXTENSIONS = ("PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES")
XFORWARD = "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE"
XCLIENT = "XCLIENT NAME ADDR PORT PROTO HELO LOGIN"
DROP = "drop"
STALL = "stall"

_OUR_FIELDS = re.compile(rb"(?:X-(?:Spam|Filterd)-[\w-]+: [^\r\n]*\r\n)*")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def on_the_wire(message):
    """Stuffed, and with its final dot."""
    if message and not message.endswith(b"\r\n"):
        message += b"\r\n"
    return (b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\n"


@dataclass
class Received:
    mail: bytes  # the whole command
    rcpts: list = field(default_factory=list)
    data: bytes = b""
    connection: int = 0
    identity: list = field(default_factory=list)  # the PROXY, XCLIENT and XFORWARD lines in force
    encrypted: bool = False

    @property
    def recipients(self):
        return [re.search(rb"<(.*?)>", rcpt)[1].decode() for rcpt in self.rcpts]

    @property
    def unstamped(self):
        return self.data[_OUR_FIELDS.match(self.data).end() :]

    def header(self, name):
        head = self.data.partition(b"\r\n\r\n")[0]
        found = re.search(rb"(?im)^%b: ([^\r\n]*)" % re.escape(name.encode()), head)
        return found and found[1].decode()


class NextHop:
    """A mail server on a thread, which keeps what it accepts in `messages`.

    `script` maps a step to a reply, DROP or STALL, or to a list of them to use up in turn. A step
    is "CONNECT", the start of a command ("RCPT TO:<b@"), "BODY" (after 354), "DOT" or, over LMTP,
    "DOT address". It takes a bare LF as a line end, as the most lenient servers do.
    """

    def __init__(
        self,
        script=None,
        *,
        lmtp=False,
        extensions=EXTENSIONS,
        address=("127.0.0.1", 0),
        tls=None,
        expects_proxy=False,
    ):
        self.script = dict(script or {})
        self.lmtp, self.extensions, self.tls = lmtp, extensions, tls
        self.expects_proxy = expects_proxy
        self.messages, self.commands = [], []
        self.connections = self.final_dots = 0
        self._open = set()
        self._closed = threading.Event()
        self._listener = socket.create_server(address, family=_family(address), backlog=256)
        self.address = self._listener.getsockname()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def url(self):
        scheme = "lmtp" if self.lmtp else "smtp"
        if isinstance(self.address, str):
            return f"{scheme}://{self.address}"
        host, port = self.address[:2]
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

    @property
    def open_connections(self):
        return len(self._open)

    def hang_up(self):
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._closed.set()
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                visit = _Visit(self, connection, self.connections)
                threading.Thread(target=visit.run, daemon=True).start()

    def _scripted(self, step, default):
        action = next((each for key, each in [*self.script.items()] if step.startswith(key)), None)
        if isinstance(action, list):
            action = action.pop(0) if action else None
        if callable(action):
            action = action()
        if action == STALL:
            self._closed.wait()
        if action in (DROP, STALL):
            raise ConnectionAbortedError
        return action or default


class _Visit:
    def __init__(self, hop, connection, number):
        self.hop, self.number = hop, number
        self.handle = connection.dup()  # outlives a switch to TLS
        hop._open.add(self.handle)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.socket, self.lines = connection, connection.makefile("rb")
        self.identity, self.forwarded, self.message = [], [], None

    def run(self):
        with contextlib.suppress(OSError):
            if self.hop.expects_proxy:
                self.identity.append(self.lines.readline().rstrip())
            self.answer("CONNECT", "220 next.example.net ESMTP")
            while line := self.lines.readline():
                self.obey(line.rstrip(b"\r\n"))
        for each in (self.lines, self.socket, self.handle):
            each.close()
        self.hop._open.discard(self.handle)

    def answer(self, step, default, on_success=lambda: None):
        reply = self.hop._scripted(step, default)
        if succeeded := reply[0] == default[0] and reply[0] in "23":
            on_success()
        self.socket.sendall(reply.encode() + b"\r\n")
        if reply.startswith("421"):
            raise ConnectionAbortedError
        return succeeded

    def obey(self, line):
        self.hop.commands.append(line)
        step = line.decode("latin-1")
        verb = step.partition(" ")[0].upper()
        if verb == ("LHLO" if self.hop.lmtp else "EHLO"):
            lines = ["next.example.net", *self.hop.extensions, *["STARTTLS"] * bool(self.hop.tls)]
            self.answer(step, "".join(f"250-{each}\r\n" for each in lines) + "250 HELP")
        elif verb == "STARTTLS" and self.answer(step, "220 2.0.0 Go ahead"):
            self.lines.close()
            self.socket = self.hop.tls.wrap_socket(self.socket, server_side=True)
            self.lines = self.socket.makefile("rb")
        elif verb == "XCLIENT":
            self.answer(step, "220 next.example.net", lambda: self.identity.append(line))
        elif verb == "XFORWARD":
            self.answer(step, "250 2.0.0 Ok", lambda: self.forwarded.append(line))
        elif verb == "MAIL" and not self.message:
            if self.answer(step, "250 2.1.0 Sender ok"):
                self.message = Received(line, connection=self.number)
        elif verb == "RCPT" and self.message:
            self.answer(step, "250 2.1.5 Recipient ok", lambda: self.message.rcpts.append(line))
        elif verb == "DATA" and self.message and self.message.rcpts:
            if self.answer(step, "354 Go ahead"):
                self.take_message()
        elif verb in ("RSET", "HELO"):
            self.message, self.forwarded = None, []
            self.answer(step, "250 2.0.0 Ok")
        elif verb == "QUIT":
            self.answer(step, "221 2.0.0 Bye")
            raise ConnectionAbortedError
        elif verb != "STARTTLS":
            self.answer(step, "503 5.5.1 Not now")

    def take_message(self):
        self.hop._scripted("BODY", None)
        data = bytearray()
        while (line := self.lines.readline()) not in (b".\r\n", b".\n"):
            if not line:
                raise ConnectionAbortedError
            data += line.removeprefix(b".")
        self.hop.final_dots += 1
        message, self.message = self.message, None
        message.data = bytes(data)
        message.identity, self.forwarded = self.identity + self.forwarded, []
        message.encrypted = isinstance(self.socket, ssl.SSLSocket)
        if not self.hop.lmtp:
            self.answer("DOT", "250 2.0.0 Queued", lambda: self.hop.messages.append(message))
            return
        offered, message.rcpts = zip(message.rcpts, message.recipients, strict=True), []
        for rcpt, recipient in offered:

            def keep(rcpt=rcpt):
                message.rcpts.append(rcpt)
                if len(message.rcpts) == 1:
                    self.hop.messages.append(message)

            self.answer(f"DOT {recipient}", f"250 2.0.0 <{recipient}> Saved", keep)


class Dialogue:
    """A client that sends just what it is told. Replies are strings, "" once the server has left.

    `address` is (host, port) or a path. `preamble` is sent before the greeting is read.
    """

    def __init__(self, address, *, hello="EHLO client.example.org", preamble=b"", source=None):
        self.socket = socket.socket(_family(address))
        self.socket.settimeout(PATIENCE)
        if source:
            self.socket.bind((source, 0))
        self.socket.connect(address)
        self._lines = self.socket.makefile("rb")
        if preamble:
            self.write(preamble)
        self.greeting = self.reply()
        self.hello = self.say(hello) if hello and self.greeting.startswith("220") else ""

    @property
    def extensions(self):
        return [line[4:] for line in self.hello.split("\n")[1:]]

    def write(self, data):
        self.socket.sendall(data)

    def reply(self):
        lines = []
        with contextlib.suppress(ConnectionError):
            while not lines or lines[-1][3:4] == "-":
                lines.append(self._lines.readline().decode(errors="replace").rstrip("\r\n"))
        return "\n".join(lines)

    def say(self, command):
        self.write((command if isinstance(command, bytes) else command.encode()) + b"\r\n")
        return self.reply()

    def begin(self, recipients=("user@example.net",), sender="sender@example.org"):
        """Go as far as DATA. Returns the 354, or the first refusal."""
        for command in (f"MAIL FROM:<{sender}>", *(f"RCPT TO:<{each}>" for each in recipients)):
            if not (reply := self.say(command)).startswith("2"):
                return reply
        return self.say("DATA")

    def send(self, message, recipients=("user@example.net",), sender="sender@example.org"):
        """Returns the first refusal, or the first reply to the final dot."""
        if not (reply := self.begin(recipients, sender)).startswith("354"):
            return reply
        self.write(on_the_wire(message))
        return self.reply()

    def start_tls(self, context, name="localhost"):
        """The handshake alone: say STARTTLS first."""
        self._lines.close()
        self.socket = context.wrap_socket(self.socket, server_hostname=name)
        self._lines = self.socket.makefile("rb")

    def close(self):
        self._lines.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _family(address):
    if isinstance(address, str):
        return socket.AF_UNIX
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET
