/* Reports and calls that programs leave in shared memory, and the bell that they ring for them. */
#pragma once

/* Returns the bell's descriptor, or -errno. */
int mail_start(void);
