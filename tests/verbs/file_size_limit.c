/* Device files are memfds, to which RLIMIT_FSIZE applies as it does not to a real device. */
#include "lib/side.h"

#include <sys/resource.h>

static void reading_the_clock_raises_no_sigxfsz(void **state)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1 << 20, 1 << 20 }), 0);
	assert_int_equal(ibv_query_rt_values_ex(open_adapter(0), &values), 0);
	assert_int_not_equal(values.raw_clock.tv_nsec, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(reading_the_clock_raises_no_sigxfsz) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
