/* Reads text that a person pasted or saved. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define LINE_SIZE 1024

/* The next line that is not blank, without its indent or its end, be that LF, CR or both. */
static inline bool read_line(FILE *in, char line[LINE_SIZE])
{
	return fscanf(in, " %1023[^\r\n]", line) == 1;
}
