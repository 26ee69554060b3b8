#include "topology/hostlist.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t"
#define MAX_DIGITS 18

struct expansion {
	const struct source *at;
	int (*visit)(const char *name, void *arg);
	void *arg;
	char name[HOSTLIST_NAME_BYTES];
};

struct range {
	u64 first, last;
	int digits; /* to which each number is padded */
};

static bool scan_decimal(char **s, u64 *value, int *digits)
{
	*digits = scan_end(s) ? 0 : strspn(*s, "0123456789");
	if (!*digits || *digits > MAX_DIGITS)
		return false;
	*value = strtoull(*s, s, 10);
	return true;
}

static bool scan_range(char **s, struct range *range)
{
	int digits;

	if (!scan_decimal(s, &range->first, &range->digits))
		return false;
	range->last = range->first;
	return !scan_char(s, '-') ||
	       (scan_decimal(s, &range->last, &digits) && range->last >= range->first);
}

static int too_long(const struct expansion *e)
{
	return source_error(e->at, "a name has at most %zu bytes", sizeof(e->name) - 1);
}

/* The name has @used bytes so far. Each bracket adds to them, which bounds the recursion. */
static int expand(struct expansion *e, size_t used, char *s)
{
	size_t length = strcspn(s, "[]" SEPARATORS);
	char *bracket = s + length, *rest = *bracket == '[' ? strchr(bracket, ']') : NULL;
	struct range range;

	if (used + length >= sizeof(e->name))
		return too_long(e);
	*(char *)mempcpy(e->name + used, s, length) = '\0';
	used += length;
	if (!*bracket || strchr(SEPARATORS, *bracket))
		return e->visit(e->name, e->arg);

	s = bracket + 1;
	while (rest && scan_range(&s, &range)) {
		for (u64 n = range.first; n <= range.last; n++) {
			size_t room = sizeof(e->name) - used;
			size_t added =
				snprintf(e->name + used, room, "%0*" PRIu64, range.digits, n);
			int err = added < room ? expand(e, used + added, rest + 1) : too_long(e);

			if (err)
				return err;
		}
		if (scan_char(&s, ']'))
			return 0;
		if (!scan_char(&s, ','))
			break;
	}
	return source_error(e->at, "'%.24s' is cut off, or is no set of ranges such as [01-16,20]",
			    bracket);
}

static char *name_end(char *s)
{
	while (*(s += strcspn(s, "[" SEPARATORS)) == '[')
		s = strchrnul(s, ']');
	return s;
}

int hostlist_expand(char *list, const struct source *at, int (*visit)(const char *name, void *arg),
		    void *arg)
{
	struct expansion e = { at, visit, arg, "" };
	int err = 0;

	for (char *s = list; !err && *(s += strspn(s, SEPARATORS)); s = name_end(s))
		err = expand(&e, 0, s);
	return err;
}
