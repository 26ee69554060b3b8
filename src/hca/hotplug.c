#include "hca/hotplug.h"

#include "hca/context.h"
#include "hca/hw_counters.h"

DECLARE_TABLE(adapter_listings);
DECLARE_TABLE(adapter_clients);

static void update_listings(const struct node *adapter)
{
	for_each_registered(struct hotplug_observer, listing, adapter_listings)
		listing->changed(adapter);
}

void hca_unplug(struct node *adapter)
{
	if (adapter->removed)
		return;
	adapter->removed = true;
	update_listings(adapter);
	hca_remove_adapter(adapter);
	for_each_registered(struct hotplug_observer, client, adapter_clients)
		client->changed(adapter);
}

/* Linux does not reuse one, and rdma-core tells a new device from the old by that. */
static u32 next_device_index(const struct host *host)
{
	u32 highest = 0;

	for (u32 i = 0; i < host->num_adapters; i++)
		highest = max(highest, host_adapter(host, i)->device_index);
	return highest + 1;
}

void hca_plug(struct node *adapter)
{
	if (!adapter->removed)
		return;
	adapter->removed = false;
	adapter->device_index = next_device_index(host_at(adapter->host));
	for_each_port(port, adapter)
		hw_counters_reset(port);
	update_listings(adapter);
}
