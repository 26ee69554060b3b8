/* Reads text that a person pasted or saved. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define LINE_SIZE 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/*
 * The next line that is not blank, without its indent or its end, be that LF, CR or both, and
 * without an editor's byte order mark or a terminal's colours. False at the end, and on an error.
 */
bool read_line(FILE *in, char line[LINE_SIZE]);
