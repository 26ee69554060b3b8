/* The daemon's part in pinning a region's pages, which their owner does (mem/pinned.h). */
#pragma once

#include "hca/object.h"
#include "mem/mkey.h"

/* Has the caller pin the pages of its new region, if they are worth moving. */
void hca_pins_take(struct hca_cmd *cmd, struct mkey *region);
/* Has it let go of those that a region had, if they are its own. It has waited for copies. */
void hca_pins_release(struct hca_cmd *cmd, const struct mkey *was);

/*
 * Pins a range, however short, for the DevX queue that is being created (engine/devx_memory.h). Its
 * region is never valid, so no request can name it; a length of 0 says that it has ended.
 */
int hca_pins_keep(struct hca_cmd *cmd, u64 address, u64 length, u32 *key);
/* Ends an object's regions of that kind. */
void hca_pins_drop(struct hca_object *object);

/* These two are for a key that is not valid. */
void hca_pins_clear(struct mkey *region);
void hca_pins_pass_on(struct hca_cmd *cmd, struct mkey *from, struct mkey *to);

/* For OP_PIN_LIST. */
int hca_pins_make_room(u32 process, u32 node, u32 key, u64 count);

/* Regions can outlive their process, in a context that it has shared. */
void hca_pins_forget_process(u32 process);
