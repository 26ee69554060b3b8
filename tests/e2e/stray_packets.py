"""usage: stray_packets.py FROM TO QPN COUNT [acks]: sends a lab machine packets that it must drop."""

import socket
import struct
import sys
import zlib

source, target, qpn, count = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sender.bind((source, 0))


def sealed(opcode, dest_qpn, rest=b""):
    bth = struct.pack("!BBHII", opcode, 0, 0xFFFF, dest_qpn, 0)
    length = 8 + len(bth) + len(rest) + 4
    ip = struct.pack("!BBHHHBBH", 0x45, 0xFF, 20 + length, 0x1234, 0x4000, 0xFF, 17, 0xFFFF)
    ip += socket.inet_aton(source) + socket.inet_aton(target)
    udp = struct.pack("!HHHH", sender.getsockname()[1], 4791, length, 0xFFFF)
    masked = b"\xff" * 8 + ip + udp + bth[:4] + b"\xff" + bth[5:] + rest
    return bth + rest + struct.pack("<I", zlib.crc32(masked))


SEND_ONLY, WRITE_ONLY, ACKNOWLEDGE, UD_SEND_ONLY = 4, 10, 17, 100
CM_MAD = bytes([1, 7, 2, 3]).ljust(256, b"\0")
packets = [
    b"short",
    sealed(SEND_ONLY, qpn, b"data").replace(b"data", b"date"),
    sealed(WRITE_ONLY, qpn),  # without its RETH
    sealed(SEND_ONLY, qpn ^ 0x100),
    sealed(SEND_ONLY, qpn, b"data"),  # from one who is not the peer
    sealed(UD_SEND_ONLY, 1, struct.pack("!II", 0x1234, 1) + CM_MAD),  # with a wrong Q_Key
]
if "acks" in sys.argv:
    packets = [sealed(ACKNOWLEDGE, qpn, struct.pack("!I", 0x1F000001))]
for packet in packets * count:
    sender.sendto(packet, (target, 4791))
