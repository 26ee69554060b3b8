/* An open adapter, which owns the objects that are made through it. */
#pragma once

#include "base/list.h"
#include "net/fabric.h"

struct hca_context {
	struct list link;
	struct node *adapter;
	struct list objects;		/* oldest first */
	struct hca_event_queue *events; /* for objects that name no other; or NULL */
	/* The daemon's view of what the program maps as device memory. The decoder provides it. */
	void *device_memory;
	void *doorbell_pages; /* a tree of <search.h> (hca/umem.c) */
	u32 uars;	      /* how many UAR pages it has been given */
	bool is_dead;	      /* the adapter was removed under it */
};

extern struct list hca_contexts;

void hca_context_init(struct hca_context *context, struct node *adapter);
/* Destroys the objects that are left. */
void hca_context_close(struct hca_context *context);

bool hca_adapter_is_open(const struct node *adapter);
/* Fails the adapter's QPs, and cuts its contexts off for good. */
void hca_remove_adapter(const struct node *adapter);
