/* The labels that a listing and its assembly agree on. All but the first end in a number. */
#pragma once

/* Starts each kernel's listing. What lies outside the code counts from it. */
#define KERNEL_LABEL ".Lkernel"
/* On the instruction that reads the program counter, and at the value that it reads. */
#define GETPC_LABEL ".Lgetpc"
#define ORIGIN_LABEL ".Lpc"
/* A target inside the code, or outside it. */
#define INSIDE_LABEL ".Lto"
#define OUTSIDE_LABEL ".Lout"
/* On the instruction that adds the distance, and on a branch out of the code. */
#define REFERENCE_LABEL ".Lref"
