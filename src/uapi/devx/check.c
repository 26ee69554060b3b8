/* Reading a command's fields, and saying which of them is wrong. */
#include "uapi/devx/devx.h"

#include "mlx5/pages.h"

#include <inttypes.h>

u64 devx_get_within(struct devx_cmd *cmd, const void *layout, struct field field, u64 least,
		    u64 most)
{
	u64 value = field_get(layout, field);

	if (value >= least && value <= most)
		return value;
	if (least == most)
		return devx_fail(cmd, STATUS_BAD_PARAM, "bad-field",
				 "%s is %" PRIu64 ", but must be %" PRIu64, field.name, value,
				 least);
	return devx_fail(cmd, STATUS_BAD_PARAM, "bad-field",
			 "%s is %" PRIu64 ", but must be from %" PRIu64 " to %" PRIu64, field.name,
			 value, least, most);
}

void devx_expect_clear(struct devx_cmd *cmd, const void *layout, struct field field,
		       const char *what)
{
	if (field_get(layout, field))
		devx_fail(cmd, STATUS_BAD_PARAM, "unsupported",
			  "%s asks for %s, which this adapter lacks", field.name, what);
}

static void *no_such(struct devx_cmd *cmd, struct field field, u32 number, const char *what)
{
	devx_fail(cmd, STATUS_BAD_RESOURCE, "bad-field",
		  "%s is %#x, but this context has no such %s", field.name, number, what);
	return NULL;
}

/* A context has few, and makes them early. */
struct hca_pd *devx_get_pd(struct devx_cmd *cmd, const void *layout, struct field field)
{
	u32 number = field_get(layout, field);

	list_for_each(struct hca_object, object, &cmd->hca->context->objects, link)
		if (object->type == HCA_PD && ((struct hca_pd *)object)->number == number)
			return (struct hca_pd *)object;
	return no_such(cmd, field, number, "PD");
}

struct hca_cq *devx_get_cq(struct devx_cmd *cmd, const void *layout, struct field field)
{
	u32 number = field_get(layout, field);
	struct hca_cq *hcq = hca_cq_find(number);

	return hcq && hcq->object.context == cmd->hca->context ? hcq :
								 no_such(cmd, field, number, "CQ");
}

struct hca_srq *devx_get_srq(struct devx_cmd *cmd, const void *layout, struct field field)
{
	const struct hca_context *context = cmd->hca->context;
	u32 number = field_get(layout, field);
	struct hca_srq *hsrq = hca_srq_find(node_id(context->adapter), number);

	return hsrq && hsrq->object.context == context ?
		       hsrq :
		       no_such(cmd, field, number, "SRQ, RMP or XRQ");
}

u32 devx_get_uar(struct devx_cmd *cmd, const void *layout, struct field field)
{
	u32 id = field_get(layout, field);

	if (id && id <= min(cmd->hca->context->uars, UAR_PAGES))
		return id;
	no_such(cmd, field, id, "UAR page");
	return 0;
}

struct devx_place devx_get_buffer(struct devx_cmd *cmd, const void *layout, struct field umem_id,
				  struct field offset, u64 size, u32 alignment)
{
	struct hca_umem *umem = hca_umem_find(cmd->hca, field_get(layout, umem_id));
	u64 start = field_get(layout, offset);

	if (!umem)
		no_such(cmd, umem_id, field_get(layout, umem_id), "umem");
	else if (!range_contains(0, umem->length, start, size))
		devx_fail(cmd, STATUS_BAD_PARAM, "bad-field",
			  "%s is %" PRIu64 ", so %" PRIu64
			  " bytes there do not fit the umem's %" PRIu64,
			  offset.name, start, size, umem->length);
	else if ((umem->address + start) % alignment)
		devx_fail(cmd, STATUS_BAD_PARAM, "bad-field",
			  "%s leads to 0x%" PRIx64 ", which is no multiple of %u", offset.name,
			  umem->address + start, alignment);
	else
		return (struct devx_place){ umem, umem->address + start };
	return (struct devx_place){};
}

struct devx_place devx_get_doorbell(struct devx_cmd *cmd, const void *layout, struct field umem_id,
				    struct field offset)
{
	return devx_get_buffer(cmd, layout, umem_id, offset, 2 * sizeof(u32), sizeof(u32));
}

void devx_expect_writable(struct devx_cmd *cmd, struct devx_place place, const char *what)
{
	if (place.umem && !place.umem->writable)
		devx_fail(cmd, STATUS_BAD_PARAM, "bad-access-flags",
			  "the adapter writes to %s, but umem %u lacks IBV_ACCESS_LOCAL_WRITE",
			  what, hca_umem_id(place.umem));
}
