/* The page from which libmlx5 learns how to turn the adapter's clock into the time of day. */
#include "mlx5/clock.h"
#include "mlx5/pages.h"
#include "uapi/uverbs/uverbs.h"

#include <unistd.h>
#include <uv.h>

/* libmlx5 multiplies the cycles since the last update, which overflows after half an hour. */
#define CLOCK_SHIFT 23
#define UPDATE_SECONDS 60

static int put(int fd, const void *data, size_t size, u64 offset)
{
	return pwrite(fd, data, size, offset) < 0 ? -ENOMEM : 0;
}

/* A reader tries again while the sign is odd, and if it has changed. */
static int update(int fd)
{
	static u32 sign;
	struct mlx5_ib_clock_info info = {
		.sign = ++sign,
		.nsec = clock_read(CLOCK_REALTIME),
		.cycles = device_clock_now(),
		.mult = (1000000ULL << CLOCK_SHIFT) / DEVICE_CLOCK_KHZ,
		.shift = CLOCK_SHIFT,
		.mask = (1ULL << 41) - 1,
		.overflow_period = UPDATE_SECONDS * NS_PER_S,
	};
	__be64 now = cpu_to_be64(info.cycles);
	int err = put(fd, &info.sign, sizeof(sign), CLOCK_INFO_OFFSET) ?:
			  put(fd, &info, sizeof(info), CLOCK_INFO_OFFSET);

	sign++;
	err = err ?: put(fd, &sign, sizeof(sign), CLOCK_INFO_OFFSET);
	return err ?: put(fd, &now, sizeof(now), CLOCK_PAGE_OFFSET);
}

static void update_all(uv_timer_t *timer)
{
	list_for_each(const struct file, file, &open_files, link)
		if (file->ops->kind == FILE_UVERBS)
			update(file->fd);
}

int clock_publish(const struct uverbs_file *uverbs)
{
	static uv_timer_t timer;

	if (!timer.loop) {
		uv_timer_init(uv_default_loop(), &timer);
		uv_timer_start(&timer, update_all, UPDATE_SECONDS * 1000UL,
			       UPDATE_SECONDS * 1000UL);
		uv_unref((uv_handle_t *)&timer);
	}
	return update(uverbs->file->fd);
}
