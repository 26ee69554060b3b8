/* An adapter leaves its host's kernel, and a new one takes its place: the same name, a new index.
 */
#pragma once

#include "base/registry.h"
#include "net/fabric.h"

/* Both do nothing if the adapter is in that state already. */
void hca_unplug(struct node *adapter);
void hca_plug(struct node *adapter);

/* adapter->removed says which it was. */
struct hotplug_observer {
	void (*changed)(const struct node *adapter);
};

/* For what lists adapters. It is up to date by the time that any program hears of the change. */
#define LIST_ON_HOTPLUG(function)                                             \
	static const struct hotplug_observer function##_entry = { function }; \
	REGISTER(adapter_listings, function##_entry)

/* For what programs hold on an adapter, which is cut off for good. */
#define ON_UNPLUG(function)                                                   \
	static const struct hotplug_observer function##_entry = { function }; \
	REGISTER(adapter_clients, function##_entry)
