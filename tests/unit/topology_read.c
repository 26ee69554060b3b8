/* Topology files: their forms, their contradictions, and the names of their hosts. */
#include "topology_fixture.h"

#define PAIR_HEAD "Switch 4 \"s\"\n[1] \"h\"[1]"
#define PAIR_TAIL "\nHca 1 \"h\"\n[1] \"s\"[1]"

static void a_record_keeps_every_field(void **state)
{
	struct topology *t = parse(
		"vendid=0x8f1\ndevid=0x5a06\nsysimgguid=0x99\nswitchguid=0x10(11)\t# Spine 1\n"
		"Switch\t24 \"S-0000000000000010\"\t# \"a \"b\" # lid 3 w=0 \" enhanced port 0 lid 6 lmc 0\n"
		"[7][ext 2]\t\"H-0000000000000020\"[2](2a) \t# \"s=9\" lid 12 12xFDR10 s=4 w=8 v=4\n"
		"caguid=0x20\nCa\t2 \"H-0000000000000020\"\t# \"\"\n"
		"[2](2a) \t\"S-0000000000000010\"[7][ext 2]\t# lid 12 lmc 2 \"x\" lid 6 1xXDR\n");
	const struct topology_node *sw = t->nodes[0], *ca = t->nodes[1];

	assert_counts(t, 1, 1, 1);
	assert_string_equal(sw->description, "a \"b\" # lid 3 w=0 ");
	assert_true(sw->vendor_id == 0x8f1 && sw->device_id == 0x5a06 && sw->enhanced_port0);
	assert_true(sw->guid == 0x10 && sw->system_guid == 0x99 && sw->ports[7].guid == 0x11);
	assert_true(sw->num_ports == 24 && sw->ports[0].lid == 6);
	assert_true(sw->ports[7].peer == ca && sw->ports[7].peer_num == 2);
	assert_true(sw->ports[7].width == 12 && sw->ports[7].speed == SPEED_FDR10);
	assert_string_equal(ca->description, "");
	assert_true(ca->system_guid == 0x20 && ca->ports[1].guid == 0x21 &&
		    ca->ports[2].guid == 0x2a);
	assert_true(ca->ports[2].lid == 12 && ca->ports[2].lmc == 2);
	assert_true(ca->ports[2].width == 1 && ca->ports[2].speed == SPEED_XDR);
	topology_free(t);
}

static void the_oldest_dumps_have_no_quotes_and_no_rates(void **state)
{
	struct topology *t =
		parse("switchguids=0x10\nSwitch 8 \"S-0000000000000010\" # Old Iron port 0 lid 6\n"
		      "[1] \"H-0000000000000020\"[1]\n"
		      "Hca 2 \"H-0000000000000020\" # MT23108 InfiniHost\n"
		      "[1] \"S-0000000000000010\"[1] # lid 4 lmc 0\n");

	assert_string_equal(t->nodes[0]->description, "Old Iron");
	assert_int_equal(t->nodes[0]->ports[0].lid, 6);
	assert_string_equal(t->nodes[1]->description, "MT23108 InfiniHost");
	assert_int_equal(t->nodes[1]->guid, 0x20);
	assert_true(t->nodes[1]->ports[1].lid == 4 && t->nodes[1]->ports[1].speed == SPEED_SDR);
	topology_free(t);
}

static void a_listing_gives_nodes_by_port_guid(void **state)
{
	struct topology *t = parse("CA 95054, USA\n"
				   "SW 1 2 0x10 4x QDR - CA 5 2 0x22 ( 'it's' - 'b' )\n"
				   "SW 1 9 0x10 ?? ???            'it's'\n"
				   "CA 5 2 0x22 4x QDR - SW 1 2 0x10 ( 'b' - 'it's' )\n");

	assert_counts(t, 1, 1, 1);
	assert_string_equal(t->nodes[0]->description, "it's");
	assert_true(t->nodes[0]->num_ports == 9 && t->nodes[0]->ports[0].lid == 1);
	assert_true(t->nodes[1]->ports[2].guid == 0x22 && t->nodes[1]->ports[2].lid == 5);
	assert_int_equal(t->nodes[1]->ports[2].speed, SPEED_QDR);
	topology_free(t);
}

static void net_files_count_guids_as_ibsim_does(void **state)
{
	struct topology *t = parse("Hca 2 \"a\"\nHca 1 \"b\"\nSwitch 2 \"c\"\nSwitch 2 \"d\"\n"
				   "hcaguids=0x500\nHca 1 \"e\"\nhcaguids+0x40\nHca 1 \"f\"\n");
	static const u64 guids[] = { 0x100000, 0x100003, 0x200000, 0x200001, 0x500, 0x540 };

	for (size_t i = 0; i < ARRAY_SIZE(guids); i++)
		assert_int_equal(t->nodes[i]->guid, guids[i]);
	assert_string_equal(t->nodes[0]->description, "a");
	topology_free(t);
}

static void masks_give_the_best_rate_that_both_ends_allow(void **state)
{
	static const struct {
		const char *text;
		u8 width, speed;
	} cases[] = {
		{ PAIR_HEAD PAIR_TAIL, 4, SPEED_SDR },
		{ PAIR_HEAD " w=12 s=7" PAIR_TAIL, 12, SPEED_QDR },
		{ PAIR_HEAD " w=11 s=7" PAIR_TAIL " w=3 s=3", 4, SPEED_DDR },
		{ PAIR_HEAD " w=17 s=0" PAIR_TAIL, 2, SPEED_QDR },
		{ "width=1\nspeed=7\nextspeed=15\n" PAIR_HEAD PAIR_TAIL " e=2", 1, SPEED_EDR },
		{ PAIR_HEAD PAIR_TAIL " # 8xHDR", 8, SPEED_HDR },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct topology *t = parse(cases[i].text);

		for (int n = 0; n < 2; n++) {
			assert_int_equal(t->nodes[n]->ports[1].width, cases[i].width);
			assert_int_equal(t->nodes[n]->ports[1].speed, cases[i].speed);
		}
		topology_free(t);
	}
}

static void lids_that_cannot_be_kept_are_left_to_the_manager(void **state)
{
	struct topology *t = parse("Switch 1 \"a\" # \"\" base port 0 lid 4 lmc 1\n"
				   "Switch 1 \"b\" # \"\" base port 0 lid 5 lmc 0\n"
				   "Switch 1 \"c\" # \"\" base port 0 lid 65535 lmc 0\n");

	assert_int_equal(t->nodes[0]->ports[0].lid, 4);
	assert_int_equal(t->nodes[1]->ports[0].lid, 0);
	assert_int_equal(t->nodes[2]->ports[0].lid, 0);
	topology_free(t);
}

static void a_made_up_port_guid_avoids_the_real_ones(void **state)
{
	struct topology *t = parse("caguid=0x10\nCa 2 \"a\"\n[1](10) \"b\"[1]\n"
				   "caguid=0x12\nCa 1 \"b\"\n[1](12) \"a\"[1]\n");

	assert_int_equal(t->nodes[1]->ports[1].guid, 0x12);
	assert_int_not_equal(t->nodes[0]->ports[2].guid, 0x12);
	topology_free(t);
}

static void a_long_description_is_cut_between_characters(void **state)
{
	char text[128];
	struct topology *t;

	snprintf(text, sizeof(text), "Ca 1 \"a\" # \"%063dé\"", 0);
	t = parse(text);
	assert_int_equal(strlen(t->nodes[0]->description), 63);
	topology_free(t);
}

static void contradictions_name_their_line_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", ": no node was found" },
		{ PAIR_HEAD "\n", ":2: port 1 of \"s\" is cabled to \"h\", which is missing" },
		{ PAIR_HEAD "\r\n\r[1] \"h\"[1]", ":4: port 1 of \"s\" is cabled twice" },
		{ PAIR_HEAD "\n[2] \"h\"[1]" PAIR_TAIL, ":3: port 1 of \"h\" is cabled twice" },
		{ PAIR_HEAD "\nHca 1 \"h\"", "which does not list that cable" },
		{ "Switch 4 \"s\"\n[1] \"h\"[2]" PAIR_TAIL,
		  ":2: port 1 of \"s\" is cabled to port 2" },
		{ "Switch 4 \"s\"\n[5] \"h\"[1]", ":2: \"s\" has no port 5" },
		{ "Switch 4 \"s\"\n[1] \"h\"[0]", ":2: a cable cannot end at port 0" },
		{ "Switch 4 \"s\"\n[1] h[1]", ":2: the line is cut off or damaged" },
		{ "Switch 4 \"s\"\n[1] \"h\"[", ":2: the line is cut off or damaged" },
		{ "Switch 255 \"s\"", ":1: a node has 1 to 254 ports" },
		{ "Switch \"s\"", ":1: expected the number of ports" },
		{ "Ca 1 \"a\"\nSwitch 4 s\n[1] \"a\"", ":3: this port belongs to no node" },
		{ "Ca 1 \"a\"\nCa 1 \"a\"", ":2: \"a\" is defined twice" },
		{ "caguid=5\nCa 1 \"a\"\ncaguid=5\nCa 1 \"b\"", ":4: \"b\" has the GUID 0x5" },
		{ "Ca 1 \"a\"\n[1](7) \"b\"\nCa 1 \"b\"\n[1](7) \"a\"",
		  ":4: port 1 of \"b\" has the GUID" },
		{ PAIR_HEAD "(7)\nCa 1 \"h\"\n[1](8) \"s\"[1]",
		  ":2: port 1 of \"h\" has the GUID 0x7" },
		{ "caguid=0xZZ", ":1: a GUID needs a number" },
		{ PAIR_HEAD " # \"h\" lid 1 4xGDR", ":2: '4xGDR' is no link rate" },
		{ PAIR_HEAD " # \"half a desc\nription\"", ":2: the line is cut off or wrapped" },
		{ PAIR_HEAD " # \"h\" lid 12 4xEDR" PAIR_TAIL " # lid 1",
		  ":4: the file is cut off" },
		{ PAIR_HEAD PAIR_TAIL " # lid 1 lmc 8", ":4: an LMC is 0 to 7" },
		{ PAIR_HEAD " w=99", ":2: w needs a number" },
		{ "SW 1 2 0x10 4x QDR - CA 5 1 0x22 ( 'a' - 'b' )", "which is missing" },
		{ "SW 1 2 0x10 4x QDR - CA 5 1 0x22 ( 'a' - '", ":1: the line is cut off" },
		{ "Ca 1 \"a\"\nSW 1 2 0x10 4x QDR 'b'", ":2: the file has both" },
		{ "include \"/no/such/file\"", ":1: cannot read /no/such/file: No such file" },
		{ "include \"/dev/null\"", "it is not a regular file" },
		{ "Ca 1 \"a\"\ndo Unlink \"b\"", ":2: no node has the ID \"b\"" },
		{ "Ca 1 \"a\"\ndo Unlnk \"a\"", ":2: 'Unlnk' is no command" },
		{ "Ca 1 \"a\"\ndo Baselid \"a\"[1]", ":2: usage: Baselid" },
	};
	struct topology *t;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int err = read_text(&t, cases[i][0], strlen(cases[i][0]));

		if (!err || !strstr(complaint, cases[i][1]))
			fail_msg("expected '%s', but got '%s'", cases[i][1], complaint);
	}
}

static void limits_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "Switch 1 \"%d\"\n", "more nodes than a subnet's 49151" },
		{ "Switch 254 \"%d\"\n", "at most 1048576 ports" },
		{ "%d ", ":1: the line is longer than" },
	};
	struct topology *t;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t head = strcspn(cases[i][0], "%"), size;
		char *text = NULL;
		FILE *out = open_memstream(&text, &size);

		for (int n = 0; n <= TOPOLOGY_MAX_NODES; n++)
			fprintf(out, "%.*s%d%s", (int)head, cases[i][0], n, cases[i][0] + head + 2);
		fclose(out);
		assert_int_equal(read_text(&t, text, size), -EINVAL);
		assert_non_null(strstr(complaint, cases[i][1]));
		free(text);
	}
}

static void host_names_are_valid_and_unique(void **state)
{
	static const char *const hosts[][2] = {
		{ "a_b HCA-1", "a-b-2" },
		{ "a-b HCA-1", "a-b" },
		{ "../../etc x", "etc" },
		{ "localhost HCA-1", "host-localhost" },
		{ "10.0.0.1", "host-10.0.0.1" },
		{ "  node7.example.org mlx5_0", "node7.example.org" },
		{ "$(reboot);`x`", "reboot-x" },
		{ "", "host-000000000010000e" },
		{ "典块", "host-0000000000100010" },
		{ "-rf", "rf" },
	};
	char text[1024] = "";

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		sprintf(text + strlen(text), "Ca 1 \"%zu\" # \"%s\"\n", i, hosts[i][0]);
	install(parse(text));
	assert_int_equal(fabric()->num_hosts, ARRAY_SIZE(hosts));
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		assert_string_equal(host_at(i)->name, hosts[i][1]);
}

static void adapters_of_one_word_make_a_host_in_natural_order(void **state)
{
	char text[2048] = "Ca 1 \"x\" # \"n1 mlx5_10\"\nCa 1 \"y\" # \"n10 mlx5_0\"\n"
			  "Ca 1 \"z\" # \"N1 mlx5_2\"\n";

	for (int i = 0; i <= HOST_MAX_ADAPTERS; i++)
		sprintf(text + strlen(text), "Ca 1 \"%d\" # \"MT4129 ConnectX7\"\n", i);
	install(parse(text));
	assert_int_equal(fabric()->num_hosts, 4);
	assert_int_equal(host_at(0)->num_adapters, 2);
	assert_string_equal(host_adapter(host_at(0), 0)->description, "N1 mlx5_2");
	assert_int_equal(host_at(2)->num_adapters, HOST_MAX_ADAPTERS);
	assert_string_equal(host_at(3)->name, "MT4129-2");
}

static void an_aggregation_node_is_not_the_default_host(void **state)
{
	install(parse("Ca 1 \"a\" # \"Mellanox Technologies Aggregation Node\"\nCa 1 \"real\"\n"));
	assert_string_equal(host_at(0)->name, "real");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_keeps_every_field),
		cmocka_unit_test(the_oldest_dumps_have_no_quotes_and_no_rates),
		cmocka_unit_test(a_listing_gives_nodes_by_port_guid),
		cmocka_unit_test(net_files_count_guids_as_ibsim_does),
		cmocka_unit_test(masks_give_the_best_rate_that_both_ends_allow),
		cmocka_unit_test(lids_that_cannot_be_kept_are_left_to_the_manager),
		cmocka_unit_test(a_made_up_port_guid_avoids_the_real_ones),
		cmocka_unit_test(a_long_description_is_cut_between_characters),
		cmocka_unit_test(contradictions_name_their_line_and_cause),
		cmocka_unit_test(limits_are_refused),
		cmocka_unit_test(host_names_are_valid_and_unique),
		cmocka_unit_test(adapters_of_one_word_make_a_host_in_natural_order),
		cmocka_unit_test(an_aggregation_node_is_not_the_default_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
