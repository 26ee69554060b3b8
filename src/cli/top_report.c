#include "cli/top_report.h"

#include "cli/json.h"
#include "daemon/command.h"
#include "net/names.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The title, two headings with an empty line above each, and the cursor's line. */
#define FRAME_ROWS 6

/* Rows of either kind, each of which starts with its traffic. */
struct ranking {
	const struct traffic **rows;
	size_t count;
};

struct figure {
	char text[16];
};

static double load_of(const struct traffic *traffic)
{
	return traffic->rate[FLOW_SENT_BYTES] + traffic->rate[FLOW_RECEIVED_BYTES];
}

static int busiest_first(const void *left, const void *right)
{
	const struct traffic *a = *(const struct traffic *const *)left;
	const struct traffic *b = *(const struct traffic *const *)right;

	if (load_of(a) != load_of(b))
		return load_of(a) < load_of(b) ? 1 : -1;
	if (a->errors != b->errors)
		return a->errors < b->errors ? 1 : -1;
	return (a > b) - (a < b);
}

static bool is_shown(const struct port_row *row, const struct top_view *view)
{
	const struct port *port = row->port;

	return port->num && (port_node(port)->type == NODE_CA || row->traffic.errors ||
			     (view->all_ports && port->peer));
}

static struct ranking rank_ports(const struct sample *sample, const struct top_view *view)
{
	struct ranking ranking = { calloc(fabric()->num_ports, sizeof(*ranking.rows)), 0 };

	for (u32 id = 1; ranking.rows && id < fabric()->num_ports; id++)
		if (is_shown(&sample->ports[id], view))
			ranking.rows[ranking.count++] = &sample->ports[id].traffic;
	if (ranking.rows)
		qsort(ranking.rows, ranking.count, sizeof(*ranking.rows), busiest_first);
	return ranking;
}

static struct ranking rank_qps(const struct sample *sample)
{
	struct ranking ranking = { calloc(sample->num_qps + 1, sizeof(*ranking.rows)), 0 };

	for (size_t i = 0; ranking.rows && i < sample->num_qps; i++)
		ranking.rows[ranking.count++] = &sample->qps[i].traffic;
	if (ranking.rows)
		qsort(ranking.rows, ranking.count, sizeof(*ranking.rows), busiest_first);
	return ranking;
}

static const struct port_row *port_row_of(const struct traffic *traffic)
{
	return container_of(traffic, const struct port_row, traffic);
}

static const struct qp_row *qp_row_of(const struct traffic *traffic)
{
	return container_of(traffic, const struct qp_row, traffic);
}

/* Three digits and a decimal prefix. */
static struct figure figure_of(double value)
{
	const char *prefix = " kMGTPE";
	struct figure figure;

	for (; value >= 999.5 && prefix[1]; prefix++)
		value /= 1000;
	if (*prefix == ' ')
		snprintf(figure.text, sizeof(figure.text), "%.0f", value);
	else
		snprintf(figure.text, sizeof(figure.text), "%.3g%c", value, *prefix);
	return figure;
}

static __printf(2, 3) void print_line(const struct top_view *view, const char *format, ...)
{
	char line[1024];
	va_list args;
	size_t length;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	length = min(strlen(line), view->columns);
	while (length && line[length - 1] == ' ')
		length--;
	printf("%.*s\n", (int)length, line);
}

static void describe_errors(const struct port *port, char *text, size_t size)
{
	json_t *errors = port_errors_json(port), *value;
	const char *name;

	*text = '\0';
	json_object_foreach(errors, name, value) {
		size_t used = strlen(text);

		snprintf(text + used, size - used, "%s%s %s", used ? ", " : "", name,
			 figure_of(json_integer_value(value)).text);
	}
	json_decref(errors);
}

#define PORT_FORMAT "%-*s %-6.6s %6s %6s %6s %6s  %s"

static void print_ports(const struct top_view *view, struct ranking ports, size_t shown)
{
	char errors[768];
	int width = 4;

	for (size_t i = 0; i < shown; i++)
		width = max(width, (int)strlen(port_name(port_row_of(ports.rows[i])->port).text));
	putchar('\n');
	print_line(view, PORT_FORMAT, width, "PORT", "STATE", "TX B/s", "pkt/s", "RX B/s", "pkt/s",
		   "ERRORS");
	for (size_t i = 0; i < shown; i++) {
		const struct port *port = port_row_of(ports.rows[i])->port;
		const double *rate = ports.rows[i]->rate;

		describe_errors(port, errors, sizeof(errors));
		print_line(view, PORT_FORMAT, width, port_name(port).text,
			   port->state == PORT_INIT ? "Init" : port_state_name(port->state),
			   figure_of(rate[FLOW_SENT_BYTES]).text,
			   figure_of(rate[FLOW_SENT_PACKETS]).text,
			   figure_of(rate[FLOW_RECEIVED_BYTES]).text,
			   figure_of(rate[FLOW_RECEIVED_PACKETS]).text, errors);
	}
}

static const char *host_of_qp(const struct qp_row *qp)
{
	return host_at(node_at(qp->node)->host)->name;
}

#define QP_FORMAT "%-*s %7s %-7s %-7s %-5s %-7s %6s %6s %8s  %s"

static void print_qp(const struct top_view *view, int width, const struct qp_row *qp)
{
	char pid[16], number[16], peer[16] = "-", errors[64] = "";
	const double *rate = qp->traffic.rate;

	snprintf(pid, sizeof(pid), "%d", qp->pid);
	snprintf(number, sizeof(number), "%#x", qp->number);
	if (qp->dest_qpn)
		snprintf(peer, sizeof(peer), "%#x", qp->dest_qpn);
	if (qp->traffic.errors)
		snprintf(errors, sizeof(errors), "%s %s", qp->last_rule,
			 figure_of(qp->traffic.errors).text);
	print_line(view, QP_FORMAT, width, host_of_qp(qp), qp->pid ? pid : "-", number,
		   qp_type_name(qp->type), qp_state_name(qp->state), peer,
		   figure_of(rate[FLOW_SENT_BYTES]).text, figure_of(rate[FLOW_SENT_PACKETS]).text,
		   figure_of(rate[FLOW_RECEIVED_BYTES]).text, errors);
}

static void print_qps(const struct top_view *view, struct ranking qps, size_t shown)
{
	int width = 4;

	for (size_t i = 0; i < shown; i++)
		width = max(width, (int)strlen(host_of_qp(qp_row_of(qps.rows[i]))));
	putchar('\n');
	print_line(view, QP_FORMAT, width, "HOST", "PID", "QP", "TYPE", "STATE", "PEER", "TX B/s",
		   "pkt/s", "BACK B/s", "ERRORS");
	for (size_t i = 0; i < shown; i++)
		print_qp(view, width, qp_row_of(qps.rows[i]));
}

/* Each table has half the screen, and what the other does not need. */
void top_print_tables(const struct sample *sample, const struct top_view *view)
{
	struct ranking ports = rank_ports(sample, view), qps = rank_qps(sample);
	size_t room = max(view->rows, FRAME_ROWS) - FRAME_ROWS;
	size_t num_ports = min(ports.count, room - min(qps.count, room / 2));
	size_t num_qps = min(qps.count, room - num_ports);
	double sent = 0;

	for (size_t i = 0; i < ports.count; i++)
		if (port_node(port_row_of(ports.rows[i])->port)->type == NODE_CA)
			sent += ports.rows[i]->rate[FLOW_SENT_BYTES];
	print_line(view, "Fabric %s: %sB/s from all adapters; %zu of %zu ports, %zu of %zu QPs",
		   view->fabric, figure_of(sent).text, num_ports, ports.count, num_qps, qps.count);
	print_ports(view, ports, num_ports);
	print_qps(view, qps, num_qps);
	free(ports.rows);
	free(qps.rows);
}

static json_t *with_traffic(json_t *row, const struct traffic *traffic, const char *inward)
{
	for (int i = 0; i < FLOWS; i++) {
		const char *unit =
			i == FLOW_SENT_BYTES || i == FLOW_RECEIVED_BYTES ? "bytes" : "packets";
		const char *direction = i < FLOW_RECEIVED_BYTES ? "tx" : inward;
		char key[48];

		snprintf(key, sizeof(key), "%s_%s", direction, unit);
		json_object_set_new(row, key, json_integer(traffic->total[i]));
		snprintf(key, sizeof(key), "%s_%s_per_second", direction, unit);
		json_object_set_new(row, key, json_real(traffic->rate[i]));
	}
	return row;
}

static json_t *port_json(const struct port_row *row)
{
	const struct port *port = row->port;
	const struct node *node = port_node(port);

	return with_traffic(json_pack("{s:o, s:o, s:s?, s:i, s:s, s:o}", "node",
				      json_text(node->description), "guid", json_guid(node->guid),
				      "host",
				      node->host == NO_HOST ? NULL : host_at(node->host)->name,
				      "port", port->num, "state", port_state_name(port->state),
				      "errors", port_errors_json(port)),
			    &row->traffic, "rx");
}

static json_t *qp_json(const struct qp_row *qp)
{
	return with_traffic(json_pack("{s:s, s:i, s:i, s:s, s:s, s:i, s:i, s:I, s:s?}", "host",
				      host_of_qp(qp), "pid", qp->pid, "qpn", qp->number, "type",
				      qp_type_name(qp->type), "state", qp_state_name(qp->state),
				      "dest_lid", qp->dlid, "dest_qpn", qp->dest_qpn, "failures",
				      (json_int_t)qp->traffic.errors, "last_rule",
				      *qp->last_rule ? qp->last_rule : NULL),
			    &qp->traffic, "back");
}

void top_print_json(const struct sample *sample, const struct top_view *view)
{
	struct ranking ports = rank_ports(sample, view), qps = rank_qps(sample);
	json_t *report = json_pack("{s:[], s:[]}", "ports", "qps");

	for (size_t i = 0; i < ports.count; i++)
		json_array_append_new(json_object_get(report, "ports"),
				      port_json(port_row_of(ports.rows[i])));
	for (size_t i = 0; i < qps.count; i++)
		json_array_append_new(json_object_get(report, "qps"),
				      qp_json(qp_row_of(qps.rows[i])));
	json_dumpf(report, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(report);
	free(ports.rows);
	free(qps.rows);
}
