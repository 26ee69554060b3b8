/*
 * The parts of topology_read(). Each format has a read_*.c that knows its lines, and read.c has
 * ibsim's directives. Any other line is a banner, a prompt or a warning, and is skipped. Once all
 * are read, resolve.c joins the cables' ends and checks them.
 */
#pragma once

#include "topology/build.h"

#define MAX_PORTS_IN_ALL (1U << 20)
/* With enough past the limit for set_description() to cut between characters. */
#define DESCRIPTION_ROOM (NODE_DESCRIPTION_BYTES + 2)

#define UNKNOWN_WIDTH 0
#define UNKNOWN_SPEED SPEED_COUNT

/* What a line's reader returns, besides -errno. */
enum {
	LINE_NOT_MINE,
	LINE_TAKEN
};

enum format {
	FORMAT_NONE,
	FORMAT_RECORDS,
	FORMAT_LISTING,
	FORMAT_LINKINFO,
	FORMAT_LST,
	FORMAT_SLURM,
};

/* One end of a cable, as one line tells it. */
struct cable_end {
	struct source at;
	char *peer_id;
	u64 peer_guid; /* or 0 */
	u32 node;
	u8 num, peer_num;
	bool measured; /* its rate is what the link ran at, rather than a limit */
	bool is_open;  /* the file leaves the peer's port to us */
};

/* PortInfo's LinkWidthEnabled, LinkSpeedEnabled and LinkSpeedExtEnabled; 0 if not given. */
struct rate_masks {
	u8 width, speed, extended;
};

/* The node whose ports `iblinkinfo` is listing. */
struct link_heading {
	enum node_type type; /* or 0 */
	u64 guid;
	char description[DESCRIPTION_ROOM];
};

struct reader {
	struct topology *t;
	struct text *text;
	struct source at; /* the line in hand */
	enum format format;
	unsigned int depth;
	u64 bytes;
	u32 num_ports;
	void *names; /* a tsearch() tree of the topology's names */
	struct cable_end *ends;
	u32 num_ends;

	/* What "key=value" lines have said about the nodes that follow. */
	char module[TOPOLOGY_ID_BYTES];
	u64 guid_base[NODE_ROUTER + 1], next_guid[NODE_ROUTER + 1];
	bool guid_given;
	u64 system_guid, port0_guid;
	u32 vendor_id;
	s32 device_id; /* or -1 */
	struct rate_masks masks;

	struct topology_node *node; /* whose record is open */

	/* iblinkinfo's. */
	struct link_heading heading;
	struct link_line *link_lines;
	u32 num_link_lines;

	/* Slurm's: a line that is being continued. */
	char *statement;
	size_t statement_bytes;
	bool follows_statement;
	struct source stray_list; /* a line that is noise in any other format */
};

#define reader_error(r, ...) source_error(&(r)->at, __VA_ARGS__)

int read_record_line(struct reader *r, char *s);
int read_listing_line(struct reader *r, char *s);
int read_linkinfo_line(struct reader *r, char *s);
int read_lst_line(struct reader *r, char *s);
int read_slurm_line(struct reader *r, char *s);
/* For the formats that leave something to the end of the file. */
int read_linkinfo_finish(struct reader *r);
int read_slurm_finish(struct reader *r);
int reader_resolve(struct reader *r);

/* A file has only one. */
int reader_set_format(struct reader *r, enum format format);

/* Adds a node, or gives one more ports. Those have no known rate. */
int reader_add_node(struct reader *r, enum node_type type, const char *id, u64 num_ports,
		    struct topology_node **node);
int reader_add_ports(struct reader *r, struct topology_node **node, u64 num_ports);
/* Finds or adds the node that has the standard ID of @guid, with at least so many ports. */
int reader_node_with_guid(struct reader *r, enum node_type type, u64 guid, u64 num_ports,
			  struct topology_node **node);
/* For the next node, where the file has none. */
u64 reader_made_up_guid(const struct reader *r);
int reader_add_name(struct reader *r, const char *text, u32 node, int port);
const struct topology_name *reader_find(const struct reader *r, const char *text);
/* Puts the module's prefix before an ID or alias that lacks one. */
int reader_expand(const struct reader *r, char id[TOPOLOGY_ID_BYTES], const char *text);
int reader_check_port(struct reader *r, const struct topology_node *node, u64 num);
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
/* "4x" */
bool scan_width(char **s, u8 *width);
/* A speed by its name, or by a lane's Gb/s: "25" and "25.78125" are EDR. */
bool scan_lane_speed(char **s, u8 *speed);
int reader_bad_lane_speed(struct reader *r, const char *text);
/* "SW", "CA" or "RT" */
bool scan_short_type(char **s, enum node_type *type);

/* Where the LID and GUID of port @num are: a switch has them at port 0. */
static inline struct topology_port *addressed_port(struct topology_node *node, unsigned int num)
{
	return &node->ports[node->type == NODE_SWITCH ? 0 : num];
}

static inline int compare_u64(u64 a, u64 b)
{
	return (a > b) - (a < b);
}
