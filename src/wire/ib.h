/* InfiniBand's addresses, keys, sequence numbers and packet sizes. */
#pragma once

#include "base/endian.h"

#define IB_LID_UNICAST_MAX 0xbfff
#define IB_LID_MULTICAST_MIN 0xc000
#define IB_LID_PERMISSIVE 0xffff

#define IB_DEFAULT_SUBNET_PREFIX 0xfe80000000000000ULL

#define IB_PKEY_DEFAULT 0xffff
#define IB_PKEY_FULL_MEMBER 0x8000
#define IB_PKEY_PARTITION 0x7fff

#define IB_QPN_MASK 0xffffff
#define IB_QPN_MULTICAST 0xffffff
#define IB_QPN_GSI 1
#define IB_QKEY_GSI 0x80010000
/* A work request's Q_Key with this bit stands for the QP's own. */
#define IB_QKEY_CONTROLLED 0x80000000

#define IB_PSN_MASK 0xffffff
#define IB_MAX_MESSAGE (1ULL << 31)

enum {
	IB_LRH_BYTES = 8,
	IB_GRH_BYTES = 40,
	IB_BTH_BYTES = 12,
	IB_DETH_BYTES = 8,
	IB_RETH_BYTES = 16,
	IB_AETH_BYTES = 4,
	IB_ATOMIC_ETH_BYTES = 28,
	IB_ATOMIC_ACK_ETH_BYTES = 8,
	IB_IMMDT_BYTES = 4,
	IB_ICRC_BYTES = 4,
	IB_MAD_BYTES = 256,
	/* What the data counters see of every packet. They leave out the VCRC. */
	IB_PACKET_OVERHEAD = IB_LRH_BYTES + IB_BTH_BYTES + IB_ICRC_BYTES,
	IB_MAD_PACKET_BYTES = IB_PACKET_OVERHEAD + IB_DETH_BYTES + IB_MAD_BYTES,
};

struct ib_gid {
	__be64 prefix;
	__be64 guid;
};
_Static_assert(sizeof(struct ib_gid) == 16, "GID");

#define IB_GRH_VERSION 6
#define IB_GRH_NEXT_HEADER 0x1b

struct ib_grh {
	__be32 version_class_flow; /* 4, 8 and 20 bits */
	__be16 payload_length;
	u8 next_header;
	u8 hop_limit;
	struct ib_gid sgid;
	struct ib_gid dgid;
};
_Static_assert(sizeof(struct ib_grh) == IB_GRH_BYTES, "GRH");

static inline bool ib_gid_equal(const struct ib_gid *a, const struct ib_gid *b)
{
	return a->prefix == b->prefix && a->guid == b->guid;
}

static inline bool ib_gid_is_multicast(const struct ib_gid *gid)
{
	return be64_to_cpu(gid->prefix) >> 56 == 0xff;
}

static inline bool ib_lid_is_multicast(u16 lid)
{
	return lid >= IB_LID_MULTICAST_MIN && lid != IB_LID_PERMISSIVE;
}

/* Two P_Keys match if they name one valid partition and either is a full member. */
static inline bool ib_pkeys_match(u16 a, u16 b)
{
	return (a & IB_PKEY_PARTITION) && !((a ^ b) & IB_PKEY_PARTITION) &&
	       ((a | b) & IB_PKEY_FULL_MEMBER);
}

static inline u32 ib_psn_add(u32 psn, u32 packets)
{
	return (psn + packets) & IB_PSN_MASK;
}

/* How far @to is ahead of @from. Half of all PSNs are ahead, and half behind. */
static inline u32 ib_psn_distance(u32 from, u32 to)
{
	return (to - from) & IB_PSN_MASK;
}

#define IB_PSN_WINDOW BIT(23)

/* @mtu is PortInfo's code, and enum ibv_mtu: 1 for 256 bytes to 5 for 4096. */
static inline u32 ib_mtu_bytes(u8 mtu)
{
	return 128U << mtu;
}

static inline u32 ib_packets(u64 length, u8 mtu)
{
	return length ? ((length - 1) >> (7 + mtu)) + 1 : 1;
}

/* The specification's timers count 4.096 microseconds times a power of two. */
static inline u64 ib_timeout_ns(u8 exponent)
{
	return 4096ULL << (exponent & 31);
}
