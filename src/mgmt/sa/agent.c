#include "mgmt/sa/agent.h"

#include "base/log.h"
#include "mgmt/sa/events.h"
#include "mgmt/sa/sa.h"
#include "mgmt/sm/groups.h"
#include "mgmt/sm/lids.h"
#include "mgmt/sm/sm.h"
#include "mgmt/sma/sma.h"
#include "net/names.h"

#include <infiniband/mad.h>
#include <stdlib.h>
#include <string.h>

#define SM_STATE_MASTER 3
#define REPORT_TIMEOUT_MS 1000
#define REPORT_RETRIES 3

struct manager {
	struct list in_managers;
	struct mad_agent lid_routed, directed, sa;
	struct list reports;
};

struct report {
	struct list in_manager;
	struct mad_request request;
};

static LIST(managers);
/* SMInfo's ActCount, which shows an observer that the manager lives. */
static u32 activity;

void sm_encode_info(const struct port *home, u8 data[UMAD_LEN_SMP_DATA])
{
	memset(data, 0, UMAD_LEN_SMP_DATA);
	mad_set_field64(data, 0, IB_SMINFO_GUID_F, home->guid);
	mad_set_field(data, 0, IB_SMINFO_ACT_F, ++activity);
	mad_set_field(data, 0, IB_SMINFO_STATE_F, SM_STATE_MASTER);
}

static void take_trap(const struct mad_message *message)
{
	const struct smp_notice *trap = (const void *)message->mad->smp.data;
	const struct port *issuer = sm_lid_owner(be16_to_cpu(trap->issuer_lid));

	if (!issuer || sm_home(issuer) != message->port)
		return;
	if (!issuer->num)
		sma_acknowledge_change(port_node(issuer));
	sa_forward_trap(issuer, trap);
}

static void receive_smp(struct mad_agent *agent, const struct mad_message *message)
{
	struct umad_smp reply = message->mad->smp;
	u16 status = 0;

	if (reply.method == UMAD_METHOD_TRAP)
		take_trap(message);
	else if (reply.method == UMAD_METHOD_GET &&
		 be16_to_cpu(reply.attr_id) == UMAD_SM_ATTR_SM_INFO)
		sm_encode_info(message->port, reply.data);
	else
		status = UMAD_STATUS_ATTR_NOT_SUPPORTED;
	reply.method =
		reply.method == UMAD_METHOD_TRAP ? UMAD_METHOD_TRAP_REPRESS : UMAD_METHOD_GET_RESP;
	reply.status = cpu_to_be16(status);
	mad_reply(agent, message, &reply, sizeof(reply));
}

static void receive_query(struct mad_agent *agent, const struct mad_message *message)
{
	size_t length;
	struct umad_sa_packet *answer = sa_answer(message, &length);

	if (answer)
		mad_reply(agent, message, answer, length);
	free(answer);
}

static struct manager *manager_at(const struct port *home)
{
	list_for_each(struct manager, manager, &managers, in_managers)
		if (manager->sa.port == home)
			return manager;
	return NULL;
}

static void report_done(struct mad_request *request, int err, const struct mad_message *response)
{
	struct report *report = container_of(request, struct report, request);

	list_del(&report->in_manager);
	free(report);
}

void sm_send_report(const struct port *home, const struct mad_address *to,
		    const struct sa_notice *notice)
{
	struct manager *manager = manager_at(home);
	struct report *report = manager ? calloc(1, sizeof(*report)) : NULL;
	struct umad_sa_packet packet = { .attr_offset = cpu_to_be16(sizeof(*notice) / 8) };

	if (!report)
		return;
	packet.mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = UMAD_METHOD_REPORT,
		.tid = mad_new_tid(&manager->sa),
		.attr_id = cpu_to_be16(UMAD_ATTR_NOTICE),
	};
	memcpy(packet.data, notice, sizeof(*notice));
	report->request =
		(struct mad_request){ REPORT_TIMEOUT_MS, REPORT_RETRIES, .done = report_done };
	list_add_tail(&manager->reports, &report->in_manager);
	if (mad_post(&manager->sa, manager->sa.port, to, &packet, sizeof(packet), &report->request))
		report_done(&report->request, -ENOMEM, NULL);
}

/* The agents yield, so that OpenSM can register on an adapter that is a home. */
static int open_manager(struct port *home)
{
	const u64 get_set = MAD_METHOD(UMAD_METHOD_GET) | MAD_METHOD(UMAD_METHOD_SET);
	struct manager *manager = calloc(1, sizeof(*manager));

	if (!manager)
		return -ENOMEM;
	manager->directed = (struct mad_agent){
		.port = home,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = SMP_CLASS_VERSION,
		.methods = { get_set },
		.yields = true,
		.receive = receive_smp,
	};
	manager->lid_routed = manager->directed;
	manager->lid_routed.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
	manager->lid_routed.methods[0] |= MAD_METHOD(UMAD_METHOD_TRAP);
	manager->sa = (struct mad_agent){
		.port = home,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.methods = { get_set | MAD_METHOD(UMAD_SA_METHOD_GET_TABLE) |
			     MAD_METHOD(UMAD_SA_METHOD_GET_TRACE_TABLE) |
			     MAD_METHOD(UMAD_SA_METHOD_GET_MULTI) |
			     MAD_METHOD(UMAD_SA_METHOD_DELETE) },
		.rmpp = true,
		.yields = true,
		.receive = receive_query,
	};
	list_init(&manager->reports);
	list_add_tail(&managers, &manager->in_managers);
	/* None can fail: the fields are fixed, and an agent that yields claims nothing. */
	mad_register(&manager->directed);
	mad_register(&manager->lid_routed);
	mad_register(&manager->sa);
	return 0;
}

static void close_manager(struct manager *manager)
{
	mad_unregister(&manager->directed);
	mad_unregister(&manager->lid_routed);
	mad_unregister(&manager->sa);
	list_for_each_safe(struct report, report, &manager->reports, in_manager)
		free(report);
	list_del(&manager->in_managers);
	free(manager);
}

static void follow_sweep(void)
{
	list_for_each_safe(struct manager, manager, &managers, in_managers)
		if (sm_home(manager->sa.port) != manager->sa.port)
			close_manager(manager);
	for_each_fabric_port(port) {
		if (sm_home(port) == port && sm_previous_home(port) != port && open_manager(port))
			log_error("cannot serve SA queries at %s: out of memory",
				  port_name(port).text);
		if (!port->num && sm_home(port) && !sm_previous_home(port))
			sma_acknowledge_change(port_node(port));
	}
	sa_announce_ports();
	groups_settle_all();
}
AFTER_SWEEP(follow_sweep);
