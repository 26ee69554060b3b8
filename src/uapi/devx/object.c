/* What objects of any class have in common; and PDs, umems and event queues, which have little
 * more. */
#include "hca/indirect.h"
#include "hca/mr.h"
#include "hca/qp.h"
#include "uapi/devx/methods.h"

enum devx_class devx_class_of(const struct hca_object *object, u32 *number)
{
	const struct hca_srq *hsrq = (const void *)object;
	const struct hca_qp *hqp = (const void *)object;

	switch (object->type) {
	case HCA_CQ:
		*number = ((const struct hca_cq *)object)->cq->number;
		return CLASS_CQ;
	case HCA_QP:
		*number = hqp->qp->number;
		return hqp->qp->type == QP_DCT ? CLASS_DCT : CLASS_QP;
	case HCA_SRQ:
		*number = hsrq->srq->number;
		return hsrq->xrcd ? CLASS_NONE : hsrq->is_xrq ? CLASS_XRQ : CLASS_RMP;
	case HCA_MR:
		*number = ((const struct hca_mr *)object)->mkey->number;
		return object->is_devx ? CLASS_MKEY : CLASS_NONE;
	case HCA_INDIRECT:
		*number = ((const struct hca_indirect *)object)->mkey->number;
		return CLASS_MKEY;
	default:
		return CLASS_NONE;
	}
}

/* Linux drains a DCT first. That is the wait for copies which ends any QP. */
static int destroy(struct uverbs_call *call, struct hca_object *object)
{
	u32 events_read;

	switch (object->type) {
	case HCA_CQ:
		return hca_destroy_cq(&call->hca, (struct hca_cq *)object, &events_read);
	case HCA_QP:
		return hca_destroy_qp(&call->hca, (struct hca_qp *)object, &events_read);
	case HCA_SRQ:
		return hca_destroy_srq(&call->hca, (struct hca_srq *)object, &events_read);
	case HCA_MR:
		return hca_destroy_mr(&call->hca, (struct hca_mr *)object);
	case HCA_INDIRECT:
		return hca_destroy_indirect(&call->hca, (struct hca_indirect *)object);
	default:
		return hca_destroy(&call->hca, object);
	}
}

/* For one that is in use the firmware says "bad resource state", which Linux makes EINVAL. */
static int destroy_object(struct uverbs_call *call)
{
	struct hca_object *object = attr_object(call, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE);
	int err;

	if (!object->is_devx)
		return refuse(call, -EINVAL, "bad-handle",
			      "the %s was not made by mlx5dv_devx_obj_create",
			      hca_type_name(object->type));
	err = destroy(call, object);
	return err == -EBUSY ? -EINVAL : err;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY, "mlx5dv_devx_obj_destroy",
	     destroy_object, NEEDS(HANDLE, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE, ANY_OBJECT));

static int alloc_pd(struct devx_cmd *cmd)
{
	struct hca_pd *pd;
	int err = hca_alloc_pd(cmd->hca, &pd);

	if (!err)
		field_set(cmd->out, out_number, pd->number);
	return err;
}
DEVX_COMMAND(ALLOC_PD, DEVX_CREATE, CLASS_PD, 0, alloc_pd);

/* All pages are of the smallest size. */
static int register_umem(struct uverbs_call *call)
{
	struct hca_umem *umem;
	int err = devx_check_context(call);

	if (err)
		return err;
	if (attr_find(call, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP) &&
	    !(attr_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP) & PAGE_BYTES))
		return refuse(call, -EINVAL, "bad-attribute",
			      "pgsz_bitmap must allow pages of %lu bytes", PAGE_BYTES);
	err = hca_reg_umem(&call->hca, attr_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR),
			   attr_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN),
			   attr_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS), &umem);
	if (!err)
		attr_put_value(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, u32, hca_umem_id(umem));
	return err;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG, "mlx5dv_devx_umem_reg",
	     register_umem, NEEDS(NEW, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, 0),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR, sizeof(u64)),
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN, sizeof(u64)),
	     TAKES(IN, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS, sizeof(u32)),
	     TAKES(IN, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP, sizeof(u64)),
	     NEEDS(OUT, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, sizeof(u32)));

static int deregister_umem(struct uverbs_call *call)
{
	return uobject_remove(call, attr_object(call, MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE));
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG, "mlx5dv_devx_umem_dereg",
	     deregister_umem, NEEDS(HANDLE, MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE, HCA_UMEM));

static int query_eqn(struct uverbs_call *call)
{
	u32 vector = attr_number(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC);

	if (vector >= hca_caps.comp_vectors)
		return refuse(call, -EINVAL, "limit", "the vector is %u, but there are only %u",
			      vector, hca_caps.comp_vectors);
	attr_put_value(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, u32, FIRST_EQN + vector);
	return 0;
}
IOCTL_METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN, "mlx5dv_devx_query_eqn", query_eqn,
	     NEEDS(IN, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC, sizeof(u32)),
	     NEEDS(OUT, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, sizeof(u32)));
