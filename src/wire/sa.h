/*
 * Subnet administration's records. rdma-core has the packet, the PathRecord and the
 * MCMemberRecord; this adds the rest, each padded to a multiple of 8 bytes as it is in a table.
 */
#pragma once

#include "wire/smp.h"

#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>

/* A MAD's status, for one of UMAD_SA_STATUS_*. */
#define SA_STATUS(name) (UMAD_SA_STATUS_##name << 8)

#define SA_CAP_MASK2_SEND_ONLY_FULL_MEMBER BIT(12)
#define SA_CAP_MASK2_LINK_WIDTH_2X BIT(13)
#define SA_CAP_MASK2_LINK_SPEED_HDR BIT(15)
#define SA_CAP_MASK2_LINK_SPEED_NDR BIT(17)

/* The Q_Key of IPoIB's groups, as OpenSM makes them. */
#define IPOIB_QKEY 0x0b1b
/* The third and fourth bytes of an MGID that an SA has made up. */
#define MGID_SIGNATURE_SA 0xa01b

/* Bits of the component masks. An MTU, a rate or a lifetime goes with its selector. */
enum {
	PATH_SERVICE_ID = BIT(0) | BIT(1),
	PATH_DGID = BIT(2),
	PATH_SGID = BIT(3),
	PATH_DLID = BIT(4),
	PATH_SLID = BIT(5),
	PATH_RAW_TRAFFIC = BIT(6),
	PATH_TRAFFIC_CLASS = BIT(10),
	PATH_REVERSIBLE = BIT(11),
	PATH_NUMB_PATH = BIT(12),
	PATH_PKEY = BIT(13),
	PATH_QOS_CLASS = BIT(14),
	PATH_MTU = BIT(16) | BIT(17),
	PATH_RATE = BIT(18) | BIT(19),
	PATH_LIFETIME = BIT(20) | BIT(21),

	MULTIPATH_SERVICE_ID = BIT(16) | BIT(21),
	MULTIPATH_COUNTS = BIT(19) | BIT(20),

	SERVICE_ID = BIT(0),
	SERVICE_GID = BIT(1),
	SERVICE_PKEY = BIT(2),
	SERVICE_LEASE = BIT(4),
	SERVICE_NAME = BIT(6),
};

/* An MTU, a rate or a lifetime, under the selector "exactly". */
static inline u8 sa_exactly(u8 code)
{
	return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, code);
}

/* The rate codes from 2 up, in units of 0.1 Gb/s; 0 for any other. */
static inline unsigned int sa_rate(u8 code)
{
	static const u16 rates[] = { 0,	   0,	 25,  100,  300,  50,	200,  400,  600,
				     800,  1200, 140, 560,  1120, 1680, 250,  1000, 2000,
				     3000, 280,	 500, 4000, 6000, 8000, 12000 };

	return code < ARRAY_SIZE(rates) ? rates[code] : 0;
}

/* The records that hold an SMP's attribute begin with a LID, and with what else names them. */
struct sa_node_record {
	__be16 lid;
	u8 reserved[2];
	u8 node_info[40];
	u8 description[64];
	u8 pad[4];
};
_Static_assert(sizeof(struct sa_node_record) == 112, "NodeRecord");

struct sa_port_record {
	__be16 lid;
	u8 port;
	u8 options;
	u8 port_info[64];
	u8 pad[4];
};
_Static_assert(sizeof(struct sa_port_record) == 72, "PortInfoRecord");

/* In a PortInfoRecord's modifier: a capability mask matches if it has the wanted bits. */
#define SA_MATCH_CAP_MASK_BITS BIT(31)
#define SA_MATCH_CAP_MASK2_BITS BIT(30)

struct sa_switch_record {
	__be16 lid;
	u8 reserved[2];
	u8 switch_info[20];
};
_Static_assert(sizeof(struct sa_switch_record) == 24, "SwitchInfoRecord");

/* A block of a forwarding, P_Key, GUID or arbitration table, or an SL-to-VL table in 8 bytes. */
struct sa_table_record {
	__be16 lid;
	u8 index[6];
	u8 block[64];
};
_Static_assert(sizeof(struct sa_table_record) == 72, "a table's record");

struct sa_link_record {
	__be16 from_lid;
	u8 from_port;
	u8 to_port;
	__be16 to_lid;
	u8 pad[2];
};
_Static_assert(sizeof(struct sa_link_record) == 8, "LinkRecord");

struct sa_sm_record {
	__be16 lid;
	u8 reserved[2];
	u8 sm_info[21];
	u8 pad[7];
};
_Static_assert(sizeof(struct sa_sm_record) == 32, "SMInfoRecord");

#define SA_LEASE_FOR_EVER UINT32_MAX

struct sa_service_record {
	__be64 id;
	struct ib_gid gid;
	__be16 pkey;
	u8 reserved[2];
	__be32 lease; /* in seconds */
	u8 key[16];
	u8 name[64];
	u8 data[64];
};
_Static_assert(sizeof(struct sa_service_record) == 176, "ServiceRecord");

struct sa_multipath_record {
	u8 shared[13]; /* as in a PathRecord, from RawTraffic to PacketLifeTime */
	u8 service_id_high;
	u8 independence;
	u8 sgid_count;
	u8 dgid_count;
	u8 service_id_low[7];
	struct ib_gid gids[]; /* the sources, then the destinations */
};
_Static_assert(sizeof(struct sa_multipath_record) == 24, "MultiPathRecord");

/* In an InformInfo, all ones in a field mean "any". */
struct sa_inform_info {
	struct ib_gid gid;
	__be16 first_lid, last_lid;
	u8 reserved[2];
	u8 is_generic;
	u8 subscribe;
	__be16 type;
	__be16 trap_number;	  /* or a vendor's DeviceID */
	__be32 qpn_response_time; /* 24 bits, 3 reserved and 5 */
	__be32 producer;	  /* 24 bits; or a VendorID */
	u8 pad[4];
};
_Static_assert(sizeof(struct sa_inform_info) == 40, "InformInfo");

struct sa_inform_record {
	struct ib_gid subscriber;
	__be16 number;
	u8 reserved[6];
	struct sa_inform_info info;
};
_Static_assert(sizeof(struct sa_inform_record) == 64, "InformInfoRecord");

#define SA_NOTICE_SUBNET_MANAGEMENT 3
#define SA_PRODUCER_CLASS_MANAGER 4
/* Where the details of traps 64 to 67 have the GID that they are about. */
#define SA_NOTICE_SUBJECT 6

struct sa_notice {
	struct smp_notice smp;
	struct ib_gid issuer_gid;
};
_Static_assert(sizeof(struct sa_notice) == 80, "Notice");
