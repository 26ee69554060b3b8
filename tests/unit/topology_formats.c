/* The files that sites have, other than ibnetdiscover's own: iblinkinfo's, ibdiagnet's and Slurm's.
 */
#include "topology_fixture.h"

#define UP "==( 4X 25.78125 Gbps Active/ LinkUp)==>"
#define DOWN "==( Down/ Polling)==> [ ] \"\" ( )\n"
#define LST_END(type, guid, num)                                                                 \
	"{ " type " Ports:04 SystemGUID:" guid " NodeGUID:" guid " PortGUID:" guid " VenID:2C9 " \
	"DevID:1017 Rev:0 {n" guid "} LID:" guid " PN:" num " } "
#define LST_CABLE(peer) LST_END("SW", "10", "01") LST_END("CA", peer, "01")

static const char linkinfo[] =
	"CA: 95054, USA:\n"
	"CA: a mlx5_0:\n"
	"  0x21 3 1[ ] ==( 4X 53.125 Gbps Active/ LinkUp) (HOQ:0 VL_Stall:0)==> 1 1[ ] \"s: \"1\"\" ( )\n"
	"  0x22 4 2[ ] ==( 12X 10.0 Gbps (FDR10) Active/ LinkUp)==> 1 3[7] \"s: \"1\"\" ( )\n"
	"Switch 0x10 s: \"1\":\n"
	"  1 1[ ] ==( 4X 53.125 Gbps Active/ LinkUp)==> 3 1[ ] \"a mlx5_0\" ( Could be 106.25 Gbps)\n"
	"  1 2[ ] ==( 4X 2.5 Gbps Initialize/ LinkUp)==> \"Port not available\"\n"
	"  1 3[7] ==( 12X 10.0 Gbps (FDR10) Active/ LinkUp)==> 4 2[ ] \"a mlx5_0\" ( )\n"
	"  1 4[ ] " DOWN;

static const char lst[] =
	"{ CA-SM Ports:02 SystemGUID:23 NodeGUID:20 PortGUID:22 VenID:0002C9 DevID:101B Rev:00 "
	"{a {b} c} LID:001A PN:02 } { SW Ports:28 SystemGUID:99 NodeGUID:10 PortGUID:11 "
	"VenID:000008F1 DevID:D2F00000 Rev:00 {s} LID:0002 PN:14 } PHY=2x LOG=ACT SPD=100\n";

static const char slurm[] = "SwitchName=top Switches=r[1-2] # SwitchName=old Nodes=x\n"
			    "switchname = r1 nodes=\"g[09-10],g09\" LinkSpeed=100\n"
			    "SwitchName=r2 Nodes=c[1-2]-[1,3]x,\\\n"
			    "     g10\n"
			    "[root@head1 ~]# exit\n";

static const struct topology_node *named(const struct topology *t, const char *description)
{
	for (u32 i = 0; i < t->num_nodes; i++)
		if (!strcmp(t->nodes[i]->description, description))
			return t->nodes[i];
	fail_msg("there is no node '%s'", description);
	return NULL;
}

static void a_directors_chips_have_the_guids_of_their_ids(void **state)
{
	struct topology *t =
		parse("sysimgguid=0x100\nswitchguid=0x100(201)\n"
		      "Switch 41 \"S-0000000000000201\"\n[21](21) \"S-0000000000000202\"[1]\n"
		      "sysimgguid=0x100\nswitchguid=0x100(202)\n"
		      "Switch 41 \"S-0000000000000202\"\n[1](1) \"S-0000000000000201\"[21]\n");

	assert_counts(t, 2, 0, 1);
	for (u32 i = 0; i < 2; i++) {
		assert_int_equal(t->nodes[i]->guid, 0x201 + i);
		assert_int_equal(t->nodes[i]->ports[1].guid, 0x201 + i);
		assert_int_equal(t->nodes[i]->system_guid, 0x100);
	}
	topology_free(t);
}

static void iblinkinfo_keeps_an_adapters_ports_together(void **state)
{
	struct topology *t = parse(linkinfo);
	const struct topology_node *ca = named(t, "a mlx5_0"), *sw = named(t, "s: \"1\"");

	assert_counts(t, 1, 1, 2);
	assert_true(sw->guid == 0x10 && sw->num_ports == 4 && sw->ports[0].lid == 1);
	assert_true(ca->ports[1].guid == 0x21 && ca->ports[2].guid == 0x22 &&
		    ca->ports[2].lid == 4);
	assert_true(ca->ports[2].peer == sw && ca->ports[2].peer_num == 3);
	assert_true(ca->ports[1].width == 4 && ca->ports[1].speed == SPEED_HDR);
	assert_true(sw->ports[3].width == 12 && sw->ports[3].speed == SPEED_FDR10);
	topology_free(t);
}

static void iblinkinfo_without_lids_is_paired_by_descriptions(void **state)
{
	struct topology *t = parse("CA: a:\n0x21 0 1[] " UP " 0 1[] \"t\" ()\n"
				   "CA: b:\n0x31 0 1[] " UP " 0 1[] \"s\" ()\n"
				   "Switch: 0x10 s:\n0 1[] " UP " 0 1[] \"b\" ()\n"
				   "Switch: 0x11 t:\n0 1[] " UP " 0 1[] \"a\" ()\n");

	assert_ptr_equal(named(t, "a")->ports[1].peer, named(t, "t"));
	assert_ptr_equal(named(t, "b")->ports[1].peer, named(t, "s"));
	topology_free(t);
}

static void in_line_mode_a_guid_of_several_ports_is_a_switch(void **state)
{
	struct topology *t = parse("0x10 \"    s\" 1 1[] " UP " 0x22 5 2[] \"a\" ()\n"
				   "0x22 \"    a\" 5 2[] " UP " 0x10 1 1[] \"s\" ()\n"
				   "0x10 \"    s\" 1 2[] " DOWN);

	assert_counts(t, 1, 1, 1);
	assert_true(named(t, "s")->type == NODE_SWITCH && named(t, "a")->ports[2].guid == 0x22);
	topology_free(t);
}

static void a_list_of_switches_alone_has_their_peers_as_adapters(void **state)
{
	struct topology *t = parse("Switch: 0x10 s:\n1 5[] " UP " 7 2[] \"a\" ()\n");

	assert_counts(t, 1, 1, 1);
	assert_true(named(t, "a")->ports[2].lid == 7 && named(t, "a")->ports[2].speed == SPEED_EDR);
	topology_free(t);
}

static void a_subnet_list_keeps_every_field(void **state)
{
	struct topology *t = parse(lst);
	const struct topology_node *ca = named(t, "a {b} c"), *sw = named(t, "s");

	assert_counts(t, 1, 1, 1);
	assert_true(ca->guid == 0x20 && ca->system_guid == 0x23 && ca->device_id == 0x101b);
	assert_true(ca->ports[2].guid == 0x22 && ca->ports[2].lid == 26);
	assert_true(sw->num_ports == 40 && sw->vendor_id == 0x8f1 && sw->device_id == 0xd2f0);
	assert_true(sw->ports[0].guid == 0x11 && sw->ports[0].lid == 2 && sw->ports[20].peer == ca);
	assert_true(sw->ports[20].width == 2 && sw->ports[20].speed == SPEED_NDR);
	topology_free(t);

	t = parse(LST_CABLE("20") "PHY=4x LOG=DWN SPD=2.5\n" LST_CABLE("30") "PHY=4x LOG=ACT\n");
	assert_counts(t, 1, 2, 1);
	topology_free(t);
}

static void slurms_lists_are_expanded_and_a_second_switch_is_a_rail(void **state)
{
	struct topology *t = parse(slurm);

	assert_counts(t, 3, 7, 9);
	assert_ptr_equal(named(t, "g09 mlx5_0")->ports[1].peer, named(t, "r1"));
	assert_ptr_equal(named(t, "g10 mlx5_1")->ports[1].peer, named(t, "r2"));
	assert_ptr_equal(named(t, "c2-3x mlx5_0")->ports[1].peer, named(t, "r2"));
	assert_ptr_equal(named(t, "r2")->ports[6].peer, named(t, "top"));
	assert_int_equal(named(t, "r2")->ports[6].speed, SPEED_EDR);
	topology_free(t);
}

static void scontrol_repeats_the_nodes_at_each_level(void **state)
{
	struct topology *t = parse("SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-2]\n"
				   "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-2] Switches=a\n");

	assert_counts(t, 2, 2, 3);
	topology_free(t);
}

static void a_switch_of_too_many_nodes_gets_line_cards(void **state)
{
	struct topology *t = parse("SwitchName=big Nodes=n[1-648]\nSwitchName=top Switches=big\n");

	assert_counts(t, 5, 648, 648 + 3 + 1);
	assert_ptr_equal(named(t, "n648 mlx5_0")->ports[1].peer, named(t, "big/L03"));
	topology_free(t);
}

static void contradictions_name_their_line_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "1 1[] " UP " 2 1[] \"a\" ()", ":1: this port belongs to no node" },
		{ "CA: a:\n1 1[] " UP " 2 1[] \"s\" ()", ":2: this port belongs to no node" },
		{ "CA: a:\n0x2 1 1[] " UP " 2 1[] \"s\" ()",
		  ":2: port 1 of \"a\" is cabled to port 1" },
		{ "Switch: 0x1 s:\n1 1[] " UP " 2 9[] \"t\" ()", "does not list that cable" },
		{ "CA: a:\n0x2 1 1[] " UP " 2 1[] \"s", ":2: the line is cut off" },
		{ "CA: a:\n0x2 1 1[] ==( 4X 25.7", ":2: the line is cut off" },
		{ "CA: a:\n0x2 1 1[] ==( 4X 7 Gbps)==> []\"\" ()", ":2: '7 Gbps)' is no speed" },
		{ "CA: a:\n0x2 1 1[] " UP " 2 1/4/1[] \"s\" ()", ":2: the ports have labels" },
		{ "CA: a:\n0x2 0 1[] " UP " 0 1[] \"s\" ()\nCA: a:\n0x3 0 1[] " UP
		  " 0 1[] \"s\" ()",
		  "`iblinkinfo -l` tells them apart" },
		{ "0x2 \"a\" 1 1[] " DOWN "0x2 \"a\" 1 1[] " DOWN, ":2: port 1 of" },
		{ "Ca 1 \"a\"\n0x2 \"a\" 1 1[] " DOWN, ":2: the file has both" },
		{ LST_END("SW", "10", "01"), ":1: the line is cut off" },
		{ LST_CABLE("20") "PHY=4x LOG=ACT SPD=2", ":1: '2' is no speed" },
		{ LST_CABLE("20") "PHY=4x LOG=ACT SPD=5\n" LST_CABLE("20") "PHY=4x LOG=ACT",
		  ":2: the line is cut off" },
		{ LST_CABLE("20") "PHY=4x LOG=ACT\n" LST_CABLE("30") "PHY=4x LOG=ACT",
		  "cabled twice" },
		{ LST_END("SW", "10", "05") LST_END("CA", "20", "01") "PHY=4x LOG=ACT",
		  "has no port 5" },
		{ "SwitchName=s", ":1: s has neither" },
		{ "SwitchName=s Node=a", ":1: expected Nodes=" },
		{ "SwitchName=s Nodes=a, b", ":1: expected Nodes=" },
		{ "SwitchName=s Nodes=a[1-", ":1: '[1-' is cut off" },
		{ "SwitchName=s Nodes=a[3-1]", ":1: '[3-1]' is cut off, or is no set" },
		{ "SwitchName=s Nodes=a1]", ":1: ']' is cut off" },
		{ "SwitchName=s Nodes=a1,\na2,a3",
		  ":2: this looks like the rest of a wrapped line" },
		{ "SwitchName=s Nodes=a,\\", "it ends in a backslash" },
		{ "SwitchName=s Nodes=a[1-99999999999]", ":1: there are more nodes than" },
		{ "SwitchName=s Nodes=a\nSwitchName=s Nodes=b", ":2: \"s\" is defined twice" },
		{ "SwitchName=s Switches=t\n\n", ":1: s lists the switch t, which no" },
		{ "SwitchName=s Switches=s", ":1: s lists itself" },
		{ "Switchnam=t Nodes=b\nSwitchName=s Nodes=a", ":1: the line has a list, but" },
		{ "BlockName=b1 Nodes=a[1-4]", ":1: blocks say nothing of switches" },
	};
	struct topology *t;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int err = read_text(&t, cases[i][0], strlen(cases[i][0]));

		if (!err || !strstr(complaint, cases[i][1]))
			fail_msg("case %zu: expected '%s', but got '%s'", i, cases[i][1],
				 complaint);
	}
}

static void assert_sound_or_refused(const char *text, size_t size)
{
	struct topology *t;

	if (read_text(&t, text, size)) {
		assert_non_null(strstr(complaint, "/dev/fd/"));
		return;
	}
	for (u32 i = 0; i < t->num_nodes; i++) {
		for (u32 num = 1; num <= t->nodes[i]->num_ports; num++) {
			const struct topology_port *port = &t->nodes[i]->ports[num];

			if (port->peer)
				assert_ptr_equal(port->peer->ports[port->peer_num].peer,
						 t->nodes[i]);
		}
	}
	topology_free(t);
}

static void a_cut_or_damaged_file_is_sound_or_refused(void **state)
{
	static const char marks[] = "0129x[](){}\"=,-:\\ \n";
	const char *const texts[] = { linkinfo, lst, slurm };
	unsigned int seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		size_t size = strlen(texts[i]);

		for (size_t at = 0; at < size; at++) {
			char *damaged = strdup(texts[i]);

			assert_sound_or_refused(damaged, at);
			damaged[at] = marks[rand_r(&seed) % strlen(marks)];
			assert_sound_or_refused(damaged, size);
			free(damaged);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_directors_chips_have_the_guids_of_their_ids),
		cmocka_unit_test(iblinkinfo_keeps_an_adapters_ports_together),
		cmocka_unit_test(iblinkinfo_without_lids_is_paired_by_descriptions),
		cmocka_unit_test(in_line_mode_a_guid_of_several_ports_is_a_switch),
		cmocka_unit_test(a_list_of_switches_alone_has_their_peers_as_adapters),
		cmocka_unit_test(a_subnet_list_keeps_every_field),
		cmocka_unit_test(slurms_lists_are_expanded_and_a_second_switch_is_a_rail),
		cmocka_unit_test(scontrol_repeats_the_nodes_at_each_level),
		cmocka_unit_test(a_switch_of_too_many_nodes_gets_line_cards),
		cmocka_unit_test(contradictions_name_their_line_and_cause),
		cmocka_unit_test(a_cut_or_damaged_file_is_sound_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
