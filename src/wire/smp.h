/* Subnet management: its tables' blocks, and the Notice with the details of an SMA's traps. */
#pragma once

#include "wire/mad.h"

#define SMP_CLASS_VERSION 1

/* The entries in one block of each table. */
#define LFT_BLOCK_LIDS 64
#define MFT_BLOCK_LIDS 32
#define MFT_POSITION_PORTS 16
#define PKEY_BLOCK_ENTRIES 32

#define NOTICE_GENERIC 0x80

enum notice_type {
	NOTICE_URGENT = 1,
	NOTICE_SECURITY = 2,
	NOTICE_INFORMATIONAL = 4
};

/* Trap 128. */
struct notice_link_change {
	__be16 lid;
} __attribute__((packed));

/* Trap 129. */
struct notice_link_integrity {
	__be16 reserved;
	__be16 lid;
	u8 port;
} __attribute__((packed));

/* Trap 144. */
struct notice_local_change {
	__be16 reserved1;
	__be16 lid;
	u8 reserved2;
	u8 other_changes;
	__be32 cap_mask;
	__be16 change_flags;
	__be16 cap_mask2;
} __attribute__((packed));

/* Trap 256. The rest, which tells of a directed route, is optional. */
struct notice_bad_mkey {
	__be16 reserved1;
	__be16 lid;
	__be16 dr_slid;
	u8 method;
	u8 reserved2;
	__be16 attr_id;
	__be32 attr_mod;
	__be64 mkey;
} __attribute__((packed));

/* Traps 257 and 258. */
struct notice_bad_key {
	__be16 reserved;
	__be16 slid, dlid;
	__be32 key;
	__be32 sl_source_qpn; /* 4 bits, 4 reserved, and 24 */
	__be32 dest_qpn;
	u8 sgid[16], dgid[16];
} __attribute__((packed));

struct smp_notice {
	u8 type;
	u8 producer[3]; /* the node's type */
	__be16 trap;
	__be16 issuer_lid;
	__be16 toggle_count;
	union {
		struct notice_link_change link_change;
		struct notice_link_integrity link_integrity;
		struct notice_local_change local_change;
		struct notice_bad_mkey bad_mkey;
		struct notice_bad_key bad_key;
		u8 details[54];
	};
};
_Static_assert(sizeof(struct smp_notice) == UMAD_LEN_SMP_DATA, "Notice");
