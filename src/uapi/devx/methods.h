/* What the files of Linux's half share. */
#pragma once

#include "uapi/devx/devx.h"
#include "uapi/uverbs/uverbs.h"

/*
 * Gives the firmware the command that attribute @in_id holds, about @object unless that is NULL.
 * Returns 0 or -EREMOTEIO, with @out_size bytes of answer at *@out; or Linux's own refusal.
 */
int devx_execute(struct uverbs_call *call, enum devx_method method, struct hca_object *object,
		 u16 in_id, const u8 **out, size_t out_size);

/* Returns -EINVAL unless the context was opened for DevX. */
int devx_check_context(struct uverbs_call *call);
