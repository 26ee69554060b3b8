#include "daemon/reserve.h"

#include "base/sys.h"

/* Removing a sysfs tree takes the most: one for each level. */
#define RESERVE_FDS 16

static int reserve[RESERVE_FDS];
static unsigned int held;

static int open_placeholder(void)
{
	return sys_open("/", O_PATH);
}

int reserve_fill(void)
{
	while (held < RESERVE_FDS) {
		int fd = open_placeholder();

		if (fd < 0)
			return fd;
		reserve[held++] = fd;
	}
	return 0;
}

void reserve_release(void)
{
	while (held)
		close(reserve[--held]);
}

bool descriptors_available(unsigned int count)
{
	bool available;
	int fd;

	if (!count)
		return true;
	fd = open_placeholder();
	if (fd < 0)
		return false;
	available = descriptors_available(count - 1);
	close(fd);
	return available;
}
