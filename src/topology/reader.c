/* What the readers of all formats share. */
#include "topology/reader.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

int reader_set_format(struct reader *r, enum format format)
{
	static const char *const names[] = {
		[FORMAT_RECORDS] = "node records",
		[FORMAT_LISTING] = "an `ibnetdiscover -p` listing",
		[FORMAT_LINKINFO] = "the output of `iblinkinfo`",
		[FORMAT_LST] = "a subnet list",
		[FORMAT_SLURM] = "Slurm's switches",
	};

	if (r->format && r->format != format)
		return reader_error(r, "the file has both %s and %s; keep one of them",
				    names[min(r->format, format)], names[max(r->format, format)]);
	r->format = format;
	return 0;
}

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
	name->at = r->at;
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
	(*node)->at = r->at;
	return reader_add_ports(r, node, num_ports);
}

int reader_node_with_guid(struct reader *r, enum node_type type, u64 guid, u64 num_ports,
			  struct topology_node **node)
{
	const struct topology_name *name;
	char id[TOPOLOGY_ID_BYTES];
	int err;

	topology_standard_id(id, type, guid);
	name = reader_find(r, id);
	if (name) {
		*node = r->t->nodes[name->node];
		return reader_add_ports(r, node, num_ports);
	}
	err = reader_add_node(r, type, id, num_ports, node);
	if (!err)
		r->t->nodes[r->t->num_nodes - 1]->guid = guid;
	return err;
}

u64 reader_made_up_guid(const struct reader *r)
{
	return GUID_BASE + GUID_STRIDE * (r->t->num_nodes + 1);
}

int reader_check_port(struct reader *r, const struct topology_node *node, u64 num)
{
	if (num && num <= node->num_ports)
		return 0;
	return reader_error(r, "\"%s\" has no port %" PRIu64 "; its ports are 1 to %u", node->id,
			    num, node->num_ports);
}

int reader_claim_port(struct reader *r, struct topology_node *node, u64 num)
{
	struct source *at;

	if (reader_check_port(r, node, num))
		return -EINVAL;
	at = &node->ports[num].at;
	if (at->file)
		return reader_error(r,
				    "port %" PRIu64 " of \"%s\" is cabled twice: here and at %s:%u",
				    num, node->id, at->file, at->line);
	*at = r->at;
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
	end.at = r->at;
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

bool scan_lane_speed(char **s, u8 *speed)
{
	static const struct {
		const char *text;
		u8 speed;
	} rates[] = {
		{ "2.5", SPEED_SDR },	  { "5", SPEED_DDR },	   { "5.0", SPEED_DDR },
		{ "10", SPEED_QDR },	  { "10.0", SPEED_QDR },   { "14", SPEED_FDR },
		{ "14.0625", SPEED_FDR }, { "25", SPEED_EDR },	   { "25.78125", SPEED_EDR },
		{ "50", SPEED_HDR },	  { "53.125", SPEED_HDR }, { "100", SPEED_NDR },
		{ "106.25", SPEED_NDR },  { "200", SPEED_XDR },	   { "212.5", SPEED_XDR },
	};
	size_t length = scan_end(s) ? 0 : strspn(*s, "0123456789.");

	for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
		if (length == strlen(rates[i].text) && scan_word(s, rates[i].text)) {
			*speed = rates[i].speed;
			return true;
		}
	}
	return scan_speed(s, speed);
}

int reader_bad_lane_speed(struct reader *r, const char *text)
{
	return reader_error(r, "'%.12s' is no speed of a lane, such as 2.5, 25 or 106.25", text);
}

bool scan_width(char **s, u8 *width)
{
	char *at = *s;
	u64 lanes;

	if (!scan_number(&at, &lanes) || lanes > 12 || !link_width_code(lanes) ||
	    !(scan_char(&at, 'x') || scan_char(&at, 'X')))
		return false;
	*width = lanes;
	*s = at;
	return true;
}

bool scan_rate(char **s, struct topology_port *port)
{
	u8 width = UNKNOWN_WIDTH, speed;
	char *at = *s;

	if (!scan_end(&at) && !strncmp(at, "??", 2))
		at += 2;
	else if (!scan_width(&at, &width))
		return false;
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

bool scan_short_type(char **s, enum node_type *type)
{
	if (scan_word(s, "SW"))
		*type = NODE_SWITCH;
	else if (scan_word(s, "CA"))
		*type = NODE_CA;
	else if (scan_word(s, "RT"))
		*type = NODE_ROUTER;
	else
		return false;
	return true;
}
