"""usage: packets.py FILE

Checks the lengths, padding and CRCs of every packet in a capture, without ibweave's code, and
prints each as a line of JSON. Unlike Wireshark 4.0, it knows XRC's header.
"""

import json
import struct
import sys
import zlib

SERVICES = {0x00: "RC", 0x20: "UC", 0x60: "UD", 0xA0: "XRC"}
OPERATIONS = """send-first send-middle send-last send-last+imm send-only send-only+imm
    write-first+reth write-middle write-last write-last+imm write-only+reth write-only+reth+imm
    read+reth response-first+aeth response-middle response-last+aeth response-only+aeth
    ack+aeth atomic-ack+aeth+original compare-swap+atomic fetch-add+atomic reserved
    send-last+ieth send-only+ieth""".split()
HEADERS = {
    "deth": (">II", "qkey", "source_qpn"),
    "xrceth": (">I", "srqn"),
    "reth": (">QII", "address", "rkey", "dma_length"),
    "atomic": (">QIQQ", "address", "rkey", "swap_add", "compare"),
    "aeth": (">BxH", "syndrome", "msn"),
    "original": (">Q", "original"),
    "imm": (">I", "immediate"),
    "ieth": (">I", "invalidated"),
}


def vcrc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0xD008 if crc & 1 else 0)
    return crc


VCRC_TABLE = [vcrc_of_byte(byte) for byte in range(256)]


def check_crcs(packet, bth_at):
    masked = bytearray(packet[:-6])
    masked[0] |= 0xF0
    masked[bth_at + 4] = 0xFF
    if bth_at > 8:
        masked[:12] = b"\xff" * 8 + b"\x6f\xff\xff\xff"
        masked[15] = 0xFF
    vcrc = 0xFFFF
    for byte in packet[:-2]:
        vcrc = vcrc >> 8 ^ VCRC_TABLE[vcrc & 0xFF ^ byte]
    assert packet[-6:] == struct.pack("<IH", zlib.crc32(masked), vcrc ^ 0xFFFF)


def decode(packet):
    vl, next_header, dlid, words, slid = struct.unpack_from(">BBHHH", packet)
    at = {2: 8, 3: 48}[next_header & 3]
    assert len(packet) == 4 * words + 2
    assert at == 8 or struct.unpack_from(">H", packet, 12)[0] == len(packet) - 50
    check_crcs(packet, at)

    opcode, flags, pkey, qpn, psn = struct.unpack_from(">BBHII", packet, at)
    service = SERVICES[opcode & 0xE0]
    operation, *headers = OPERATIONS[opcode & 0x1F].split("+")
    fields = dict(vl=vl >> 4, slid=slid, dlid=dlid, grh=at > 8, service=service, op=operation)
    fields.update(pkey=pkey, qpn=qpn, psn=psn & 0xFFFFFF, wants_ack=bool(psn >> 31))
    if service == "UD":
        headers.insert(0, "deth")
    if service == "XRC" and not ("response" in operation or "ack" in operation):
        headers.insert(0, "xrceth")
    at += 12
    for layout, *names in map(HEADERS.get, headers):
        fields.update(zip(names, struct.unpack_from(layout, packet, at)))
        at += struct.calcsize(layout)
    end = len(packet) - 6 - (flags >> 4 & 3)
    assert at <= end and not any(packet[end:-6])
    return dict(fields, length=end - at, payload=packet[at:end].hex())


def main():
    with open(sys.argv[1], "rb") as file:
        assert struct.unpack("=I16xI", file.read(24)) == (0xA1B23C4D, 197)
        while header := file.read(16):
            record = file.read(struct.unpack("=8xI4x", header)[0])
            assert struct.unpack_from(">8xBxH2xH", record) == (21, len(record), len(record) - 16)
            print(json.dumps(decode(record[16:])))


main()
