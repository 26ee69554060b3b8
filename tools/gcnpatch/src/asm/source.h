/* New code, and all else that its text says. */
#pragma once

#include "elf/image.h"
#include "format/descriptor.h"
#include "isa/moves.h"
#include "isa/trace.h"

struct source {
	struct gcnpatch_buffer code;
	const char *name; /* of the text, or NULL for bare code */

	/* References and branches whose distances are known to be right, by their instructions. */
	struct offsets inward, outward;
	struct foreign foreign;
	struct moves moves; /* the named ones alone */
	bool from_listing;  /* its branches have labels */

	struct gcnpatch_buffer object; /* as llvm-mc made it */
	struct span function;	       /* the name that the code has there */
	bool has_descriptor;
	struct descriptor_edit descriptor;
};

#define AUTO_SOURCE CLEANUP(source_free) struct source

/* The source has its name, and is otherwise empty. The request is for warnings. */
int source_assemble(const struct kernel *kernel, const struct gcnpatch_request *request,
		    struct span text, struct source *source);
void source_free(struct source *source);

/* What the steps of source_assemble() share. */
struct assembly {
	const struct kernel *kernel;
	const struct gcnpatch_request *request;
	struct source *source;
	struct image image; /* of source->object */
	const struct section *section;
	uint64_t start; /* of the code, in that section */
};

/* Notes that this reference, or branch, leaves the code. */
void source_mark_outward(struct source *source, const struct reference *reference, bool branch);
/* Reads and completes what the labels of a listing say. */
int resolve_labels(struct assembly *assembly);
/* Points the code's references to symbols at those of the file. */
int link_symbols(struct assembly *assembly);
