#include "cli/explanation.h"

#include "base/log.h"
#include "cli/json.h"

#include <inttypes.h>

/* Large wr_ids are pointers or packed fields. */
static void print_wr_id(FILE *to, u64 id)
{
	if (id > UINT32_MAX)
		fprintf(to, ", wr_id %#" PRIx64, id);
	else
		fprintf(to, ", wr_id %" PRIu64, id);
}

static void print_heading(FILE *to, const json_t *record, bool with_wr_id)
{
	struct member_text host = text_of(record, "host");

	fputs(*host.text ? host.text : "fabric", to);
	if (number_of(record, "pid"))
		fprintf(to, " pid %lld", number_of(record, "pid"));
	if (number_of(record, "qpn"))
		fprintf(to, " qp %#llx", number_of(record, "qpn"));
	fprintf(to, ": %s", text_of(record, "operation").text);
	if (with_wr_id && json_is_integer(json_object_get(record, "wr_id")))
		print_wr_id(to, number_of(record, "wr_id"));
	fprintf(to, ": %s", text_of(record, "outcome").text);
}

void explanation_print(FILE *to, const json_t *record, bool repeats)
{
	print_heading(to, record, true);
	fprintf(to, "\n  %s\n", text_of(record, "detail").text);
	if (repeats && number_of(record, "count") > 1)
		fprintf(to, "  (and %lld more like it)\n", number_of(record, "count") - 1);
}

void explanation_print_repeats(FILE *to, const json_t *record)
{
	print_heading(to, record, false);
	fprintf(to, " (%lld more like it)\n", number_of(record, "count") - 1);
}

void explanation_note_omitted(u64 omitted)
{
	if (omitted)
		log_error("%" PRIu64 " more failures did not fit in the journal", omitted);
}
