/* The subnet management agent: M_Key checks, a node's identity, and the table of attributes. */
#include "base/clock.h"
#include "debug/failure.h"
#include "mad/firmware.h"
#include "mgmt/sma/state.h"
#include "net/names.h"

#include <infiniband/mad.h>
#include <inttypes.h>
#include <string.h>

/* M_KeyProtectBits: what a Get with the wrong key may see. From 2 on, it gets no answer. */
enum {
	MKEY_READABLE,
	MKEY_HIDDEN
};

static int get_node_description(const struct sma_access *access)
{
	const char *text = access->node->description;

	memcpy(access->data, text, strnlen(text, NODE_DESCRIPTION_BYTES));
	return 0;
}

static int get_node_info(const struct sma_access *access)
{
	const struct node *node = access->node;
	u8 *data = access->data;

	mad_set_field(data, 0, IB_NODE_BASE_VERS_F, UMAD_BASE_VERSION);
	mad_set_field(data, 0, IB_NODE_CLASS_VERS_F, SMP_CLASS_VERSION);
	mad_set_field(data, 0, IB_NODE_TYPE_F, node->type);
	mad_set_field(data, 0, IB_NODE_NPORTS_F, node->num_ports);
	mad_set_field64(data, 0, IB_NODE_SYSTEM_GUID_F, node->system_guid);
	mad_set_field64(data, 0, IB_NODE_GUID_F, node->guid);
	mad_set_field64(data, 0, IB_NODE_PORT_GUID_F, end_port_of(access->entry)->guid);
	mad_set_field(data, 0, IB_NODE_PARTITION_CAP_F,
		      node->type == NODE_SWITCH ? SMA_SWITCH_PKEYS : PORT_PKEYS);
	mad_set_field(data, 0, IB_NODE_DEVID_F, node->device_id);
	mad_set_field(data, 0, IB_NODE_LOCAL_PORT_F, access->entry->num);
	mad_set_field(data, 0, IB_NODE_VENDORID_F, node->vendor_id);
	return 0;
}

static const struct attribute {
	int (*get)(const struct sma_access *access);
	int (*set)(const struct sma_access *access);
	u16 id;
	bool switches_only;
} attributes[] = {
	{ sma_get_port_info, sma_set_port_info, UMAD_SM_ATTR_PORT_INFO, false },
	{ get_node_info, NULL, UMAD_SM_ATTR_NODE_INFO, false },
	{ get_node_description, NULL, UMAD_SM_ATTR_NODE_DESC, false },
	{ sma_get_switch_info, sma_set_switch_info, UMAD_SM_ATTR_SWITCH_INFO, true },
	{ sma_get_lft, sma_set_lft, UMAD_SM_ATTR_LINEAR_FT, true },
	{ sma_get_mft, sma_set_mft, UMAD_SM_ATTR_MCAST_FT, true },
	{ sma_get_pkeys, sma_set_pkeys, UMAD_SM_ATTR_PKEY_TABLE, false },
	{ sma_get_guids, sma_set_guids, UMAD_SM_ATTR_GUID_INFO, false },
	{ sma_get_sl2vl, sma_set_sl2vl, UMAD_SM_ATTR_SLVL_TABLE, false },
	{ sma_get_vl_arbitration, sma_set_vl_arbitration, UMAD_SM_ATTR_VL_ARB_TABLE, false },
	{ sma_get_mlnx_port_info, sma_set_mlnx_port_info, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, false },
};

static const struct attribute *find_attribute(const struct node *node, u16 id)
{
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		if (attributes[i].id == id &&
		    (node->type == NODE_SWITCH || !attributes[i].switches_only))
			return &attributes[i];
	return NULL;
}

static u16 status_of(int err)
{
	if (err == -ENOMEM)
		return UMAD_STATUS_BUSY;
	return err ? UMAD_STATUS_INVALID_ATTR_VALUE : UMAD_STATUS_SUCCESS;
}

/* A Set is answered with what the attribute holds afterwards, even if it was refused. */
static u16 serve(struct port *entry, u16 id, u32 modifier, u8 *data, bool is_set)
{
	const struct sma_access access = { port_node(entry), entry, modifier, data };
	const struct attribute *attribute = find_attribute(access.node, id);
	int set_err, get_err;

	if (!attribute || (is_set && !attribute->set))
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	set_err = is_set ? attribute->set(&access) : 0;
	memset(data, 0, UMAD_LEN_SMP_DATA);
	get_err = attribute->get(&access);
	return status_of(set_err ?: get_err);
}

u16 sma_get(struct port *port, u16 attribute, u32 modifier, u8 data[UMAD_LEN_SMP_DATA])
{
	u16 status = serve(port, attribute, modifier, data, false);

	if (attribute == UMAD_SM_ATTR_PORT_INFO)
		mad_set_field64(data, 0, IB_PORT_MKEY_F, 0);
	return status;
}

static void explain_bad_mkey(const struct mad_message *request)
{
	struct failure failure = { .kind = FAILURE_DROP, .host = port_node(request->port)->host };

	cause_set(&failure.cause, "mkey-mismatch",
		  "%s is protected by an M_Key, and an SMP for attribute %#x carried %#" PRIx64,
		  port_name(request->port).text, be16_to_cpu(request->mad->hdr.attr_id),
		  be64_to_cpu(request->mad->smp.mkey));
	failure_record(&failure, "SMP", "dropped");
}

/*
 * A failed check starts the lease, and the right key ends it. If it runs out, the manager is taken
 * for dead, and the key becomes readable so that another can take over.
 */
static bool check_mkey(const struct mad_message *request, bool *hide_key)
{
	const struct umad_smp *smp = &request->mad->smp;
	struct sma_port *state;

	if (!sma_state(request->port)->mkey)
		return true;
	state = sma_state_for_writing(request->port);
	if (state->mkey_lease_end && clock_now() >= state->mkey_lease_end) {
		state->mkey_protection = MKEY_READABLE;
		state->mkey_lease_end = 0;
	}
	if (be64_to_cpu(smp->mkey) == state->mkey) {
		state->mkey_lease_end = 0;
		return true;
	}
	if (smp->method == UMAD_METHOD_GET && state->mkey_protection <= MKEY_HIDDEN) {
		*hide_key = state->mkey_protection == MKEY_HIDDEN;
		return true;
	}

	if (state->mkey_violations < UINT16_MAX)
		state->mkey_violations++;
	if (state->mkey_lease_period && !state->mkey_lease_end)
		state->mkey_lease_end = clock_now() + state->mkey_lease_period * NS_PER_S;
	trap_bad_mkey(request);
	explain_bad_mkey(request);
	return false;
}

static enum mad_verdict process(const struct mad_message *request, struct port *entry,
				union mad *response)
{
	struct umad_smp *smp = &response->smp;
	u16 id = be16_to_cpu(smp->attr_id), status = UMAD_STATUS_BAD_VERSION;
	bool hide_key = false;

	if (id == UMAD_SM_ATTR_SM_INFO)
		return MAD_PASS;
	if (!check_mkey(request, &hide_key))
		return MAD_DROP;

	if (smp->class_version == SMP_CLASS_VERSION)
		status = serve(entry, id, be32_to_cpu(smp->attr_mod), smp->data,
			       smp->method == UMAD_METHOD_SET);
	if (hide_key && id == UMAD_SM_ATTR_PORT_INFO)
		mad_set_field64(smp->data, 0, IB_PORT_MKEY_F, 0);
	smp->status = cpu_to_be16(status);
	return MAD_ANSWER;
}
MAD_FIRMWARE(lid_routed, UMAD_CLASS_SUBN_LID_ROUTED, process);
MAD_FIRMWARE(directed, UMAD_CLASS_SUBN_DIRECTED_ROUTE, process);
