/* Programs that LD_PRELOAD cannot reach, and which therefore see no fabric. */
#pragma once

/* Looks @program up as execvp() does, and says so if it is static, privileged or 32-bit. */
void warn_if_unreachable(const char *program);
