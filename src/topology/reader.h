/*
 * The parts of topology_read(). A line belongs to a record (read_record.c), to a port listing
 * (read_listing.c) or to ibsim's directives (read.c). Any other line is a banner, a prompt or a
 * warning, and is skipped. Once all are read, resolve.c joins the cables' ends and checks them.
 */
#pragma once

#include "topology/build.h"

#define UNKNOWN_WIDTH 0
#define UNKNOWN_SPEED SPEED_COUNT

/* What a line's reader returns, besides -errno. */
enum {
	LINE_NOT_MINE,
	LINE_TAKEN
};

/* One end of a cable, as one line tells it. */
struct cable_end {
	struct source at;
	char *peer_id;
	u64 peer_guid; /* or 0 */
	u32 node;
	u8 num, peer_num;
	bool measured; /* its rate is what the link ran at, rather than a limit */
};

/* PortInfo's LinkWidthEnabled, LinkSpeedEnabled and LinkSpeedExtEnabled; 0 if not given. */
struct rate_masks {
	u8 width, speed, extended;
};

struct reader {
	struct topology *t;
	struct text *text;
	unsigned int depth;
	u64 bytes;
	u32 num_ports;
	void *names; /* a tsearch() tree of the topology's names */
	struct cable_end *ends;
	u32 num_ends;
	bool has_records, has_listing;

	/* What "key=value" lines have said about the nodes that follow. */
	char module[TOPOLOGY_ID_BYTES];
	u64 guid_base[NODE_ROUTER + 1], next_guid[NODE_ROUTER + 1];
	bool guid_given;
	u64 system_guid, port0_guid;
	u32 vendor_id;
	s32 device_id; /* or -1 */
	struct rate_masks masks;

	struct topology_node *node; /* whose record is open */
};

#define reader_error(r, ...) source_error(&(r)->text->at, __VA_ARGS__)

int read_record_line(struct reader *r, char *s);
int read_listing_line(struct reader *r, char *s);
int reader_resolve(struct reader *r);

/* Adds a node, or gives one more ports. Those have no known rate. */
int reader_add_node(struct reader *r, enum node_type type, const char *id, u64 num_ports,
		    struct topology_node **node);
int reader_add_ports(struct reader *r, struct topology_node **node, u64 num_ports);
int reader_add_name(struct reader *r, const char *text, u32 node, int port);
const struct topology_name *reader_find(const struct reader *r, const char *text);
/* Puts the module's prefix before an ID or alias that lacks one. */
int reader_expand(const struct reader *r, char id[TOPOLOGY_ID_BYTES], const char *text);
/* Notes that the current line tells of this port, and that no other may. */
int reader_claim_port(struct reader *r, struct topology_node *node, u64 num);
/* @end needs its node, num, peer_guid and measured. */
int reader_add_end(struct reader *r, struct cable_end end, const char *peer_id, u64 peer_num);
int reader_set_lid(struct reader *r, struct topology_port *port, u64 lid, u64 lmc);
void set_description(struct topology_node *node, const char *text, size_t length);
/* Reads "4xEDR" or "4x EDR", where question marks leave a part unknown. */
bool scan_rate(char **s, struct topology_port *port);
/* For a rate that scan_rate() refused. */
int reader_bad_rate(struct reader *r, const char *text);
