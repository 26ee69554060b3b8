#include "mgmt/sa/events.h"

#include "mgmt/sa/agent.h"
#include "mgmt/sa/query.h"
#include "mgmt/sm/groups.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SUBSCRIPTIONS 65536
#define ANY_16 0xffff
#define ANY_24 0xffffff

struct subscription {
	struct list in_subscriptions;
	struct sa_inform_record record;
	struct port *port;
	struct mad_address address;
	bool trusted;
};

static LIST(subscriptions);
static unsigned int num_subscriptions;

static void forget(struct subscription *subscription)
{
	list_del(&subscription->in_subscriptions);
	free(subscription);
	num_subscriptions--;
}

/* Traps about keys carry the keys. */
static bool is_secret(bool is_generic, __be16 trap_number)
{
	return is_generic && be16_to_cpu(trap_number) >= UMAD_SM_BAD_MKEY_TRAP &&
	       be16_to_cpu(trap_number) <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

static bool has_gid(const struct sa_inform_info *info)
{
	return info->gid.prefix || info->gid.guid;
}

/* Whether the notice is about a port or a group that the subscription names. */
static bool concerns(const struct sa_inform_info *info, const struct sa_notice *notice,
		     const struct port *subject)
{
	u16 first = be16_to_cpu(info->first_lid), last = be16_to_cpu(info->last_lid) ?: first;

	if (has_gid(info))
		return ib_gid_equal(&info->gid, &notice->issuer_gid) ||
		       !memcmp(&info->gid, notice->smp.details + SA_NOTICE_SUBJECT,
			       sizeof(info->gid));
	return first == ANY_16 || (subject->lid >= first && subject->lid <= last);
}

static bool field_matches(u32 wanted, u32 any, u32 value)
{
	return wanted == any || wanted == value;
}

static void offer(const struct subscription *subscription, const struct sa_notice *notice,
		  const struct port *subject)
{
	const struct sa_inform_info *info = &subscription->record.info;
	const struct smp_notice *smp = &notice->smp;
	u32 producer = smp->producer[0] << 16 | smp->producer[1] << 8 | smp->producer[2];
	bool is_generic = smp->type & NOTICE_GENERIC;
	struct mad_address to = subscription->address;

	if (is_generic != !!info->is_generic || !concerns(info, notice, subject) ||
	    !field_matches(be16_to_cpu(info->type), ANY_16, smp->type & ~NOTICE_GENERIC) ||
	    !field_matches(be16_to_cpu(info->trap_number), ANY_16, be16_to_cpu(smp->trap)) ||
	    !field_matches(be32_to_cpu(info->producer) & ANY_24, ANY_24, producer))
		return;
	if ((is_secret(is_generic, smp->trap) && !subscription->trusted) ||
	    !sa_shared_pkey(subscription->port, subject))
		return;
	to.lid = subscription->port->lid;
	sm_send_report(sm_home(subscription->port), &to, notice);
}

void sa_forward_trap(const struct port *issuer, const struct smp_notice *trap)
{
	struct sa_notice notice = { *trap, port_gid(issuer, 0) };

	list_for_each(struct subscription, subscription, &subscriptions, in_subscriptions)
		if (sm_home(subscription->port) == sm_home(issuer))
			offer(subscription, &notice, issuer);
}

static void announce(const struct subscription *subscription, u16 trap_number, const void *gid,
		     const struct port *subject)
{
	const struct port *home = sm_home(subscription->port);
	struct sa_notice notice = {
		.smp.type = NOTICE_GENERIC | SA_NOTICE_SUBNET_MANAGEMENT,
		.smp.producer = { 0, 0, SA_PRODUCER_CLASS_MANAGER },
		.smp.trap = cpu_to_be16(trap_number),
		.smp.issuer_lid = cpu_to_be16(home->lid),
		.issuer_gid = port_gid(home, 0),
	};

	memcpy(notice.smp.details + SA_NOTICE_SUBJECT, gid, sizeof(struct ib_gid));
	offer(subscription, &notice, subject);
}

static void announce_group(const struct group *group, bool exists)
{
	u16 trap = exists ? UMAD_SM_MGID_CREATED_TRAP : UMAD_SM_MGID_DESTROYED_TRAP;

	list_for_each(struct subscription, subscription, &subscriptions, in_subscriptions)
		announce(subscription, trap, group->record.mgid, sm_home(subscription->port));
}
ON_GROUP_CHANGE(announce_group);

static void announce_port(const struct subscription *subscription, const struct port *port)
{
	bool was_here = sm_previous_home(port) == sm_previous_home(subscription->port);
	bool is_here = sm_home(port) == sm_home(subscription->port);
	struct ib_gid gid = port_gid(port, 0);

	if (is_here != was_here)
		announce(subscription,
			 is_here ? UMAD_SM_GID_IN_SERVICE_TRAP : UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
			 &gid, port);
}

void sa_announce_ports(void)
{
	list_for_each_safe(struct subscription, subscription, &subscriptions, in_subscriptions)
		if (!sm_home(subscription->port))
			forget(subscription);
	for_each_fabric_port(port)
		if (is_end_port(port) && sm_home(port) != sm_previous_home(port))
			list_for_each(struct subscription, subscription, &subscriptions,
				      in_subscriptions)
				announce_port(subscription, port);
}

static bool same_events(const struct sa_inform_info *a, const struct sa_inform_info *b)
{
	return ib_gid_equal(&a->gid, &b->gid) && a->first_lid == b->first_lid &&
	       a->last_lid == b->last_lid && a->is_generic == b->is_generic && a->type == b->type &&
	       a->trap_number == b->trap_number && a->producer == b->producer;
}

/* Also gives the number that the port's next subscription would have. */
static struct subscription *find_subscription(const struct sa_query *query, u16 *next_number)
{
	*next_number = 0;
	list_for_each(struct subscription, subscription, &subscriptions, in_subscriptions) {
		if (subscription->port != query->requester)
			continue;
		if (subscription->address.qpn == query->from->qpn &&
		    same_events(&subscription->record.info, query->wanted))
			return subscription;
		*next_number = be16_to_cpu(subscription->record.number) + 1;
	}
	return NULL;
}

static bool subscribe(const struct sa_query *query, u16 number)
{
	struct subscription *new =
		num_subscriptions < MAX_SUBSCRIPTIONS ? malloc(sizeof(*new)) : NULL;
	const struct sa_inform_info *info = query->wanted;

	if (!new)
		return false;
	*new = (struct subscription){
		.record = { port_gid(query->requester, 0), cpu_to_be16(number), .info = *info },
		.port = query->requester,
		.address = *query->from,
		.trusted = query->trusted,
	};
	new->record.info.qpn_response_time =
		cpu_to_be32(query->from->qpn << 8 | (u8)be32_to_cpu(info->qpn_response_time));
	list_add_tail(&subscriptions, &new->in_subscriptions);
	num_subscriptions++;
	return true;
}

static u16 set_subscription(struct sa_query *query)
{
	const struct sa_inform_info *info = query->wanted;
	u16 number;
	struct subscription *existing = find_subscription(query, &number);

	if (info->subscribe > 1 || (!info->subscribe && !existing) ||
	    (is_secret(info->is_generic, info->trap_number) && !query->trusted))
		return SA_STATUS(REQ_INVALID);
	if (!info->subscribe)
		forget(existing);
	else if (!existing && !subscribe(query, number))
		return SA_STATUS(NO_RESOURCES);
	sa_add(query, info);
	return 0;
}

static u16 get_subscriptions(struct sa_query *query)
{
	list_for_each(struct subscription, subscription, &subscriptions, in_subscriptions) {
		struct sa_inform_record record = subscription->record;

		if (!query->trusted)
			record.info.qpn_response_time &= cpu_to_be32(UINT8_MAX);
		if (sa_is_visible(query, subscription->port))
			sa_add_if_matching(query, &record);
	}
	return 0;
}

const struct sa_attribute sa_event_attributes[] = {
	{ UMAD_ATTR_INFORM_INFO, sizeof(struct sa_inform_info), .set = set_subscription },
	{ UMAD_SA_ATTR_INFORM_INFO_REC, sizeof(struct sa_inform_record),
	  WIDTHS(128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24),
	  .get = get_subscriptions },
	{},
};
