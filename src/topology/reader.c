/* What the readers of records and of listings share. */
#include "topology/reader.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PORTS_IN_ALL (1U << 20)

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct topology_name *)a)->text,
		      ((const struct topology_name *)b)->text);
}

const struct topology_name *reader_find(const struct reader *r, const char *text)
{
	struct topology_name key = { .text = text };
	void **entry = tfind(&key, &r->names, compare_names);

	return entry ? *entry : NULL;
}

int reader_add_name(struct reader *r, const char *text, u32 node, int port)
{
	const struct topology_name *other = reader_find(r, text);
	struct topology *t = r->t;
	struct topology_name **names, *name;

	if (other)
		return reader_error(r, "\"%s\" is defined twice; it is also at %s:%u", text,
				    other->at.file, other->at.line);
	if (t->num_names == MAX_PORTS_IN_ALL)
		return reader_error(r, "a topology has at most %u IDs and aliases", t->num_names);
	names = array_grow(t->names, t->num_names, sizeof(void *));
	if (!names)
		return topology_no_memory();
	t->names = names;
	name = topology_new_name(text, node, port);
	if (!name)
		return topology_no_memory();
	name->at = r->text->at;
	names[t->num_names++] = name;
	return tsearch(name, &r->names, compare_names) ? 0 : topology_no_memory();
}

int reader_expand(const struct reader *r, char id[TOPOLOGY_ID_BYTES], const char *text)
{
	bool is_local_id = *r->module && !strpbrk(text, "#@");
	const char *module = is_local_id || *text == '@' ? r->module : "";

	if (snprintf(id, TOPOLOGY_ID_BYTES, "%s%s%s", module, is_local_id ? "#" : "", text) >=
	    TOPOLOGY_ID_BYTES)
		return reader_error(r, "an ID has at most %u bytes", TOPOLOGY_ID_BYTES - 1);
	return 0;
}

int reader_add_ports(struct reader *r, struct topology_node **node, u64 num_ports)
{
	unsigned int had = (*node)->num_ports;
	struct topology_node *grown;

	if (!num_ports || num_ports > TOPOLOGY_MAX_PORTS)
		return reader_error(r, "a node has 1 to %u ports, not %" PRIu64, TOPOLOGY_MAX_PORTS,
				    num_ports);
	if (num_ports <= had)
		return 0;
	r->num_ports += num_ports - had;
	if (r->num_ports > MAX_PORTS_IN_ALL)
		return reader_error(r, "a topology has at most %u ports", MAX_PORTS_IN_ALL);

	grown = realloc(*node, sizeof(*grown) + (num_ports + 1) * sizeof(grown->ports[0]));
	if (!grown)
		return topology_no_memory();
	for (unsigned int num = had ? had + 1 : 0; num <= num_ports; num++)
		grown->ports[num] = (struct topology_port){ .speed = UNKNOWN_SPEED };
	grown->num_ports = num_ports;
	*node = r->t->nodes[grown->index] = grown;
	return 0;
}

int reader_add_node(struct reader *r, enum node_type type, const char *id, u64 num_ports,
		    struct topology_node **node)
{
	int err;

	if (r->has_records && r->has_listing)
		return reader_error(r, "the file has both node records and an `ibnetdiscover -p` "
				       "listing; keep one of them");
	if (r->t->num_nodes == TOPOLOGY_MAX_NODES)
		return reader_error(r, "there are more nodes than a subnet's %u unicast LIDs",
				    IB_LID_UNICAST_MAX);
	err = reader_add_name(r, id, r->t->num_nodes, WHOLE_NODE);
	if (err)
		return err;
	*node = topology_add_node(r->t, type, 0);
	if (!*node)
		return topology_no_memory();
	(*node)->id = r->t->names[r->t->num_names - 1]->text;
	(*node)->at = r->text->at;
	return reader_add_ports(r, node, num_ports);
}

int reader_claim_port(struct reader *r, struct topology_node *node, u64 num)
{
	struct source *at;

	if (!num || num > node->num_ports)
		return reader_error(r, "\"%s\" has no port %" PRIu64 "; its ports are 1 to %u",
				    node->id, num, node->num_ports);
	at = &node->ports[num].at;
	if (at->file)
		return reader_error(r,
				    "port %" PRIu64 " of \"%s\" is cabled twice: here and at %s:%u",
				    num, node->id, at->file, at->line);
	*at = r->text->at;
	return 0;
}

int reader_add_end(struct reader *r, struct cable_end end, const char *peer_id, u64 peer_num)
{
	struct cable_end *ends;

	if (!peer_num || peer_num > TOPOLOGY_MAX_PORTS)
		return reader_error(r, "a cable cannot end at port %" PRIu64 "; ports are 1 to %u",
				    peer_num, TOPOLOGY_MAX_PORTS);
	ends = array_grow(r->ends, r->num_ends, sizeof(*ends));
	if (!ends)
		return topology_no_memory();
	r->ends = ends;
	end.at = r->text->at;
	end.peer_num = peer_num;
	end.peer_id = strdup(peer_id);
	ends[r->num_ends++] = end;
	return end.peer_id ? 0 : topology_no_memory();
}

/* A port that no subnet manager has reached shows 0 or the permissive LID. */
int reader_set_lid(struct reader *r, struct topology_port *port, u64 lid, u64 lmc)
{
	if (lid > IB_LID_PERMISSIVE)
		return reader_error(r, "%" PRIu64 " is too large for a LID", lid);
	if (lmc > TOPOLOGY_MAX_LMC)
		return reader_error(r, "an LMC is 0 to %u, not %" PRIu64, TOPOLOGY_MAX_LMC, lmc);
	port->lid = lid <= IB_LID_UNICAST_MAX ? lid : 0;
	port->lmc = lmc;
	return 0;
}

/* A node name map can give longer names than a node holds. They are cut between characters. */
void set_description(struct topology_node *node, const char *text, size_t length)
{
	if (length > NODE_DESCRIPTION_BYTES)
		for (length = NODE_DESCRIPTION_BYTES; length && (text[length] & 0xc0) == 0x80;)
			length--;
	snprintf(node->description, sizeof(node->description), "%.*s", (int)length, text);
}

static bool scan_speed(char **s, u8 *speed)
{
	/* FDR10 is first, since it starts with FDR. */
	static const u8 order[] = { SPEED_FDR10, SPEED_SDR, SPEED_DDR, SPEED_QDR, SPEED_FDR,
				    SPEED_EDR,	 SPEED_HDR, SPEED_NDR, SPEED_XDR };

	_Static_assert(ARRAY_SIZE(order) == SPEED_COUNT, "every speed is tried");
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		*speed = order[i];
		if (scan_word(s, link_speed_name(*speed)))
			return true;
	}
	*speed = UNKNOWN_SPEED;
	return scan_word(s, "???");
}

bool scan_rate(char **s, struct topology_port *port)
{
	u64 width = UNKNOWN_WIDTH;
	char *at = *s;
	u8 speed;

	if (scan_number(&at, &width)) {
		if (width > 12 || !link_width_code(width) ||
		    !(scan_char(&at, 'x') || scan_char(&at, 'X')))
			return false;
	} else if (!strncmp(at, "??", 2)) {
		at += 2;
	} else {
		return false;
	}
	if (!scan_speed(&at, &speed) || (*at && !strchr(" \t", *at)))
		return false;
	port->width = width;
	port->speed = speed;
	*s = at;
	return true;
}

int reader_bad_rate(struct reader *r, const char *text)
{
	return reader_error(r,
			    "'%.12s' is no link rate: expected 1x, 2x, 4x, 8x or 12x, then SDR, "
			    "DDR, QDR, FDR10, FDR, EDR, HDR, NDR or XDR",
			    text);
}
