#include "refusal.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	assert_int_equal(syscall(SYS_capset, &header, sets), 0);
}

bool is_capable(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	char namespace[32] = "";

	assert_int_equal(syscall(SYS_capget, &header, sets), 0);
	assert_true(readlink("/proc/self/ns/user", namespace, sizeof(namespace) - 1) > 0);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability) &&
	       !strcmp(namespace, "user:[4026531837]");
}
