/*
 * Traps: what an SMA tells its subnet manager unasked, and repeats until the manager represses it.
 */
#include "base/clock.h"
#include "ipc/report.h"
#include "mgmt/sma/sma.h"
#include "mgmt/sma/state.h"
#include "net/change.h"
#include "wire/smp.h"

#include <stdlib.h>
#include <string.h>

#define REPEAT_MS 1000
/* Trap 144's. */
#define OTHER_LOCAL_CHANGES BIT(0)
#define NODE_DESCRIPTION_CHANGE BIT(0)
#define KEY_TRAP_GAP_NS NS_PER_S

struct trap {
	struct list link;
	struct mad_request request;
	const struct port *port;
	__be16 number;
};

static struct mad_agent agent;
static LIST(unrepressed);

static void trap_free(struct trap *trap)
{
	mad_cancel(&trap->request);
	list_del(&trap->link);
	free(trap);
}

static void repressed(struct mad_request *request, int err, const struct mad_message *response)
{
	trap_free(container_of(request, struct trap, request));
}

/* Drops the port's traps of one number, or with 0 all of them. */
static void withdraw(const struct port *port, __be16 number)
{
	list_for_each_safe(struct trap, trap, &unrepressed, link)
		if (trap->port == port && (!number || trap->number == number))
			trap_free(trap);
}

/* A trap takes the place of an earlier one of its number, whose news it includes. */
static void trap_send(struct port *port, enum notice_type type, u16 number,
		      struct smp_notice *notice)
{
	const struct mad_address to = { .lid = port->sm_lid, .sl = port->sm_sl };
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.class_version = SMP_CLASS_VERSION,
		.method = UMAD_METHOD_TRAP,
		.attr_id = cpu_to_be16(UMAD_ATTR_NOTICE),
	};
	struct trap *trap;

	if (!port->sm_lid || !port->lid || (!agent.id && mad_register(&agent)))
		return;
	notice->type = NOTICE_GENERIC | type;
	notice->producer[2] = port_node(port)->type;
	notice->trap = cpu_to_be16(number);
	notice->issuer_lid = cpu_to_be16(port->lid);
	memcpy(smp.data, notice, sizeof(*notice));
	smp.tid = mad_new_tid(&agent);

	withdraw(port, notice->trap);
	trap = malloc(sizeof(*trap));
	if (!trap)
		return;
	*trap = (struct trap){
		.request = { .timeout_ms = REPEAT_MS, .retries = UINT32_MAX, .done = repressed },
		.port = port,
		.number = notice->trap,
	};
	list_add_tail(&unrepressed, &trap->link);
	if (mad_post(&agent, port, &to, &smp, sizeof(smp), &trap->request))
		trap_free(trap);
}

static void trap_port_changes(struct port *port, unsigned int changes)
{
	struct port *end = end_port_of(port);
	struct smp_notice notice = { .details = {} };

	/* A new manager has just looked at the port for itself. */
	if (changes & PORT_CHANGED_SM)
		withdraw(port, 0);

	if ((changes & PORT_CHANGED_LINK) && end != port) {
		notice.link_change.lid = cpu_to_be16(end->lid);
		trap_send(end, NOTICE_URGENT, UMAD_SM_LINK_STATE_CHANGED_TRAP, &notice);
	} else if (changes & (PORT_CHANGED_CAP_MASK | PORT_CHANGED_DESCRIPTION)) {
		if (changes & PORT_CHANGED_DESCRIPTION) {
			notice.local_change.other_changes = OTHER_LOCAL_CHANGES;
			notice.local_change.change_flags = cpu_to_be16(NODE_DESCRIPTION_CHANGE);
		}
		notice.local_change.lid = cpu_to_be16(end->lid);
		notice.local_change.cap_mask = cpu_to_be32(end->cap_mask);
		notice.local_change.cap_mask2 = cpu_to_be16(end->cap_mask2);
		trap_send(end, NOTICE_INFORMATIONAL, UMAD_SM_LOCAL_CHANGES_TRAP, &notice);
	}
}
ON_PORT_CHANGE(trap_port_changes);

void trap_link_integrity(struct port *port)
{
	struct port *end = end_port_of(port);
	struct smp_notice notice = { .details = {} };

	notice.link_integrity.lid = cpu_to_be16(end->lid);
	notice.link_integrity.port = port->num;
	trap_send(end, NOTICE_URGENT, UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP, &notice);
}

/* A stream of bad packets must not become a stream of traps. */
static void trap_bad_key(struct port *port, u16 number, struct smp_notice *notice)
{
	struct sma_port *state = sma_state_for_writing(port);
	u64 now = clock_now();

	if (!state || now < state->next_key_trap)
		return;
	state->next_key_trap = now + KEY_TRAP_GAP_NS;
	trap_send(port, NOTICE_SECURITY, number, notice);
}

void trap_bad_mkey(const struct mad_message *request)
{
	const struct umad_smp *smp = &request->mad->smp;
	struct smp_notice notice = { .details = {} };

	notice.bad_mkey = (struct notice_bad_mkey){
		.lid = cpu_to_be16(request->from.lid),
		.method = smp->method,
		.attr_id = smp->attr_id,
		.attr_mod = smp->attr_mod,
		.mkey = smp->mkey,
	};
	trap_bad_key(request->port, UMAD_SM_BAD_MKEY_TRAP, &notice);
}

static void trap_violation(const void *report)
{
	const struct violation_report *violation = report;
	struct smp_notice notice = { .details = {} };

	if (!violation->port || violation->port >= fabric()->num_ports)
		return;
	notice.bad_key = (struct notice_bad_key){
		.slid = cpu_to_be16(violation->slid),
		.dlid = cpu_to_be16(violation->dlid),
		.key = cpu_to_be32(violation->key),
		.sl_source_qpn = cpu_to_be32((u32)violation->sl << 28 | violation->source_qpn),
		.dest_qpn = cpu_to_be32(violation->dest_qpn),
	};
	trap_bad_key(port_at(violation->port),
		     violation->is_qkey ? UMAD_SM_BAD_QKEY_TRAP : UMAD_SM_BAD_PKEY_TRAP, &notice);
}
ON_REPORT(REPORT_VIOLATION, trap_violation);
