/*
 * The metadata of v2 objects, edited as text so that the rest of it stays as LLVM wrote it:
 *
 *	Kernels:
 *	  - Name:            add
 *	    CodeProps:
 *	      NumSGPRs:        8
 */
#include "format/metadata.h"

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

static void raise_value(struct gcnpatch_buffer *document, size_t line, const char *key,
			unsigned int count)
{
	const char *text = (const char *)document->data, *value = value_of(text + line, key);
	size_t at, old_size;
	char digits[16];
	int new_size;

	if (!value || strtoul(value, NULL, 10) >= count)
		return;
	at = value - text;
	old_size = strspn(value, "0123456789");
	new_size = snprintf(digits, sizeof(digits), "%u", count);
	buffer_resize(document, at + old_size, new_size - (int64_t)old_size);
	memcpy(document->data + at, digits, new_size);
}

void yaml_raise(struct gcnpatch_buffer *document, struct span kernel,
		const struct gcnpatch_registers *counts)
{
	size_t kernel_depth = 0; /* arguments have a Name too, but further in */
	bool inside = false;

	for (size_t at = 0; at < document->size;) {
		const char *line = (const char *)document->data + at,
			   *name = value_of(line, "Name");
		size_t depth = strspn(line, " -");

		if (name && (!kernel_depth || depth == kernel_depth)) {
			kernel_depth = depth;
			inside = value_is(name, kernel);
		} else if (inside) {
			raise_value(document, at, "NumVGPRs", counts->vgprs);
			raise_value(document, at, "NumSGPRs", counts->sgprs);
		}
		at += strcspn((const char *)document->data + at, "\n") + 1;
	}
}
