"""usage: packets.py FILE

Checks the lengths, padding and CRCs of every packet in a capture, without ibweave's code, and
prints each as a line of JSON. Unlike Wireshark 4.0, it knows XRC's header.
"""

import json
import struct
import sys
import zlib

ETHERNET, ERF = 1, 197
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


def decode_frame(frame):
    at, vlan, source_port = 14, 0, None
    if frame[12:14] == b"\x81\x00":
        at, vlan = 18, struct.unpack_from(">H", frame, 14)[0] & 0xFFF
    network = {b"\x89\x15": "v1", b"\x08\x00": "IPv4", b"\x86\xdd": "IPv6"}[frame[at - 2 : at]]
    packet = frame[at:]
    masked = bytearray(packet[:-4])
    if network == "IPv4":
        at = 20
        assert struct.unpack_from(">H", packet, 2)[0] == len(packet)
        assert sum(struct.unpack_from(">10H", packet)) % 0xFFFF == 0
        masked[1] = masked[8] = masked[10] = masked[11] = 0xFF
    else:
        at = 40
        assert struct.unpack_from(">H", packet, 4)[0] == len(packet) - at
        masked[:4] = b"\x6f\xff\xff\xff"
        masked[7] = 0xFF
    if network != "v1":
        source_port, port, length = struct.unpack_from(">HHH", packet, at)
        assert source_port >= 0xC000 and port == 4791 and length == len(packet) - at
        masked[at + 6 : at + 8] = b"\xff\xff"
        at += 8
    masked[at + 4] = 0xFF
    assert packet[-4:] == struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))
    return dict(network=network, vlan=vlan, udp_sport=source_port, **decode_transport(packet[at:-4]))


def decode(packet):
    vl, next_header, dlid, words, slid = struct.unpack_from(">BBHHH", packet)
    at = {2: 8, 3: 48}[next_header & 3]
    assert len(packet) == 4 * words + 2
    assert at == 8 or struct.unpack_from(">H", packet, 12)[0] == len(packet) - 50
    check_crcs(packet, at)
    return dict(vl=vl >> 4, slid=slid, dlid=dlid, grh=at > 8, **decode_transport(packet[at:-6]))


def decode_transport(packet):
    opcode, flags, pkey, qpn, psn = struct.unpack_from(">BBHII", packet)
    service = SERVICES[opcode & 0xE0]
    operation, *headers = OPERATIONS[opcode & 0x1F].split("+")
    fields = dict(service=service, op=operation)
    fields.update(pkey=pkey, qpn=qpn, psn=psn & 0xFFFFFF, wants_ack=bool(psn >> 31))
    if service == "UD":
        headers.insert(0, "deth")
    if service == "XRC" and not ("response" in operation or "ack" in operation):
        headers.insert(0, "xrceth")
    at = 12
    for layout, *names in map(HEADERS.get, headers):
        fields.update(zip(names, struct.unpack_from(layout, packet, at)))
        at += struct.calcsize(layout)
    end = len(packet) - (flags >> 4 & 3)
    assert at <= end and not any(packet[end:])
    return dict(fields, length=end - at, payload=packet[at:end].hex())


def main():
    with open(sys.argv[1], "rb") as file:
        magic, link_type = struct.unpack("=I16xI", file.read(24))
        assert magic == 0xA1B23C4D and link_type in (ETHERNET, ERF)
        while header := file.read(16):
            record = file.read(struct.unpack("=8xI4x", header)[0])
            if link_type == ETHERNET:
                print(json.dumps(decode_frame(record)))
                continue
            assert struct.unpack_from(">8xBxH2xH", record) == (21, len(record), len(record) - 16)
            print(json.dumps(decode(record[16:])))


main()
