"""The content of an opaque-signed S/MIME message. The signature is not looked at."""

# Identifiers in BER: the signedData that wraps all, and the data inside it.
_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
_DATA = bytes.fromhex("06092a864886f70d010701")
_EXPLICIT, _OCTETS, _CHUNKED_OCTETS = 0xA0, 0x04, 0x24
_MAX_CHUNKS = 20_000


def signed_content(data: bytes) -> bytes:
    """As much of it as is there: ASN.1 libraries refuse input that a size limit has cut short."""
    position = data.find(_DATA, 0, 256)
    if position < 0 or _SIGNED_DATA not in data[:position]:
        return b""
    position += len(_DATA)
    chunks = []
    for _ in range(_MAX_CHUNKS):
        if len(head := data[position : position + 2]) < 2:
            break
        tag, length = head
        position += 2
        if length & 0x80:
            digits = data[position : position + (length & 0x7F)]
            position, length = position + len(digits), int.from_bytes(digits)
        if tag == _OCTETS:
            chunks.append(data[position : (position := position + length)])
        elif chunks or tag not in (_EXPLICIT, _CHUNKED_OCTETS):
            break
    return b"".join(chunks)
