/* Inlined, so that one function of sieve.bpf.c has lines from two files. */
static inline unsigned int scramble(unsigned int hash, unsigned int divisor)
{
	return (hash * 2654435761u + 7) / divisor ^ hash;
}
