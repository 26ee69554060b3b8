/* What the SA's attributes share: one request, its component mask, and the answer so far. */
#pragma once

#include "mad/mad.h"
#include "mgmt/sm/sm.h"
#include "wire/sa.h"

struct sa_query {
	struct port *home;
	struct port *requester;
	const struct mad_address *from;
	u8 method;
	bool trusted; /* it came with the SM_Key */
	u32 modifier;
	u64 components;
	const void *wanted; /* the request's record */
	size_t wanted_bytes;
	u8 care[UMAD_LEN_SA_DATA]; /* the bits in which a matching record equals @wanted */

	size_t record_bytes;
	struct umad_sa_packet *answer;
	size_t capacity;
	u32 count;
	bool overflowed;
};

/* Each method adds its records to the answer, and returns the MAD status. */
struct sa_attribute {
	u16 id;
	u16 record_bytes;
	const u16 *widths;		    /* of the components in bits, in order; 0 ends them */
	u64 special;			    /* components that are not matched by equality */
	u16 (*get)(struct sa_query *query); /* also GetTable */
	u16 (*get_multi)(struct sa_query *query);
	u16 (*set)(struct sa_query *query);
	u16 (*remove)(struct sa_query *query);
};

#define WIDTHS(...) ((const u16[]){ __VA_ARGS__, 0 })

/* Each list ends with an id of 0. */
extern const struct sa_attribute sa_node_attributes[], sa_table_attributes[], sa_path_attributes[],
	sa_member_attributes[], sa_service_attributes[], sa_event_attributes[];

/* Fills in query->care. */
void sa_select_components(struct sa_query *query, const struct sa_attribute *attribute);

static inline bool sa_has(const struct sa_query *query, u64 components)
{
	return (query->components & components) == components;
}

/* Whether the first @bytes of a record match. */
bool sa_matches(const struct sa_query *query, const void *record, size_t bytes);
void sa_add(struct sa_query *query, const void *record);
void sa_add_if_matching(struct sa_query *query, const void *record);

/* Whether the requester may learn of an end port: it must share its island, and a partition. */
bool sa_is_visible(const struct sa_query *query, const struct port *port);
bool sa_is_in_partition(const struct port *port, u16 pkey);
/* A P_Key of @a that @b admits, or 0. */
u16 sa_shared_pkey(const struct port *a, const struct port *b);

/* These return only visible ports. */
struct port *sa_port_by_lid(const struct sa_query *query, u16 lid);
struct port *sa_port_by_gid(const struct sa_query *query, const void *gid);
/* The one with the next higher LID; the first if @port is NULL. */
struct port *sa_next_port(const struct sa_query *query, const struct port *port);

/* For records whose first component is a LID: visits that port, or all in order of their LIDs. */
#define SA_COMPONENT_LID 1ULL
u16 sa_visit_ports(struct sa_query *query, void (*visit)(struct sa_query *, struct port *));

/* The ports that an end port speaks for: itself, or all those of its switch. */
static inline struct port *last_port_of(struct port *end)
{
	return end->num ? end : node_port(port_node(end), port_node(end)->num_ports);
}
