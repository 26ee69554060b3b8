/*
 * `ibnetdiscover -p`, a line a port:
 *
 *	CA   139  1 0x0002c903004e26b1 4x QDR - SW   142 36 0x0008f10500108c9e ( 'own' - 'peer' )
 *	SW   142 35 0x0008f10500108c9e 4x ???                                    'own'
 *
 * It gives no node GUIDs and no port counts. So each port GUID is a node of that GUID, with as
 * many ports as its highest.
 */
#include "topology/reader.h"

#include <string.h>

struct listed_port {
	enum node_type type;
	u64 lid, num, guid;
	char id[TOPOLOGY_ID_BYTES];
};

static bool scan_listed_port(char **s, struct listed_port *port)
{
	if (!scan_short_type(s, &port->type))
		return false;
	if (!scan_number(s, &port->lid) || !scan_number(s, &port->num) || scan_end(s) ||
	    strncasecmp(*s, "0x", 2) != 0 || !scan_hex(s, &port->guid))
		return false;
	topology_standard_id(port->id, port->type, port->guid);
	return true;
}

/* Quotes within descriptions are not escaped, so one ends where the line's own marks go on. */
static char *description_end(char *start, bool cabled)
{
	char *last = strrchr(start, '\''), *rest = last + 1;

	if ((cabled && !scan_char(&rest, ')')) || !scan_end(&rest))
		return NULL;
	return cabled ? strstr(start, "' - '") : last;
}

static int read_description(struct reader *r, char *s, struct topology_node *node, bool cabled)
{
	char *end = NULL;

	if ((!cabled || scan_char(&s, '(')) && scan_char(&s, '\'') && strchr(s, '\''))
		end = description_end(s, cabled);
	if (!end)
		return reader_error(r, "the line is cut off or wrapped: it should end in %s",
				    cabled ? "( 'DESCRIPTION' - 'PEER' )" : "'DESCRIPTION'");
	set_description(node, s, end - s);
	return 0;
}

static int read_port(struct reader *r, char *s, const struct listed_port *own)
{
	struct topology_port *addressed;
	struct topology_node *node;
	struct listed_port peer;
	struct cable_end end;
	int err = reader_node_with_guid(r, own->type, own->guid, own->num, &node);

	err = err ?: reader_claim_port(r, node, own->num);
	if (err)
		return err;
	addressed = addressed_port(node, own->num);
	addressed->guid = own->guid;
	err = reader_set_lid(r, addressed, own->lid, 0);
	if (err)
		return err;
	if (scan_end(&s) || !scan_rate(&s, &node->ports[own->num]))
		return reader_bad_rate(r, s);
	if (!scan_char(&s, '-'))
		return read_description(r, s, node, false);

	if (!scan_listed_port(&s, &peer))
		return reader_error(r, "expected the peer's type, LID, port and GUID after '-'");
	end = (struct cable_end){ .node = node->index, .num = own->num, .measured = true };
	return read_description(r, s, node, true) ?: reader_add_end(r, end, peer.id, peer.num);
}

int read_listing_line(struct reader *r, char *s)
{
	struct listed_port own;

	if (!scan_listed_port(&s, &own))
		return LINE_NOT_MINE;
	return reader_set_format(r, FORMAT_LISTING) ?: read_port(r, s, &own) ?: LINE_TAKEN;
}
