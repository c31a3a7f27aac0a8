"""A mail server's side of the milter protocol, for tests that need no whole mail server."""

import re
import struct

from helpers import connect

# Version 6, every action, and a reply to everything.
OFFER = struct.pack("!III", 6, 0x1FF, 0)
# Only ever named. Those that are set aside for examples count as private.
PUBLIC_ADDRESS = b"11.22.33.44"


def packet(command, data=b""):
    return (len(data) + 1).to_bytes(4) + command + data


def submit(address, mail, *recipients, login=None, sender="a@example.org"):
    """The verdict header's value, "rejected", or None."""
    head, _, body = mail.partition(b"\n\n")
    packets = [packet(b"O", OFFER), packet(b"C", b"stranger\x004\0\x19" + PUBLIC_ADDRESS + b"\0")]
    if login:
        packets.append(packet(b"D", b"M{auth_authen}\0%b\0" % login.encode()))
    packets.append(packet(b"M", b"<%b>\0" % sender.encode()))
    packets += (packet(b"R", b"<%b>\0" % each.encode()) for each in recipients)
    packets += (packet(b"L", line.replace(b": ", b"\0", 1) + b"\0") for line in head.split(b"\n"))
    packets += (packet(b"N"), packet(b"B", body), packet(b"E"), packet(b"Q"))
    with connect(address) as client:
        client.sendall(b"".join(packets))
        replies = client.makefile("rb").read()
    found = re.search(rb"X-Spamnb\0 ?([^\0]*)", replies)
    return found[1].decode() if found else "rejected" if b"550" in replies else None
