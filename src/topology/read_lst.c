/*
 * The subnet list of ibdiagnet and of OpenSM: a line a cable, from one end or from both.
 *
 *	{ END } { END } PHY=4x LOG=ACT SPD=25
 *
 * Each END is as follows, with all numbers in hexadecimal:
 *
 *	CA Ports:01 SystemGUID:.. NodeGUID:.. PortGUID:.. VenID:.. DevID:.. Rev:.. {DESCRIPTION}
 *LID:0001 PN:01
 */
#include "topology/reader.h"

#include <string.h>

struct lst_end {
	enum node_type type;
	u64 num_ports, system_guid, node_guid, port_guid, vendor_id, device_id, lid, num;
	const char *description;
	size_t description_length;
	char id[TOPOLOGY_ID_BYTES];
};

static bool scan_field(char **s, const char *name, u64 *value)
{
	return scan_word(s, name) && scan_char(s, ':') && scan_hex(s, value);
}

/* OpenSM marks its own port "CA-SM". */
static bool scan_opening(char **s, struct lst_end *end)
{
	if (!scan_char(s, '{') || !scan_short_type(s, &end->type))
		return false;
	return !scan_char(s, '-') || scan_word(s, "SM");
}

/* Braces within a description are not escaped, so it ends where the next field begins. */
static bool scan_description(char **s, struct lst_end *end)
{
	if (!scan_char(s, '{'))
		return true;
	end->description = *s;
	for (char *brace = *s; (brace = strchr(brace, '}')); brace++) {
		char *next = brace + 1;

		if (scan_word(&next, "LID") && scan_char(&next, ':')) {
			end->description_length = brace - *s;
			*s = brace + 1;
			return true;
		}
	}
	return false;
}

static bool scan_fields(char **s, struct lst_end *end)
{
	u64 revision;

	if (!scan_field(s, "Ports", &end->num_ports) ||
	    !scan_field(s, "SystemGUID", &end->system_guid) ||
	    !scan_field(s, "NodeGUID", &end->node_guid) ||
	    !scan_field(s, "PortGUID", &end->port_guid) ||
	    !scan_field(s, "VenID", &end->vendor_id) || !scan_field(s, "DevID", &end->device_id) ||
	    !scan_field(s, "Rev", &revision))
		return false;
	/* OpenSM swaps the far end's device ID as if it had 32 bits. */
	if (end->device_id > UINT16_MAX)
		end->device_id >>= 16;
	topology_standard_id(end->id, end->type, end->node_guid);
	return scan_description(s, end) && scan_field(s, "LID", &end->lid) &&
	       scan_field(s, "PN", &end->num) && scan_char(s, '}');
}

static int cut_off(struct reader *r)
{
	return reader_error(r, "the line is cut off or wrapped: it should have two ends in braces, "
			       "and then PHY=, LOG= and SPD=");
}

/* The oldest lists have no speeds. */
static int read_rate_and_state(struct reader *r, char *s, struct topology_port *rate, bool *is_up)
{
	if (!scan_key(&s, "PHY"))
		return cut_off(r);
	if (!scan_width(&s, &rate->width))
		s += strcspn(s, " \t");
	if (!scan_key(&s, "LOG"))
		return cut_off(r);
	*is_up = scan_word(&s, "ACT") || scan_word(&s, "ARM") || scan_word(&s, "INI");
	if (!*is_up)
		return scan_word(&s, "DWN") || scan_word(&s, "DOWN") ? 0 : cut_off(r);
	if (scan_end(&s))
		return r->num_ends && r->ends[r->num_ends - 1].measured ? cut_off(r) : 0;
	if (!scan_key(&s, "SPD") || scan_end(&s))
		return cut_off(r);
	if (scan_lane_speed(&s, &rate->speed) || *s == '?' || scan_word(&s, "UNKNOWN"))
		return 0;
	return reader_bad_lane_speed(r, s);
}

static int add_port(struct reader *r, const struct lst_end *end, struct topology_node **node)
{
	struct topology_port *addressed;
	int err = reader_node_with_guid(r, end->type, end->node_guid, end->num_ports ?: end->num,
					node);

	if (!err)
		err = reader_check_port(r, *node, end->num);
	if (err)
		return err;
	(*node)->system_guid = end->system_guid;
	(*node)->vendor_id = (end->vendor_id & 0xffffff) ?: VENDOR_MELLANOX;
	(*node)->device_id = (u16)end->device_id ?: (*node)->device_id;
	set_description(*node, end->description ?: "", end->description_length);
	addressed = addressed_port(*node, end->num);
	addressed->guid = end->port_guid;
	return reader_set_lid(r, addressed, end->lid, 0);
}

/* A port may come up twice. If the two lines disagree, reader_resolve() finds that. */
static int add_cable_end(struct reader *r, struct topology_node *node, u8 num,
			 const struct lst_end *peer, const struct topology_port *rate)
{
	struct cable_end end = { .node = node->index,
				 .num = num,
				 .measured = rate->speed != UNKNOWN_SPEED };

	node->ports[num].at = r->at;
	node->ports[num].width = rate->width;
	node->ports[num].speed = rate->speed;
	return reader_add_end(r, end, peer->id, peer->num);
}

int read_lst_line(struct reader *r, char *s)
{
	struct topology_port rate = { .speed = UNKNOWN_SPEED };
	struct lst_end ends[2] = {};
	bool is_up = false;
	int err;

	if (!scan_opening(&s, &ends[0]))
		return LINE_NOT_MINE;
	if (!scan_fields(&s, &ends[0]) || !scan_opening(&s, &ends[1]) || !scan_fields(&s, &ends[1]))
		return cut_off(r);
	err = reader_set_format(r, FORMAT_LST) ?: read_rate_and_state(r, s, &rate, &is_up);
	for (int i = 0; i < 2 && !err; i++) {
		struct topology_node *node;

		err = add_port(r, &ends[i], &node);
		if (!err && is_up)
			err = add_cable_end(r, node, ends[i].num, &ends[!i], &rate);
	}
	return err ?: LINE_TAKEN;
}
