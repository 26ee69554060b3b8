/*
 * The metadata of v2 objects, edited as text so that the rest of it stays as LLVM wrote it:
 *
 *	Kernels:
 *	  - Name:            add
 *	    CodeProps:
 *	      NumSGPRs:        8
 */
#include <inttypes.h>

#include "format/metadata.h"

static const char *const keys[META_KEYS] = {
	[META_VGPRS] = "NumVGPRs",
	[META_SGPRS] = "NumSGPRs",
	[META_LDS] = "GroupSegmentFixedSize",
	[META_SCRATCH] = "PrivateSegmentFixedSize",
	[META_WORKGROUP] = "MaxFlatWorkGroupSize",
};

/* The value, if the line is "KEY: VALUE" after any indentation. */
static const char *value_of(const char *line, const char *key)
{
	line += strspn(line, " -");
	if (strncmp(line, key, strlen(key)) != 0 || line[strlen(key)] != ':')
		return NULL;
	line += strlen(key) + 1;
	return line + strspn(line, " ");
}

static bool value_is(const char *value, struct span name)
{
	value += strspn(value, "'\"");
	return span_equal(span_at(value, strcspn(value, "'\"\n")), name);
}

/* The value of one of the kernel's keys, or NULL. */
static const char *find_value(const struct gcnpatch_buffer *document, struct span kernel,
			      const char *key)
{
	size_t kernel_depth = 0; /* arguments have a Name too, but further in */
	bool inside = false;

	for (size_t at = 0; key && at < document->size;) {
		const char *line = (const char *)document->data + at,
			   *name = value_of(line, "Name");
		size_t depth = strspn(line, " -");

		if (name && (!kernel_depth || depth == kernel_depth)) {
			kernel_depth = depth;
			inside = value_is(name, kernel);
		} else if (inside && value_of(line, key)) {
			return value_of(line, key);
		}
		at += strcspn(line, "\n") + 1;
	}
	return NULL;
}

void yaml_lookup(const struct gcnpatch_buffer *document, struct span kernel,
		 struct metadata *metadata)
{
	const char *required = find_value(document, kernel, "ReqdWorkGroupSize");
	unsigned int size = 1;
	char *end;

	for (size_t key = 0; key < META_KEYS; key++) {
		const char *value = find_value(document, kernel, keys[key]);

		if (value)
			metadata_set(metadata, key, strtoul(value, NULL, 10));
	}
	for (; required && (*required == '[' || *required == ','); required = end) {
		size *= strtoul(required + 1, &end, 10);
		metadata->required_workgroup = size;
	}
}

void yaml_change(struct gcnpatch_buffer *document, struct span kernel,
		 const struct metadata_change *change)
{
	for (size_t key = 0; key < META_KEYS; key++) {
		const char *value = find_value(document, kernel, keys[key]);
		size_t at, old_size = value ? strspn(value, "0123456789") : 0;
		char digits[24];
		int new_size;

		if (!old_size)
			continue;
		at = value - (const char *)document->data;
		new_size = snprintf(digits, sizeof(digits), "%" PRIu64,
				    metadata_changed(change, key, strtoull(value, NULL, 10)));
		buffer_resize(document, at + old_size, new_size - (int64_t)old_size);
		memcpy(document->data + at, digits, new_size);
	}
}
