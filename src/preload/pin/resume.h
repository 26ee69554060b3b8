/* Finishing a system call that was cut short when its thread was held (ipc/tracer.h). */
#pragma once

/* Places in the code, for the tracer. */
extern const char resume_entry[], resume_site[];
