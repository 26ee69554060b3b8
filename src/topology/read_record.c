/*
 * The records of ibnetdiscover and of ibsim's net files:
 *
 *	vendid=0x2c9
 *	caguid=0x248a0703002e61da
 *	Ca	1 "H-248a0703002e61da"		# "node1 HCA-1"
 *	[1](248a0703002e61da) 	"S-0002c903007b78b0"[31]	# lid 11 lmc 0 "sw1" lid 19 4xFDR
 *
 * Descriptions are not escaped, so one runs from a comment's first quote to its last.
 */
#include "topology/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const struct keyword {
	const char *word;
	enum node_type type;
} node_words[] = {
	{ "Switch", NODE_SWITCH },
	{ "Ca", NODE_CA },
	{ "Hca", NODE_CA },
	{ "Rt", NODE_ROUTER },
}, guid_keys[] = {
	{ "switchguid", NODE_SWITCH }, { "switchguids", NODE_SWITCH }, { "caguid", NODE_CA },
	{ "caguids", NODE_CA },	       { "hcaguid", NODE_CA },	       { "hcaguids", NODE_CA },
	{ "rtguid", NODE_ROUTER },     { "rtguids", NODE_ROUTER },
};

/* Returns 0 if none of the words is there. */
static enum node_type scan_keyword(char **s, const struct keyword *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (scan_word(s, words[i].word))
			return words[i].type;
	return 0;
}

static bool scan_port_guid(char **s, u64 *guid)
{
	return !scan_char(s, '(') || (scan_hex(s, guid) && scan_char(s, ')'));
}

static int read_value(struct reader *r, char **s, const char *key, u64 limit, u64 *value)
{
	if (!scan_number(s, value) || *value > limit || isalnum((u8)(*s)[0]))
		return reader_error(r, "%s needs a number from 0 to %#" PRIx64, key, limit);
	return 0;
}

/* "caguid=N" starts the GUIDs of the adapters that follow; "caguid+N" counts from that start. */
static int read_guid_key(struct reader *r, char *s)
{
	enum node_type type = scan_keyword(&s, guid_keys, ARRAY_SIZE(guid_keys));
	bool relative = scan_char(&s, '+');
	u64 value;

	if (!type || (!scan_char(&s, '=') && !relative))
		return LINE_NOT_MINE;
	if (read_value(r, &s, "a GUID", UINT64_MAX, &value))
		return -EINVAL;
	if (!scan_port_guid(&s, &r->port0_guid))
		return reader_error(r, "expected a hexadecimal port GUID and ')'");
	if (!relative)
		r->guid_base[type] = value;
	r->next_guid[type] = r->guid_base[type] + (relative ? value : 0);
	r->guid_given = true;
	r->node = NULL;
	return LINE_TAKEN;
}

/* Reads one of @keys, which name the three masks. */
static int read_mask(struct reader *r, char **s, const char *const keys[3],
		     struct rate_masks *masks)
{
	static const u8 limits[] = { 0x1f, 0x07, 0x3f };
	u8 *fields[] = { &masks->width, &masks->speed, &masks->extended };
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!scan_key(s, keys[i]))
			continue;
		if (read_value(r, s, keys[i], limits[i], &value))
			return -EINVAL;
		/* ibsim takes a speed of 0 for QDR. */
		*fields[i] = !value && fields[i] == &masks->speed ? BIT(2) : value;
		return LINE_TAKEN;
	}
	return LINE_NOT_MINE;
}

static int read_key(struct reader *r, char *s)
{
	static const char *const mask_keys[] = { "width", "speed", "extspeed" };
	u64 value = 0;
	int err;

	if (scan_key(&s, "vendid")) {
		err = read_value(r, &s, "vendid", 0xffffff, &value);
		r->vendor_id = value;
	} else if (scan_key(&s, "devid")) {
		err = read_value(r, &s, "devid", UINT16_MAX, &value);
		r->device_id = value;
	} else if (scan_key(&s, "sysimgguid")) {
		err = read_value(r, &s, "sysimgguid", UINT64_MAX, &r->system_guid);
	} else {
		return read_mask(r, &s, mask_keys, &r->masks) ?: read_guid_key(r, s);
	}
	r->node = NULL;
	return err ?: LINE_TAKEN;
}

/* The best of what each mask allows. */
static void apply_masks(struct topology_port *port, struct rate_masks masks)
{
	static const u8 lanes[] = { 1, 2, 4, 8, 12 };
	static const u8 extended[] = { SPEED_FDR, SPEED_EDR, SPEED_HDR,
				       SPEED_NDR, SPEED_NDR, SPEED_XDR };

	for (size_t i = 0; i < ARRAY_SIZE(lanes); i++)
		if (masks.width & link_width_code(lanes[i]))
			port->width = lanes[i];
	for (unsigned int speed = SPEED_SDR; speed <= SPEED_QDR; speed++)
		if (masks.speed & BIT(speed))
			port->speed = speed;
	for (size_t i = 0; i < ARRAY_SIZE(extended); i++)
		if (masks.extended & BIT(i))
			port->speed = extended[i];
}

/* Reads "lid N", and "lmc N" if that follows. */
static int read_lid(struct reader *r, char **s, struct topology_port *port)
{
	u64 lid, lmc = 0;

	if (!scan_word(s, "lid") || !scan_number(s, &lid))
		return 0;
	if (scan_word(s, "lmc") && !scan_number(s, &lmc))
		return reader_error(r, "the line is cut off or wrapped: lmc has no number");
	return reader_set_lid(r, port, lid, lmc);
}

static int unclosed_quote(struct reader *r)
{
	return reader_error(r,
			    "the line is cut off or wrapped: its description has no closing quote");
}

/* Before 2007, a description had no quotes. */
static char *bare_description_end(char *s)
{
	static const char *const sequels[] = { " enhanced port ", " base port ", " port 0 lid ",
					       " lid " };

	for (size_t i = 0; i < ARRAY_SIZE(sequels); i++)
		if (strstr(s, sequels[i]))
			return strstr(s, sequels[i]);
	return s + strlen(s);
}

static int read_node_comment(struct reader *r, char *s, struct topology_node *node)
{
	bool quoted = scan_char(&s, '"');
	char *end = quoted ? strrchr(s, '"') : bare_description_end(s);

	if (!end)
		return unclosed_quote(r);
	set_description(node, s, end - s);
	if (node->type != NODE_SWITCH)
		return 0;
	node->enhanced_port0 = strcasestr(end, "enhanced");
	s = strcasestr(end, "lid");
	return s ? read_lid(r, &s, &node->ports[0]) : 0;
}

/*
 * Without a GUID line, an ID such as "H-0002c90300080e84" tells it. Else they count up. ibdiagnet2
 * puts the system's GUID on that line, which the chips of a director share.
 */
static void assign_guid(struct reader *r, struct topology_node *node, const char *id)
{
	bool is_switch = node->type == NODE_SWITCH;
	bool is_given = r->guid_given && r->next_guid[node->type] != r->system_guid;

	if (is_given || !topology_id_guid(id, &node->guid)) {
		node->guid = r->next_guid[node->type];
		r->next_guid[node->type] += is_switch ? 1 : node->num_ports + 1;
	}
	if (is_switch)
		node->ports[0].guid = r->port0_guid;
	node->system_guid = r->system_guid;
	r->guid_given = false;
	r->system_guid = r->port0_guid = 0;
}

static int open_record(struct reader *r, enum node_type type, u64 num_ports, const char *own_id)
{
	char id[TOPOLOGY_ID_BYTES];
	struct topology_node *node;
	int err;

	err = reader_set_format(r, FORMAT_RECORDS) ?: reader_expand(r, id, own_id);
	err = err ?: reader_add_node(r, type, id, num_ports, &r->node);
	if (err)
		return err;
	node = r->node;
	assign_guid(r, node, own_id);
	set_description(node, id, strlen(id));
	/* As in ibsim, a device ID lasts until the next, and a vendor ID for one node. */
	node->vendor_id = r->vendor_id;
	r->vendor_id = VENDOR_MELLANOX;
	if (r->device_id >= 0)
		node->device_id = r->device_id;
	for (unsigned int num = 0; num <= node->num_ports; num++)
		apply_masks(&node->ports[num], r->masks);
	return 0;
}

static int read_node(struct reader *r, char *s)
{
	enum node_type type = scan_keyword(&s, node_words, ARRAY_SIZE(node_words));
	u64 num_ports;
	char *id;
	int err;

	if (!type)
		return LINE_NOT_MINE;
	if (!scan_number(&s, &num_ports))
		return *s != '"' ? LINE_NOT_MINE :
				   reader_error(r, "expected the number of ports before the ID");
	/* This may be a banner. If it is a damaged record, its ports are not the last node's. */
	r->node = NULL;
	if (!scan_quoted(&s, &id))
		return *s != '"' ?
			       LINE_NOT_MINE :
			       reader_error(r, "the line is cut off: the ID has no closing quote");

	err = open_record(r, type, num_ports, id);
	if (!err && scan_char(&s, '#') && !scan_end(&s))
		err = read_node_comment(r, s, r->node);
	return err ?: LINE_TAKEN;
}

/* With grouping, "[ext N]" gives the label on the front panel. */
static bool scan_port_suffix(char **s, u64 *guid)
{
	u64 label;

	if (scan_char(s, '[') &&
	    !(scan_word(s, "ext") && scan_number(s, &label) && scan_char(s, ']')))
		return false;
	return scan_port_guid(s, guid);
}

/* What may follow the peer: ibsim's masks, and the peer's LID and the link's rate. */
static int read_options(struct reader *r, char *s, struct rate_masks *masks,
			struct topology_port *rate)
{
	static const char *const mask_keys[] = { "w", "s", "e" };
	u64 lid;

	while (!scan_end(&s)) {
		int result = read_mask(r, &s, mask_keys, masks);

		if (result < 0)
			return result;
		if (result == LINE_TAKEN || scan_rate(&s, rate))
			continue;
		if (!scan_word(&s, "lid") || !scan_number(&s, &lid))
			s += strcspn(s, " \t");
		else if (!scan_end(&s) && isdigit((u8)*s) && !scan_rate(&s, rate))
			return reader_bad_rate(r, s);
	}
	return 0;
}

static int read_port_comment(struct reader *r, char *s, struct topology_port *port,
			     struct rate_masks *masks, struct topology_port *rate)
{
	int err = r->node->type == NODE_SWITCH ? 0 : read_lid(r, &s, port);
	bool described = !err && scan_char(&s, '"');
	char *quote = strrchr(s, '"');

	if (described && !quote)
		return unclosed_quote(r);
	return err ?: read_options(r, quote ? quote + 1 : s, masks, rate);
}

/* A measured rate comes before masks: `ibnetdiscover -f` gives both, and its masks say less. */
static int read_rate_and_lid(struct reader *r, char *s, u64 num, bool *measured)
{
	struct topology_port *port = &r->node->ports[num], rate = { .speed = UNKNOWN_SPEED };
	struct rate_masks masks = r->masks;
	char *comment = strchr(s, '#');
	int err;

	if (comment)
		*comment++ = '\0';
	err = read_options(r, s, &masks, &rate);
	if (!err && comment)
		err = read_port_comment(r, comment, port, &masks, &rate);

	apply_masks(port, masks);
	*measured = rate.width != UNKNOWN_WIDTH || rate.speed != UNKNOWN_SPEED;
	port->width = rate.width ?: port->width;
	port->speed = rate.speed == UNKNOWN_SPEED ? port->speed : rate.speed;
	return err;
}

static int read_cable(struct reader *r, char *s, u64 num, const char *peer)
{
	struct cable_end end = { .node = r->node->index, .num = num };
	char peer_id[TOPOLOGY_ID_BYTES];
	u64 peer_num = 1;
	int err;

	scan_port(&s, &peer_num);
	if (!scan_port_suffix(&s, &end.peer_guid))
		return reader_error(r,
				    "the line is cut off or damaged: expected [PORT] or "
				    "[PORT](GUID) after \"%s\"",
				    peer);
	err = read_rate_and_lid(r, s, num, &end.measured);
	if (err)
		return err;
	if (r->text->unterminated && !end.measured && r->num_ends > 0 &&
	    r->ends[r->num_ends - 1].measured)
		return reader_error(r, "the file is cut off: it ends before this link's rate");
	return reader_expand(r, peer_id, peer) ?: reader_add_end(r, end, peer_id, peer_num);
}

/* `@[3] "out"` lets another module cable to this port as "MODULE@out". */
static int read_alias(struct reader *r, char *s, u64 num, const char *name)
{
	char local[TOPOLOGY_ID_BYTES + 1], alias[TOPOLOGY_ID_BYTES];
	bool measured;
	int err;

	snprintf(local, sizeof(local), "@%s", name);
	err = reader_expand(r, alias, local) ?: reader_add_name(r, alias, r->node->index, num);
	return err ?: read_rate_and_lid(r, s, num, &measured);
}

static int read_port(struct reader *r, char *s)
{
	bool is_alias = scan_char(&s, '@');
	u64 num, guid = 0;
	char *name;
	int err;

	/* A shell reports its jobs as "[1] 4711" and "[1]+ Done". */
	if (!scan_port(&s, &num) || (!scan_end(&s) && strchr("+-0123456789", *s)))
		return LINE_NOT_MINE;
	if (!scan_port_suffix(&s, &guid) || !scan_quoted(&s, &name))
		return reader_error(
			r, "the line is cut off or damaged: expected [PORT] \"PEER\"[PORT]");
	if (!r->node)
		return reader_error(r,
				    "this port belongs to no node: a line such as Switch 36 \"ID\" "
				    "or Ca 1 \"ID\" must come first");
	err = reader_claim_port(r, r->node, num);
	if (err)
		return err;
	/* ibdiagnet2 repeats the number of a switch's port there. */
	r->node->ports[num].guid = r->node->type == NODE_SWITCH ? 0 : guid;
	return (is_alias ? read_alias : read_cable)(r, s, num, name) ?: LINE_TAKEN;
}

int read_record_line(struct reader *r, char *s)
{
	return read_port(r, s) ?: read_key(r, s) ?: read_node(r, s);
}
