#include "base/sys.h"

#include <stdarg.h>

/* As syscall() does, it takes six arguments however many were given. */
__attribute__((no_sanitize("address"))) long sys_call_raw(long number, ...)
{
	long args[6];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < ARRAY_SIZE(args); i++)
		args[i] = va_arg(list, long);
	va_end(list);
#if defined(__x86_64__) && !defined(__CHECKER__)
	register long r10 __asm__("r10") = args[3];
	register long r8 __asm__("r8") = args[4];
	register long r9 __asm__("r9") = args[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
#else
	int saved_errno = errno;

	number = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (number == -1)
		number = -errno;
	errno = saved_errno;
#endif
	return number;
}
