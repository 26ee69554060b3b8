/* The checks that new code has to pass. */
#pragma once

#include "edit/resources.h"
#include "edit/revision.h"

/* Whether these bytes can be bare instructions at all. */
int check_form(struct span code);
/* The other two take a copy of the kernel's layer that has the new resources. */
int check_flow(const struct edit *edit, const struct revision *revision, const uint8_t *layer);
int check_registers(const struct edit *edit, const struct revision *revision, const uint8_t *layer,
		    const struct resources *resources);

/* Dead code counts too, but for the zeros that linkers pad with. */
static inline bool is_checked(const struct trace *trace, const struct insn *insn)
{
	return trace_reaches(trace, insn) || (insn->word && !trace->has_data);
}
