#include "cli/top_sample.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/call.h"
#include "cli/json.h"
#include "net/counters.h"
#include "shm/process.h"

#include <stdlib.h>

json_t *port_errors_json(const struct port *port)
{
	json_t *errors = json_object();

	for (int i = 0; i < COUNTER_COUNT; i++)
		if (counter_types[i].is_error && counter_read(port, i))
			json_object_set_new(errors, counter_types[i].name,
					    json_integer(counter_read(port, i)));
	return errors;
}

static void read_port(struct port_row *row, const struct port *port)
{
	static const enum counter counters[FLOWS] = { COUNTER_XMIT_BYTES, COUNTER_XMIT_PACKETS,
						      COUNTER_RCV_BYTES, COUNTER_RCV_PACKETS };

	row->port = port;
	for (int i = 0; i < FLOWS; i++)
		row->traffic.total[i] = counter_read(port, counters[i]);
	for (int i = 0; i < COUNTER_COUNT; i++)
		row->traffic.errors += counter_types[i].is_error ? counter_read(port, i) : 0;
}

/* We are in no read-side section, so the record may be freed as we read it: what we copied must be
 * checked. */
static bool read_qp(struct qp_row *row, const struct qp *qp)
{
	static const enum pending_counter items[FLOWS] = { PENDING_OUT_BYTES, PENDING_OUT_PACKETS,
							   PENDING_BACK_BYTES,
							   PENDING_BACK_PACKETS };
	const struct process *owner = process_find(qp->owner);

	*row = (struct qp_row){
		.number = qp->number,
		.dest_qpn = qp->dest_qpn,
		.node = qp->node,
		.pid = owner ? pid_local(owner->pid) : 0,
		.dlid = qp->path.av.dlid,
		.type = qp->type,
		.state = qp_state(qp),
	};
	for (int i = 0; i < FLOWS; i++)
		row->traffic.total[i] = load_acquire(&qp->pending.total[items[i]]);
	return qp_find(row->node, row->number) == qp && row->node < fabric()->num_nodes &&
	       node_at(row->node)->host != NO_HOST && row->type < QP_TYPES &&
	       row->state <= IBV_QPS_ERR;
}

static int by_identity(const void *first, const void *second)
{
	const struct qp_row *a = first, *b = second;

	return (int)a->number - (int)b->number ?: (int)a->node - (int)b->node;
}

static struct qp_row *find_qp(const struct sample *sample, u32 node, u32 number)
{
	struct qp_row key = { .number = number, .node = node };

	return sample->num_qps ?
		       bsearch(&key, sample->qps, sample->num_qps, sizeof(key), by_identity) :
		       NULL;
}

/* The record of a refused call names no device, so there the process decides. */
static struct qp_row *qp_of_record(const struct sample *sample, const json_t *record)
{
	const char *device = json_string_value(json_object_get(record, "device"));
	int id = host_find(text_of(record, "host").text);

	for (u32 i = 0; id >= 0 && i < host_at(id)->num_adapters; i++) {
		struct qp_row *row =
			find_qp(sample, host_at(id)->first_adapter + i, number_of(record, "qpn"));

		if (row && row->pid == number_of(record, "pid") &&
		    (!device || !strcmp(device, host_adapter(host_at(id), i)->name)))
			return row;
	}
	return NULL;
}

static void read_counters(struct sample *sample)
{
	for (u32 id = 1; id < fabric()->num_ports; id++)
		read_port(&sample->ports[id], port_at(id));
	for (u32 slot = 0; slot < QP_SLOTS; slot++) {
		const struct qp *qp = record_in_slot(&objects()->qps[slot], sizeof(*qp));

		if (qp && read_qp(&sample->qps[sample->num_qps], qp))
			sample->num_qps++;
	}
	qsort(sample->qps, sample->num_qps, sizeof(*sample->qps), by_identity);
}

static int add_failures(struct sample *sample, const char *fabric)
{
	json_t *journal = cli_call(fabric, json_pack("{s:s}", "command", "failures"), NULL),
	       *record;
	size_t i;

	if (!journal)
		return -EIO;
	json_array_foreach(json_object_get(journal, "failures"), i, record) {
		struct qp_row *row = qp_of_record(sample, record);

		/* A queue that has been full is no error of its QP's. */
		if (!row ||
		    !strcmp(json_string_value(json_object_get(record, "kind")) ?: "", "full"))
			continue;
		row->traffic.errors += number_of(record, "count");
		printable(row->last_rule, sizeof(row->last_rule),
			  json_string_value(json_object_get(record, "rule")));
	}
	json_decref(journal);
	return 0;
}

/* @before is NULL for something new. A counter that went back has been reset. */
static void set_rates(struct traffic *now, const struct traffic *before, double seconds)
{
	for (int i = 0; i < FLOWS; i++) {
		u64 start = before && before->total[i] <= now->total[i] ? before->total[i] : 0;

		now->rate[i] = (double)(now->total[i] - start) / seconds;
	}
}

static void compare(struct sample *now, const struct sample *before)
{
	double seconds = (double)(now->time - before->time) / NS_PER_S;

	for (u32 id = 1; id < fabric()->num_ports; id++)
		set_rates(&now->ports[id].traffic, &before->ports[id].traffic, seconds);
	for (size_t i = 0; i < now->num_qps; i++) {
		const struct qp_row *old = find_qp(before, now->qps[i].node, now->qps[i].number);

		set_rates(&now->qps[i].traffic, old ? &old->traffic : NULL, seconds);
	}
}

static void sample_free(struct sample *sample)
{
	free(sample->ports);
	free(sample->qps);
}

int sample_update(struct sample *sample, const char *name)
{
	struct sample fresh = {};
	int err = cli_view(name);

	if (err)
		return err;
	fresh.time = clock_now();
	fresh.ports = calloc(fabric()->num_ports, sizeof(*fresh.ports));
	fresh.qps = malloc(QP_SLOTS * sizeof(*fresh.qps)); /* touched only as far as it is used */
	if (!fresh.ports || !fresh.qps) {
		log_error("out of memory");
		sample_free(&fresh);
		return -ENOMEM;
	}

	read_counters(&fresh);
	if (sample->ports)
		compare(&fresh, sample);
	err = add_failures(&fresh, name);
	sample_free(sample);
	*sample = fresh;
	return err;
}
