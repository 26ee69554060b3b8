#include "count.h"
#include "output.h"

#include <inttypes.h>

const char *count_heading(bool with_total)
{
	return with_total ? "  Total  Samples    Self Samples" : "  Share  Samples";
}

static void print_share(uint64_t samples, uint64_t whole, int width)
{
	if (samples)
		printf("%*.2f%% %*" PRIu64, width - 1, percent(samples, whole), 15 - width,
		       samples);
	else
		printf("%16s", "");
}

void count_print(const struct count *count, uint64_t whole, bool with_total)
{
	if (with_total)
		print_share(count->total, whole, 7);
	print_share(count->self, whole, 7 + with_total);
}

void count_print_title(const struct count *count, bool with_total)
{
	printf(": %" PRIu64 " sample%s", count->self, plural(count->self));
	if (with_total && count->total > count->self)
		printf(", and %" PRIu64 " with what it calls", count->total);
	putchar('\n');
}
