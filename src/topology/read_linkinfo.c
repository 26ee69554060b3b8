/*
 * `iblinkinfo`, a line a port. By default a heading gives the node, and only an adapter's lines
 *have a GUID. With -l there are no headings, and no types:
 *
 *	Switch: 0x506b4b0300820910 leaf1:
 *	           2   17[  ] ==( 4X  25.78125 Gbps Active/  LinkUp)==>   4    1[  ] "n02 HCA-1" ( )
 *	0xec0d9a03003d62be "n02 HCA-1"  4  1[  ] ==( 4X ... )==>  0x506b4b0300820910  2  17[  ]
 *"leaf1" ( )
 *
 * Neither says which node a cable leads to, in words that the node's own line would repeat. So the
 * lines are kept, and in the end each is paired with the one that is its mirror image.
 */
#include "topology/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Without a heading, a port with a higher number is taken for a switch's. */
#define MAX_ADAPTER_PORT 2

struct link_end {
	u64 guid; /* only with -l, where it tells the port */
	u64 lid, num;
	char description[DESCRIPTION_ROOM];
};

struct link_line {
	struct source at;
	struct link_end own, peer; /* the peer's num is 0 if there is none */
	enum node_type type;	   /* 0 until it is known */
	u64 node_guid, port_guid;
	u8 width, speed;
	u32 node;
};

static int cut_off(struct reader *r)
{
	return reader_error(r, "the line is cut off or wrapped: it should be like "
			       "LID PORT[ ] ==( RATE STATE)==> LID PORT[ ] \"PEER\" ( )");
}

static bool scan_guid(char **s, u64 *guid)
{
	return !scan_end(s) && !strncasecmp(*s, "0x", 2) && scan_hex(s, guid);
}

/* With -l, descriptions are padded on the left. */
static void keep_description(char to[DESCRIPTION_ROOM], char *text, const char *end)
{
	while (text < end && isspace((u8)*text))
		text++;
	snprintf(to, DESCRIPTION_ROOM, "%.*s", (int)(end - text), text);
}

/* From the quote at @s to the line's last. */
static bool scan_description(char **s, struct link_end *end)
{
	char *last = scan_char(s, '"') ? strrchr(*s, '"') : NULL;

	if (last) {
		keep_description(end->description, *s, last);
		*s = last + 1;
	}
	return last;
}

/* "LID PORT[LABEL]" */
static int read_address(struct reader *r, char **s, struct link_end *end)
{
	if (!scan_number(s, &end->lid))
		return cut_off(r);
	if (scan_number(s, &end->num) && scan_char(s, '[') && strchr(*s, ']')) {
		*s = strchr(*s, ']') + 1;
		return end->num ? 0 : reader_error(r, "a cable cannot end at port 0");
	}
	if (strcspn(*s, "/") < strcspn(*s, "["))
		return reader_error(
			r, "the ports have labels in place of numbers; use ibdiagnet2.lst, "
			   "or the output of `iblinkinfo` itself");
	return cut_off(r);
}

/* A heading counts only once a port follows it, since a banner may look the same. */
static int read_heading(struct reader *r, char *s)
{
	struct link_heading heading = {};
	char *colon = strrchr(s, ':');

	if (scan_word(&s, "Switch"))
		heading.type = NODE_SWITCH;
	else if (scan_word(&s, "CA"))
		heading.type = NODE_CA;
	else if (scan_word(&s, "Router"))
		heading.type = NODE_ROUTER;
	else
		return LINE_NOT_MINE;

	r->heading = (struct link_heading){};
	scan_char(&s, ':');
	if ((heading.type == NODE_SWITCH && !scan_guid(&s, &heading.guid)) || !colon || colon < s ||
	    colon[1])
		return LINE_NOT_MINE;
	keep_description(heading.description, s, colon);
	r->heading = heading;
	return LINE_TAKEN;
}

/* What stands before "==(". */
static int read_own_end(struct reader *r, char *s, struct link_line *line)
{
	struct link_heading *heading = &r->heading;
	bool has_guid = scan_guid(&s, &line->port_guid);

	if (has_guid && scan_description(&s, &line->own)) {
		line->node_guid = line->own.guid = line->port_guid;
		return read_address(r, &s, &line->own);
	}
	if (!heading->type || has_guid == (heading->type == NODE_SWITCH))
		return reader_error(r,
				    "this port belongs to no node: a line such as \"Switch: GUID "
				    "NAME:\" or \"CA: NAME:\" must come first");
	heading->guid = heading->guid ?: line->port_guid;
	line->type = heading->type;
	line->node_guid = heading->guid;
	line->port_guid = line->port_guid ?: heading->guid;
	stpcpy(line->own.description, heading->description);
	return read_address(r, &s, &line->own);
}

/* A port that is down has no rate, and libibmad calls one that it does not know "undefined". */
static int read_rate(struct reader *r, char *s, struct link_line *line)
{
	if (!scan_width(&s, &line->width) || scan_word(&s, "undefined"))
		return 0;
	if (!scan_lane_speed(&s, &line->speed))
		return reader_bad_lane_speed(r, s);
	if (strcasestr(s, "FDR10"))
		line->speed = SPEED_FDR10;
	return 0;
}

/* What follows "==>". */
static int read_peer_end(struct reader *r, char *s, struct link_line *line)
{
	int err;

	if (scan_end(&s))
		return cut_off(r);
	/* The port is down, or its peer does not answer. */
	if (!isdigit((u8)*s))
		return strchr(")\"", s[strlen(s) - 1]) ? 0 : cut_off(r);
	if (line->own.guid && !scan_guid(&s, &line->peer.guid))
		return cut_off(r);
	err = read_address(r, &s, &line->peer);
	if (err)
		return err;
	return scan_description(&s, &line->peer) && strchr(s, ')') ? 0 : cut_off(r);
}

static int keep_line(struct reader *r, const struct link_line *line)
{
	struct link_line *lines;

	if (r->num_link_lines == MAX_PORTS_IN_ALL)
		return reader_error(r, "a topology has at most %u ports", MAX_PORTS_IN_ALL);
	lines = array_grow(r->link_lines, r->num_link_lines, sizeof(*lines));
	if (!lines)
		return topology_no_memory();
	r->link_lines = lines;
	lines[r->num_link_lines++] = *line;
	return 0;
}

int read_linkinfo_line(struct reader *r, char *s)
{
	char *link = !scan_end(&s) && isdigit((u8)*s) ? strstr(s, "==(") : NULL, *peer;
	struct link_line line = { .at = r->at, .speed = UNKNOWN_SPEED };
	int err;

	if (!link)
		return read_heading(r, s);
	peer = strstr(link, "==>");
	if (!peer)
		return cut_off(r);
	*link = *peer = '\0';
	err = reader_set_format(r, FORMAT_LINKINFO) ?: read_own_end(r, s, &line);
	err = err ?: read_rate(r, link + strlen("==("), &line);
	err = err ?: read_peer_end(r, peer + strlen("==>"), &line);
	return err ?: keep_line(r, &line) ?: LINE_TAKEN;
}

/* Descriptions tell ports apart where no subnet manager has given out LIDs. */
static int compare_ends(const struct link_end *a, const struct link_end *b)
{
	int order = compare_u64(a->guid, b->guid) ?: compare_u64(a->num, b->num);

	if (order || a->guid)
		return order;
	return compare_u64(a->lid, b->lid) ?: strcmp(a->description, b->description);
}

static int compare_lines(const void *a_at, const void *b_at)
{
	const struct link_line *a = *(void *const *)a_at, *b = *(void *const *)b_at;

	return compare_ends(&a->own, &b->own) ?: compare_ends(&a->peer, &b->peer);
}

/* Each port of an adapter has a GUID of its own, while those of a switch share one. */
static void infer_types(struct link_line **sorted, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		const struct link_end *own = &sorted[i]->own, *before = &sorted[i - !!i]->own;
		const struct link_end *after = &sorted[min(i + 1, count - 1)]->own;
		bool is_shared = (before->guid == own->guid && before->num != own->num) ||
				 (after->guid == own->guid && after->num != own->num);

		if (!sorted[i]->type)
			sorted[i]->type =
				is_shared || own->num > MAX_ADAPTER_PORT ? NODE_SWITCH : NODE_CA;
	}
}

static int add_port(struct reader *r, struct link_line *line)
{
	struct topology_node *node;
	struct topology_port *addressed;
	int err;

	r->at = line->at;
	err = reader_node_with_guid(r, line->type, line->node_guid, line->own.num, &node);
	err = err ?: reader_claim_port(r, node, line->own.num);
	if (err)
		return err;
	line->node = node->index;
	set_description(node, line->own.description, strlen(line->own.description));
	node->ports[line->own.num].width = line->width;
	node->ports[line->own.num].speed = line->speed;
	addressed = addressed_port(node, line->own.num);
	addressed->guid = line->port_guid;
	return reader_set_lid(r, addressed, line->own.lid, 0);
}

static int add_end(struct reader *r, const struct link_line *line, const struct link_line *far)
{
	struct cable_end end = { .node = line->node, .num = line->own.num, .measured = true };

	return reader_add_end(r, end, r->t->nodes[far->node]->id, far->own.num);
}

/* With --switches-only, and in old versions, an adapter shows only as a switch's peer. */
static int add_unlisted_adapter(struct reader *r, const struct link_line *line,
				struct link_line *mirror)
{
	mirror->type = NODE_CA;
	mirror->node_guid = mirror->port_guid = line->peer.guid ?: reader_made_up_guid(r);
	return add_port(r, mirror) ?: add_end(r, line, mirror) ?: add_end(r, mirror, line);
}

static int add_cable(struct reader *r, const struct link_line *line, struct link_line **sorted,
		     bool lists_adapters)
{
	struct link_line mirror = *line, *key = &mirror, **far;

	r->at = line->at;
	mirror.own = line->peer;
	mirror.peer = line->own;
	far = bsearch(&key, sorted, r->num_link_lines, sizeof(void *), compare_lines);
	if (far)
		return add_end(r, line, *far);
	if (!lists_adapters && line->peer.num <= MAX_ADAPTER_PORT)
		return add_unlisted_adapter(r, line, &mirror);
	return reader_error(r,
			    "port %" PRIu64 " of \"%s\" is cabled to port %" PRIu64
			    " of \"%s\", which does not list that cable; is the file cut off?",
			    line->own.num, line->own.description, line->peer.num,
			    line->peer.description);
}

static int check_distinct(struct link_line **sorted, u32 count)
{
	for (u32 i = 1; i < count; i++)
		if (sorted[i]->peer.num && !compare_lines(&sorted[i - 1], &sorted[i]))
			return source_error(
				&sorted[i]->at,
				"this cable has the LIDs, ports and descriptions of the one at %s:%u; "
				"`iblinkinfo -l` tells them apart",
				sorted[i - 1]->at.file, sorted[i - 1]->at.line);
	return 0;
}

int read_linkinfo_finish(struct reader *r)
{
	struct link_line *lines = r->link_lines;
	u32 count = r->num_link_lines;
	struct link_line **sorted = calloc(count, sizeof(void *));
	bool lists_adapters = false;
	int err = 0;

	if (!sorted)
		return topology_no_memory();
	for (u32 i = 0; i < count; i++)
		sorted[i] = &lines[i];
	qsort(sorted, count, sizeof(void *), compare_lines);
	infer_types(sorted, count);

	for (u32 i = 0; i < count && !err; i++) {
		lists_adapters |= lines[i].type == NODE_CA;
		err = add_port(r, &lines[i]);
	}
	err = err ?: check_distinct(sorted, count);
	for (u32 i = 0; i < count && !err; i++)
		if (lines[i].peer.num)
			err = add_cable(r, &lines[i], sorted, lists_adapters);
	free(sorted);
	return err;
}
