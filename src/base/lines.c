#include "base/lines.h"

const char *lines_next(struct lines *lines)
{
	size_t used = 0;

	for (;;) {
		char c;

		if (lines->next == lines->size) {
			long size = sys_read(lines->fd, lines->block, sizeof(lines->block));

			if (size <= 0) {
				lines->err = size;
				return NULL;
			}
			lines->next = 0;
			lines->size = size;
		}
		c = lines->block[lines->next++];
		if (c == '\n')
			break;
		if (used < sizeof(lines->line) - 1)
			lines->line[used++] = c;
	}
	lines->line[used] = '\0';
	return lines->line;
}
