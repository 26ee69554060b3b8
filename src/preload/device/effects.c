#include "preload/device/effects.h"

#include "base/sys.h"
#include "engine/queues.h"
#include "preload/device/device.h"
#include "preload/device/range.h"
#include "preload/fds.h"
#include "preload/pin/pin.h"

#include <string.h>

int effects_install_fd(struct rpc *rpc, int flags)
{
	int err = rpc->fd < 0 ? -EMFILE : fd_track(rpc->fd, rpc->reply.file);

	if (err) {
		sys_close(rpc->fd);
		device_closed(rpc->reply.file);
		return err;
	}
	if (!(flags & O_CLOEXEC))
		sys_call(fcntl, rpc->fd, F_SETFD, 0);
	return rpc->fd;
}

/* The daemon has already written to that address, so it is good. */
static int store_fd(struct rpc *rpc, const struct effect *effect)
{
	s64 wide = effects_install_fd(rpc, O_CLOEXEC);
	s32 narrow = wide;

	if (wide < 0)
		return wide;
	memcpy(u64_to_ptr(effect->address),
	       effect->length == sizeof(wide) ? (void *)&wide : &narrow, effect->length);
	return 0;
}

/* If that fails, a new object is destroyed again. */
static int apply_to_queue(u32 file, int fd, const struct effect *effect)
{
	struct rpc abandon = {
		.request = { .op = OP_ABANDON, .file = file, .argument = effect->handle }
	};
	int err = queues_apply(file, fd, effect);

	if (err && !link_exchange(&abandon))
		queues_abandon(file, effect->handle);
	return err;
}

static int apply(struct rpc *rpc, const struct effect *effect)
{
	switch (effect->kind) {
	case EFFECT_INSTALL_FD:
		return store_fd(rpc, effect);
	case EFFECT_CHECK_RANGE:
		rpc->request.flags |= range_check(effect->address, effect->length, effect->value);
		return 0;
	case EFFECT_PIN:
	case EFFECT_UNPIN:
		pins_apply(effect);
		return 0;
	case EFFECT_PASS_FD:
		rpc->passed_fd = effect->value;
		rpc->request.flags |= REQUEST_HAS_FD;
		return min(sys_call(fcntl, rpc->passed_fd, F_GETFD), 0);
	case EFFECT_PREFETCH:
		return range_prefetch(effect->address, effect->length, effect->value) ||
				       !effect->handle ?
			       0 :
			       -EFAULT;
	default:
		return apply_to_queue(rpc->request.file, rpc->device_fd, effect);
	}
}

int effects_apply(struct rpc *rpc)
{
	int err = 0;

	for (u64 i = 0; !err && i < rpc->reply.num_effects; i++)
		err = apply(rpc, &rpc->reply.effects[i]);
	return err;
}
