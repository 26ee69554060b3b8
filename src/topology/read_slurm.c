/*
 * Slurm's topology.conf, and what `scontrol show topology` prints:
 *
 *	SwitchName=leaf1 Nodes=gpu[01-16]
 *	SwitchName=spine Switches=leaf[1-4]
 *
 * It gives only names. Each child gets one cable, as in a generated fabric, and a node gets an
 * adapter for each switch that lists it.
 */
#include "topology/hostlist.h"
#include "topology/reader.h"

#include <stdlib.h>
#include <string.h>

/* A switch with more children is a director, whose line cards have as many. The rest are uplinks.
 */
#define MAX_CHILDREN 240
#define MAX_STATEMENT_BYTES (16 * TEXT_MAX_LINE)

#define LIST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789,-_.[]= \t"

struct statement {
	char *name, *nodes, *switches, *level, *link_speed;
};

/* A switch whose children are being cabled. */
struct parent {
	struct reader *r;
	u32 node, card; /* the one that takes the next child: the switch itself, or a line card */
	u32 num_children, num_cabled;
	u32 ports_used; /* of the card */
};

static int add_node(struct reader *r, enum node_type type, const char *id, u32 *index)
{
	u64 guid = reader_made_up_guid(r);
	struct topology_node *node;
	int err = reader_add_node(r, type, id, 1, &node);

	if (err)
		return err;
	node->guid = guid;
	node->enhanced_port0 = type == NODE_SWITCH;
	set_description(node, id, strlen(id));
	*index = node->index;
	return 0;
}

/* The far port is still open if @peer_num is 0. */
static int add_end(struct reader *r, u32 index, u32 num, const char *peer_id, u32 peer_num)
{
	struct cable_end end = {
		.node = index, .num = num, .measured = true, .is_open = !peer_num
	};
	struct topology_node *node = r->t->nodes[index];
	int err = reader_add_ports(r, &node, num) ?: reader_claim_port(r, node, num);

	if (err)
		return err;
	node->ports[num].width = 4;
	node->ports[num].speed = SPEED_EDR;
	return reader_add_end(r, end, peer_id, peer_num ?: 1);
}

static int add_card(struct parent *p)
{
	u32 number = p->num_cabled / MAX_CHILDREN + 1;
	const char *director = p->r->t->nodes[p->node]->id;
	char id[TOPOLOGY_ID_BYTES];

	snprintf(id, sizeof(id), "%s/L%02u", director, number);
	p->ports_used = 0;
	return add_node(p->r, NODE_SWITCH, id, &p->card) ?: add_end(p->r, p->node, number, id, 0);
}

static int cable_child(struct parent *p, const char *id, u32 peer_num)
{
	int err = p->num_children > MAX_CHILDREN && p->num_cabled % MAX_CHILDREN == 0 ?
			  add_card(p) :
			  0;

	p->num_cabled++;
	return err ?: add_end(p->r, p->card, ++p->ports_used, id, peer_num);
}

static int count_child(const char *name, void *arg)
{
	struct parent *p = arg;

	if (++p->num_children <= TOPOLOGY_MAX_NODES)
		return 0;
	return reader_error(p->r, "there are more nodes than a subnet's %u unicast LIDs",
			    IB_LID_UNICAST_MAX);
}

static int add_child_switch(const char *name, void *arg)
{
	return cable_child(arg, name, 0);
}

static int add_child_host(const char *name, void *arg)
{
	struct parent *p = arg;
	struct reader *r = p->r;
	const struct topology_name *earlier;
	char id[TOPOLOGY_ID_BYTES];
	u32 adapter = 0, node;
	int err;

	for (;; adapter++) {
		snprintf(id, sizeof(id), "%s mlx5_%u", name, adapter);
		earlier = reader_find(r, id);
		if (!earlier)
			break;
		/* To Slurm, a list is a set. */
		if (earlier->node > p->node)
			return 0;
	}
	if (adapter == HOST_MAX_ADAPTERS)
		return reader_error(r, "%s is on more than %u switches", name, HOST_MAX_ADAPTERS);
	err = add_node(r, NODE_CA, id, &node) ?: cable_child(p, id, 1);
	return err ?: add_end(r, node, 1, r->t->nodes[p->card]->id, p->ports_used);
}

static int add_switch(struct reader *r, const struct statement *statement)
{
	/* scontrol also lists the nodes below a switch's children. */
	char *nodes = (statement->level && statement->switches ? NULL : statement->nodes) ?: "";
	char *switches = statement->switches ?: "";
	struct parent p = { .r = r };
	int err;

	if (!*statement->name || strlen(statement->name) >= HOSTLIST_NAME_BYTES)
		return reader_error(r, "a switch's name has 1 to %u bytes",
				    HOSTLIST_NAME_BYTES - 1);
	if (!*nodes && !*switches)
		return reader_error(r, "%s has neither Nodes= nor Switches=", statement->name);
	err = hostlist_expand(nodes, &r->at, count_child, &p);
	err = err ?: hostlist_expand(switches, &r->at, count_child, &p);
	err = err ?: add_node(r, NODE_SWITCH, statement->name, &p.node);
	p.card = p.node;
	err = err ?: hostlist_expand(nodes, &r->at, add_child_host, &p);
	return err ?: hostlist_expand(switches, &r->at, add_child_switch, &p);
}

static char **scan_parameter(char **s, struct statement *statement)
{
	const struct {
		const char *key;
		char **value;
	} parameters[] = {
		{ "SwitchName", &statement->name },	 { "Nodes", &statement->nodes },
		{ "Switches", &statement->switches },	 { "Level", &statement->level },
		{ "LinkSpeed", &statement->link_speed },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		if (scan_key(s, parameters[i].key))
			return parameters[i].value;
	return NULL;
}

static int read_statement(struct reader *r, char *s)
{
	struct statement statement = { .name = NULL };

	while (!scan_end(&s)) {
		char *start = s, **value = scan_parameter(&s, &statement);

		if (!value || *value)
			return reader_error(
				r,
				"expected Nodes=, Switches= or LinkSpeed=, once each, at '%.24s'",
				start);
		if (scan_quoted(&s, value))
			continue;
		if (*s == '"')
			return reader_error(r, "the line is cut off: a quote is not closed");
		*value = s;
		s += strcspn(s, " \t");
		if (*s)
			*s++ = '\0';
	}
	return statement.name ? add_switch(r, &statement) : 0;
}

static int read_gathered(struct reader *r)
{
	int err = read_statement(r, r->statement);

	r->statement_bytes = 0;
	r->follows_statement = true;
	return err;
}

/* A backslash continues a line, and '#' starts a comment. */
static int gather(struct reader *r, char *s)
{
	size_t length = strcspn(s, "#");
	bool continues;

	while (length && strchr(" \t", s[length - 1]))
		length--;
	continues = length && s[length - 1] == '\\';
	length -= continues;
	if (r->statement_bytes + length >= MAX_STATEMENT_BYTES)
		return reader_error(r, "a continued line has at most %u bytes",
				    MAX_STATEMENT_BYTES);
	r->statement = r->statement ?: malloc(MAX_STATEMENT_BYTES);
	if (!r->statement)
		return topology_no_memory();
	*(char *)mempcpy(r->statement + r->statement_bytes, s, length) = '\0';
	r->statement_bytes += length;
	return continues ? 0 : read_gathered(r);
}

int read_slurm_line(struct reader *r, char *s)
{
	bool follows_statement = r->follows_statement;
	char *rest = s;

	r->follows_statement = false;
	/* An indent after a comma does not end the list. */
	if (r->statement_bytes && r->statement[r->statement_bytes - 1] == ',')
		scan_end(&s);
	if (r->statement_bytes || scan_key(&rest, "SwitchName"))
		return reader_set_format(r, FORMAT_SLURM) ?: gather(r, s) ?: LINE_TAKEN;
	if (scan_key(&rest, "BlockName"))
		return reader_error(
			r, "blocks say nothing of switches; use a topology.conf with SwitchName=");
	/* Taking this for a prompt would lose nodes. */
	if (follows_statement && !s[strspn(s, LIST_CHARACTERS)] && strpbrk(s, "0123456789,=") &&
	    !scan_word(&rest, "include"))
		return reader_error(r, "this looks like the rest of a wrapped line; join the two");
	if (!r->stray_list.file && !scan_char(&s, '#') &&
	    (strcasestr(s, "Nodes=") || strcasestr(s, "Switches=")))
		r->stray_list = r->at;
	return LINE_NOT_MINE;
}

/* A switch may be listed before it is defined, so only now does it get its ports that face up. */
static int close_end(struct reader *r, u32 index)
{
	struct cable_end end = r->ends[index];
	const struct topology_name *name = reader_find(r, end.peer_id);
	const struct topology_node *child = name ? r->t->nodes[name->node] : NULL;
	const char *parent = r->t->nodes[end.node]->id;
	u32 num;

	r->at = end.at;
	if (!child || child->type != NODE_SWITCH)
		return reader_error(r, "%s lists the switch %s, which no SwitchName= defines",
				    parent, end.peer_id);
	if (child->index == end.node)
		return reader_error(r, "%s lists itself", parent);
	num = child->num_ports + 1;
	r->ends[index].peer_num = num;
	return add_end(r, child->index, num, parent, end.num);
}

int read_slurm_finish(struct reader *r)
{
	int err = 0;

	if (r->statement_bytes)
		return reader_error(r, "the file is cut off: it ends in a backslash");
	if (r->stray_list.file)
		return source_error(&r->stray_list,
				    "the line has a list, but does not start with SwitchName=");
	for (u32 i = 0; i < r->num_ends && !err; i++)
		if (r->ends[i].is_open)
			err = close_end(r, i);
	return err;
}
