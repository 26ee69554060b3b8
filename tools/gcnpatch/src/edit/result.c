#include "edit/result.h"

#define CHUNK_SIZE (1 << 20)

struct gcnpatch_buffer file_copy(const struct gcnpatch_file *file, struct span bytes)
{
	struct gcnpatch_buffer copy = { xrealloc(NULL, bytes.size + 1), bytes.size };

	for (size_t at = 0; at < bytes.size; at += CHUNK_SIZE) {
		struct span chunk = span_at(bytes.data + at, MIN(bytes.size - at, CHUNK_SIZE));

		memcpy(copy.data + at, chunk.data, chunk.size);
		if (bytes.size > 16 * CHUNK_SIZE)
			file_release(file, chunk);
	}
	copy.data[bytes.size] = 0;
	return copy;
}

int gcnpatch_write(const struct gcnpatch_result *result, FILE *out)
{
	AUTO_FREE uint8_t *zeros = xcalloc(CHUNK_SIZE, 1);

	for (size_t i = 0; i < result->bytes.pieces.count; i++) {
		const struct piece *piece = &result->bytes.pieces.at[i];

		for (size_t at = 0; at < piece->size; at += CHUNK_SIZE) {
			struct span chunk = span_at(piece->data ? piece->data + at : zeros,
						    MIN(piece->size - at, CHUNK_SIZE));

			if (fwrite(chunk.data, 1, chunk.size, out) != chunk.size) {
				int code = errno;

				return fail(code, "%s", strerror(code));
			}
			file_release(result->file, chunk);
		}
	}
	return 0;
}

void gcnpatch_discard(struct gcnpatch_result *result)
{
	if (result)
		rope_free(&result->bytes);
	free(result);
}
