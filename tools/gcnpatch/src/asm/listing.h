#pragma once

/* Starts each kernel's listing. References to what lies outside the code count from it. */
#define KERNEL_LABEL ".Lkernel"
