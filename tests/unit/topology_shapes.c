/* Generated topologies, and seeded random ones taken through a dump and back. */
#include "topology/build.h"
#include "topology_fixture.h"

#define SEEDS 150

static unsigned int seed;

static unsigned int below(unsigned int limit)
{
	return rand_r(&seed) % limit;
}

/* Every cable has two ends, and every node can be reached. Returns the most hops between them. */
static u32 check_connected(const struct topology *t)
{
	u32 *queue = calloc(t->num_nodes, sizeof(u32)), *hops = calloc(t->num_nodes, sizeof(u32));
	u32 queued = 1, farthest;

	queue[0] = t->num_nodes - 1;
	hops[queue[0]] = 1;
	for (u32 i = 0; i < queued; i++) {
		const struct topology_node *node = t->nodes[queue[i]];

		for (unsigned int num = 1; num <= node->num_ports; num++) {
			const struct topology_port *port = &node->ports[num];

			if (!port->peer)
				continue;
			assert_ptr_equal(port->peer->ports[port->peer_num].peer, node);
			assert_int_equal(port->peer->ports[port->peer_num].peer_num, num);
			if (!hops[port->peer->index]) {
				hops[port->peer->index] = hops[node->index] + 1;
				queue[queued++] = port->peer->index;
			}
		}
	}
	assert_int_equal(queued, t->num_nodes);
	farthest = hops[queue[queued - 1]] - 1;
	free(queue);
	free(hops);
	return farthest;
}

static void fat_trees_are_full(void **state)
{
	/* Radix, levels, switches and hosts. */
	static const u32 cases[][4] = { { 2, 1, 1, 2 },	       { 2, 3, 5, 2 },	 { 8, 1, 1, 8 },
					{ 4, 2, 6, 8 },	       { 4, 4, 56, 32 }, { 36, 2, 54, 648 },
					{ 36, 3, 1620, 11664 } };
	struct topology *t;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const u32 *c = cases[i];

		assert_int_equal(topology_generate_fat_tree(&t, c[0], c[1], 1), 0);
		assert_counts(t, c[2], c[3], c[1] * c[3]);
		assert_int_equal(check_connected(t), 2 * c[1]);
		topology_free(t);
	}
}

static void hosts_get_as_much_of_a_tree_as_they_need(void **state)
{
	/* Hosts, adapters, switches and levels. */
	static const u32 cases[][4] = {
		{ 2, 1, 1, 1 },	   { 18, 2, 1, 1 },    { 37, 1, 5, 2 },
		{ 648, 1, 54, 2 }, { 649, 1, 127, 3 }, { 12000, 1, 1600, 3 }
	};
	struct topology *t;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const u32 *c = cases[i];

		assert_int_equal(topology_generate_hosts(&t, c[0], c[1]), 0);
		assert_int_equal(topology_count(t).adapters, c[0] * c[1]);
		assert_int_equal(topology_count(t).switches, c[2]);
		assert_int_equal(check_connected(t), 2 * c[3]);
		topology_free(t);
	}
}

static void generated_hosts_are_numbered_in_order(void **state)
{
	struct topology *t;

	assert_int_equal(topology_generate_hosts(&t, 12, 11), 0);
	install(t);
	assert_int_equal(fabric()->num_hosts, 12);
	assert_string_equal(host_at(9)->name, "host10");
	assert_string_equal(host_adapter(host_at(9), 10)->description, "host10 mlx5_10");
	assert_string_equal(node_at(132)->description, "leaf1");
}

static void impossible_shapes_are_refused(void **state)
{
	struct topology *t;

	assert_int_equal(topology_generate_hosts(&t, 0, 1), -EINVAL);
	assert_int_equal(topology_generate_hosts(&t, 1, 33), -EINVAL);
	assert_int_equal(topology_generate_hosts(&t, 49151, 32), -E2BIG);
	assert_int_equal(topology_generate_fat_tree(&t, 5, 2, 1), -EINVAL);
	assert_int_equal(topology_generate_fat_tree(&t, 4, 9, 1), -EINVAL);
	assert_int_equal(topology_generate_fat_tree(&t, 2, 1, 3), -EINVAL);
	assert_int_equal(topology_generate_fat_tree(&t, 254, 8, 1), -E2BIG);
}

static void add_random_node(struct topology *t, u32 n)
{
	static const char *const pieces[] = { "\"", "#", "=", "w=1", "lid 3", "4xEDR", "[1]",
					      "'",  "é", "(", "ab",  "\\",    "Ca 1" };
	enum node_type type = n ? NODE_CA + below(3) : NODE_CA;
	struct topology_node *node = topology_add_node(t, type, 1 + below(6));
	char *end = node->description + sprintf(node->description, "n%u", n);

	for (unsigned int i = below(6); i; i--)
		end = stpcpy(end + (i == 1 ? sprintf(end, " ") : 0),
			     pieces[below(ARRAY_SIZE(pieces))]);
	node->device_id = below(0x10000);
	node->enhanced_port0 = type == NODE_SWITCH && below(2);
	topology_set_guid(node, (u64)rand_r(&seed) << 33 | (n + 1) << 8);
	for (unsigned int num = 0; num <= node->num_ports; num++) {
		node->ports[num].lid = below(2) * (64 * n + 8 * num + 8);
		node->ports[num].lmc = node->ports[num].lid ? below(3) : 0;
		node->ports[num].width = (const u8[]){ 1, 2, 4, 8, 12 }[below(5)];
		node->ports[num].speed = below(SPEED_COUNT);
	}
}

static char *random_dump(struct topology_counts *counts)
{
	struct topology *t = calloc(1, sizeof(*t));
	u32 nodes = 1 + below(8);

	for (u32 n = 0; n < nodes; n++)
		add_random_node(t, n);
	for (u32 n = 0; n < 3 * nodes; n++) {
		struct topology_node *a = t->nodes[below(nodes)],
				     *b = t->nodes[n ? below(nodes) : 0];
		unsigned int a_num = 1 + below(a->num_ports), b_num = 1 + below(b->num_ports);

		if (!a->ports[a_num].peer && !b->ports[b_num].peer)
			topology_cable(a, a_num, b, b_num);
	}
	*counts = topology_count(t);
	install(t);
	return dump();
}

/* Writes @text as a terminal, an editor or a web page might pass it on. */
static char *mangle(const char *text)
{
	static const char *const tabs[] = { "\t", "", "    ", "\xc2\xa0", "\x1b[0m\t" };
	static const char *const ends[] = {
		"\n",
		"\r\n",
		"\r",
		"  \n",
		"\n\n",
		"\n  ",
		"\n[root@head ~]# ibnetdiscover\n",
		"\nibwarn: [411] mad_rpc: failed; dport (Lid 1)\n",
		"\n[1]+  Done\n",
		"\nCaution: Switch off nothing. Do not include this.\n",
	};
	char *result = NULL;
	size_t size;
	FILE *out = open_memstream(&result, &size);

	fputs(below(2) ? "\xef\xbb\xbf" : "Switch 2 is being serviced\nDo not log out\n", out);
	for (; *text; text++) {
		if (*text == '\t')
			fputs(tabs[below(ARRAY_SIZE(tabs))], out);
		else if (*text == '\n')
			fputs(ends[below(ARRAY_SIZE(ends))], out);
		else
			fputc(*text, out);
	}
	fclose(out);
	return result;
}

static void a_dump_reads_back_the_same_however_it_was_pasted(void **state)
{
	for (unsigned int i = 0; i < SEEDS; i++) {
		struct topology_counts counts;
		char *first, *pasted, *second;
		struct topology *t;

		seed = i;
		first = random_dump(&counts);
		pasted = mangle(first);
		t = parse(pasted);
		assert_counts(t, counts.switches, counts.adapters, counts.links);
		install(t);
		second = dump();
		assert_string_equal(first, second);
		free(first);
		free(pasted);
		free(second);
	}
}

static void a_cut_off_dump_is_refused(void **state)
{
	struct topology *t;
	char *text;

	assert_int_equal(topology_generate_fat_tree(&t, 2, 2, 1), 0);
	install(t);
	text = dump();
	/* Until its first cable, a dump might be of a lone switch. Its last byte is a line end. */
	for (size_t size = strchr(text, '[') - text + 3; size < strlen(text) - 1; size++)
		if (!read_text(&t, text, size))
			fail_msg("took a dump that ends in '%.20s'", text + size - 20);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fat_trees_are_full),
		cmocka_unit_test(hosts_get_as_much_of_a_tree_as_they_need),
		cmocka_unit_test(generated_hosts_are_numbered_in_order),
		cmocka_unit_test(impossible_shapes_are_refused),
		cmocka_unit_test(a_dump_reads_back_the_same_however_it_was_pasted),
		cmocka_unit_test(a_cut_off_dump_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
