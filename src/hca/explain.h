/* Objects as explanations name them. */
#pragma once

#include "hca/object.h"

/* Lists the first few objects that depend on @object, as "qp 0x4a, srq 0x3 and 2 more". */
char *hca_list_users(const struct hca_object *object, char *text, size_t size);

/* Leaves a record for each type of object that the program has not destroyed. */
void hca_record_leaks(const struct hca_context *context, s32 pid, const char *program);
