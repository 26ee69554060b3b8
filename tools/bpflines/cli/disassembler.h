/* Turns machine code into text, with Capstone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct disassembler;

/* arch is as uname -m gives it. NULL, after a message, on failure. */
struct disassembler *disassembler_open(const char *arch);
void disassembler_close(struct disassembler *disassembler);

/*
 * The first instruction of some code, to be freed; *size goes from that of the code to that of the
 * instruction. What is no instruction is given as bytes.
 */
char *disassemble(struct disassembler *disassembler, const uint8_t *code, size_t *size,
		  uint64_t address);
