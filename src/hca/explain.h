/* Objects as explanations name them. */
#pragma once

#include "uapi/uverbs/uverbs.h"

/* Lists the first few objects that depend on @object, as "qp 0x4a, srq 0x3 and 2 more". */
char *uobject_list_users(const struct uobject *object, char *text, size_t size);

/* Leaves a record for each type of object that the program has not destroyed. */
void context_record_leaks(const struct context *context);
