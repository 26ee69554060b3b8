/* ServiceRecords. One that has outlived its lease goes when the list is next read. */
#include "base/clock.h"
#include "mgmt/sa/query.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SERVICES 65536

struct service {
	struct list in_services;
	struct sa_service_record record;
	const struct port *registrant;
	u64 expiry;
};

static LIST(services);
static unsigned int num_services;

static void forget(struct service *service)
{
	list_del(&service->in_services);
	free(service);
	num_services--;
}

static void add_service(struct sa_query *query, const struct service *service)
{
	struct sa_service_record record = service->record;

	if (!query->trusted)
		memset(record.key, 0, sizeof(record.key));
	sa_add(query, &record);
}

static bool is_visible(const struct sa_query *query, const struct service *service)
{
	u16 pkey = be16_to_cpu(service->record.pkey);

	return sm_home(service->registrant) == query->home &&
	       (!(pkey & IB_PKEY_PARTITION) || sa_is_in_partition(query->requester, pkey));
}

static u16 get_services(struct sa_query *query)
{
	u64 now = clock_now();

	list_for_each_safe(struct service, service, &services, in_services) {
		if (service->expiry <= now)
			forget(service);
		else if (is_visible(query, service) &&
			 sa_matches(query, &service->record, sizeof(service->record)))
			add_service(query, service);
	}
	return 0;
}

/* As under OpenSM, the GUID alone names the port, whatever the prefix. */
static const struct port *find_provider(const struct sa_query *query, struct ib_gid gid)
{
	if (ib_gid_is_multicast(&gid))
		return query->requester;
	gid.prefix = cpu_to_be64(IB_DEFAULT_SUBNET_PREFIX);
	return sa_port_by_gid(query, &gid);
}

/* Reads a Set's or a Delete's record, with defaults for the components that it leaves out. */
static u16 read_record(const struct sa_query *query, struct sa_service_record *record)
{
	const struct port *provider;
	u16 pkey;

	memcpy(record, query->wanted, sizeof(*record));
	if (!sa_has(query, SERVICE_LEASE))
		record->lease = cpu_to_be32(SA_LEASE_FOR_EVER);
	if (!sa_has(query, SERVICE_PKEY)) {
		record->pkey = record->pkey ?: cpu_to_be16(IB_PKEY_DEFAULT);
		return 0;
	}

	pkey = be16_to_cpu(record->pkey);
	provider = find_provider(query, record->gid);
	if (!provider || !sa_is_in_partition(provider, pkey) ||
	    !sa_is_in_partition(query->requester, pkey))
		return SA_STATUS(REQ_INVALID);
	return 0;
}

/* Its ID, GID and P_Key name a service. */
static struct service *find_service(const struct sa_service_record *record)
{
	u64 now = clock_now();

	list_for_each_safe(struct service, service, &services, in_services) {
		if (service->expiry <= now)
			forget(service);
		else if (service->record.id == record->id && service->record.pkey == record->pkey &&
			 ib_gid_equal(&service->record.gid, &record->gid))
			return service;
	}
	return NULL;
}

static u16 set_service(struct sa_query *query)
{
	struct sa_service_record record;
	u16 status = read_record(query, &record);
	u32 lease = be32_to_cpu(record.lease);
	struct service *service;

	if (!sa_has(query, SERVICE_ID | SERVICE_GID))
		return SA_STATUS(INSUF_COMPS);
	if (status)
		return status;
	service = find_service(&record);
	if (!service) {
		service = num_services < MAX_SERVICES ? malloc(sizeof(*service)) : NULL;
		if (!service)
			return SA_STATUS(NO_RESOURCES);
		list_add_tail(&services, &service->in_services);
		num_services++;
	}
	service->record = record;
	service->registrant = query->requester;
	service->expiry = lease == SA_LEASE_FOR_EVER ? NEVER : clock_now() + lease * NS_PER_S;
	add_service(query, service);
	return 0;
}

/* Clients send back a record that they were given, under any mask, and OpenSM takes that. */
static u16 remove_service(struct sa_query *query)
{
	struct sa_service_record record;
	u16 status = read_record(query, &record);
	struct service *service = status ? NULL : find_service(&record);

	if (service) {
		add_service(query, service);
		forget(service);
	}
	return status;
}

const struct sa_attribute sa_service_attributes[] = {
	{ UMAD_SA_ATTR_SERVICE_REC, sizeof(struct sa_service_record),
	  WIDTHS(64, 128, 16, 16, 32, 128, 512, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 16,
		 16, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64),
	  SERVICE_LEASE, .get = get_services, .set = set_service, .remove = remove_service },
	{},
};
