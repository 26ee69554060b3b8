/*
 * The quick way through a umad file. A subnet manager's sweep is a few hundred thousand plain MADs,
 * and a request to the daemon for each write() and read() would cost more than all the rest.
 *
 * A record is one such MAD behind the 64-byte header, as the program reads or writes it.
 *
 * Writing: a record that the daemon is sure to accept goes as a report, without waiting. A write
 * that went by request is answered with struct umad_permit, which tells what is sure.
 *
 * Reading: the daemon puts whole records in the file's pipe, and the program reads them from there.
 * Any other message, and all behind it, must be asked for; the usual one-byte token then follows
 * the last record. A read() without room for a record always asks, and ends the use of records.
 */
#pragma once

#include "wire/ib.h"

/* libibumad, whose layouts of MADs we use, has its own structure of this name. */
#define ib_user_mad kernel_ib_user_mad
#include <rdma/ib_user_mad.h>
#undef ib_user_mad

#include "wire/mad.h"

#define UMAD_MAX_AGENTS 32

struct umad_record {
	struct ib_user_mad_hdr hdr;
	union mad mad;
};
_Static_assert(sizeof(struct umad_record) == 64 + IB_MAD_BYTES, "no padding");

struct umad_report {
	u64 file;
	struct umad_record record;
};

struct umad_permit {
	u8 port; /* its number, which a directed route starts with; 0 if records are not in use */
};
