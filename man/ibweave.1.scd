ibweave(1)

# NAME

ibweave - an InfiniBand or RoCE fabric in user space

# SYNOPSIS

*ibweave run* [*--host* _HOST_] [*--fabric* _NAME_ | _SHAPE_...] [_OPTION_...] [*--*] _COMMAND_...

*ibweave up* [*--fabric* _NAME_] [_SHAPE_...]

*ibweave* _SUBCOMMAND_ [*--fabric* _NAME_] [_ARGUMENT_...]

*ibweave* *--help* | *--version*

# DESCRIPTION

*ibweave* runs programs that were built against stock rdma-core on a fabric of
ConnectX adapters and switches that exists only in user space. It needs no
adapter, kernel module or privilege. *ibweave* _SUBCOMMAND_ *--help* lists each
subcommand's options.

A subcommand acts on the fabric that *--fabric* names, else on
*$IBWEAVE_FABRIC*, else on *default*. *rsh* and *doctor* take no *--fabric*.
Only *run*, *rsh* and *capture* start *default* by themselves; for the others,
start a fabric with *up*.

A _NODE_ is a node description, a host and its adapter (*'host1 mlx5_0'*), a
GUID, *lid:*_N_, or a host name, which stands for that host's first adapter.

# RUNNING PROGRAMS

*run* _COMMAND_...
	Runs a command, and all that it starts, on a host. With no _SHAPE_ it joins
	a fabric; *default* starts when it is needed, with *host1* and *host2*, and
	stops when its last user leaves. With a _SHAPE_ it starts a private fabric
	for this command alone, whose programs get two seconds to end after it.
	Inside, host names resolve to the hosts' addresses.

	*--host* _HOST_
		The host. The default is the current one, else the first.

	*--explain*
		Says on standard error why operations fail, as they do.

	*--fail-on-error*
		Fails the run if any operation did, and lists the objects that it leaked.

	*--allow* _RULE_[,_RULE_]
		With *--fail-on-error*, lets the records of these rules pass. It may be
		repeated.

	*--require-traffic*
		Fails the run unless a message of the command's crossed a cable, from one
		program's QP to another. Management traffic does not count.

	*--json*
		Prints those as one JSON object a line.

	*--fault* '_KIND_ _OPTION_...'
		Injects a fault for as long as the command runs. It may be repeated.

*up* [_SHAPE_...]
	Starts a fabric that stays up, and returns once it is usable. If the fabric
	is up already, it is an error to give a _SHAPE_; without one it just stays.

*down*
	Stops a fabric. Its programs get *IBV_EVENT_DEVICE_FATAL*. From another PID
	namespace it can stop only a fabric of its own version that is answering. A
	fabric also stops, within a second, if its folder or socket is removed.

*status* [*--json*]
	Shows hosts, ports, links, processes, and their QPs, CQs and regions, with how
	much of each region is pinned.

*address* _HOST_
	Prints the host's IPv4 address, alone on a line.

*net* [*--json*] _HOST_
	Shows the host's interfaces, their addresses, and their GID indexes.

*net* _HOST_ _CHANGE_ [*dev* _INTERFACE_]
	Under *--roce*, changes an interface: the host's first, unless one is given.
	A _CHANGE_ is *addr add*|*del* _ADDRESS_[/_LENGTH_], *vlan add*|*del* _ID_,
	*mtu* _BYTES_, *down*, *up* or *failover*. *down* and *up* act as ifdown and
	ifup, so GID indexes that are in use move. *failover* sends the interface's
	rdma_cm ids *RDMA_CM_EVENT_ADDR_CHANGE*.

*rsh* [*-n*] _HOST_ _COMMAND_...
	Runs a shell command on a host: a stand-in for *ssh*(1), for *mpirun*(1).
	*-n* gives the command no input. ssh's other common options are ignored.
	*ibweave-rsh* is the same command in one word.

*doctor* [*--netdev* _IF_[,_IF_] | *--adapter*]
	Checks that this machine can run a fabric, and says how to fix it if not.
	With *--netdev*, it also checks each interface's link, MTU, port and buffers.
	With *--adapter*, inside *run*, it only opens the host's first adapter.

# SHAPE

*--hosts* _N_
	Hosts *host1* to *host*_N_, on one switch while they fit. The default is 2.

*--fat-tree* _RADIX_,_LEVELS_
	A full fat tree: *36,2* has 648 hosts.

*--topology* _FILE_
	The output of *ibnetdiscover*(8) or *iblinkinfo*(8), ibdiagnet's _.lst_ or
	_.ibnetdiscover_ file, Slurm's *topology.conf*(5), or an ibsim net file.

*--adapters* _N_
	Adapters in each generated host, from *mlx5_0* up. The default is 1.

*--roce*
	Ports are Ethernet, with RoCE v1 and v2, on interfaces from *roce0* up. RoCE v2
	over IPv4 is GID index 3. There is no subnet manager.

*--mtu* _BYTES_
	The interfaces' MTU under *--roce*, from 352 to 9978. The default is 1500.

*--sm* *builtin*|*none*
	The built-in subnet manager yields to any other that starts. With *none*,
	ports wait in INIT for one.

*--netdev* _IF_[,_IF_]
	The only host is this machine, with an adapter on each real interface, which
	speaks RoCE v2 on UDP port 4791. RoCE has no authentication. Such a fabric is
	not private: all of a user's commands that name the same interfaces share it.
	Of the other shapes, only *--strict*, *--seed* and *--memlock* go with it.

*--private-ports*
	A wildcard or localhost address means the host's own, so that hosts and
	fabrics can all use one TCP port, and rdma_cm can connect to localhost.

*--memlock* _BYTES_
	Limits the pages of a process's regions and queues, as *RLIMIT_MEMLOCK* does.
	It takes the suffixes K, M, G and T.

*--strict*
	Adapters use the freedom that the specification gives them, and report
	misuse that instant completion would hide.

*--seed* _N_
	Seeds faults and *--strict*.

# BREAKING THINGS

*link* *down*|*up* _NODE_[:_PORT_]
	Pulls a cable, or puts it back. Without a port it means all of the node's,
	and for a host name those of all its adapters.

*fault* *add* _KIND_ [_OPTION_...] | *list* [*--json*] | *clear* [_ID_]
	Injects a fault (see *FAULTS*), lists them, or ends them. *add* prints an ID,
	which *clear* takes to end just that fault.

*console* [_SCRIPT_...]
	Runs ibsim's console commands, from standard input if there is no script.
	*Help* lists them.

# FAULTS

A fault counts occasions, such as packets or calls, and strikes some of them.
A _TIME_ is such as *50us*, *10ms* or *2s*.

*drop*
	Loses packets.

*delay* *--time* _TIME_
	Makes messages late.

*flap* [*--down* _TIME_] [*--up* _TIME_]
	Takes a link down for 100ms and up for 1s, over and over.

*degrade* [*--width* _WIDTH_] [*--speed* _SPEED_] [*--symbol-errors* _N_]
	Makes a link train no higher than, say, *1x* or *SDR*, or count errors.

*completion* *--status* _NAME_
	Fails work requests with a status such as *RETRY_EXC_ERR*.

*call* *--verb* _NAME_ *--errno* _NAME_
	Fails a verb such as *reg_mr* with an error such as *ENOMEM*.

*cq-overrun*, *qp-fatal*, *device-fatal*
	Breaks CQs, QPs or the adapter, with the event that hardware gives. The
	adapter is gone until the fault is cleared, and then a new one comes.

*host-crash*
	Kills a host's RDMA processes, and takes its links down.

Each kind takes these:

*--host* _HOST_
	Only on this host, or only traffic from or to it.

*--node* _NODE_
	Only on this adapter or switch. Not for *host-crash*.

*--after* _N_
	Lets the first _N_ occasions go by.

*--count* _N_
	Strikes at most _N_ times. The default is until it is cleared.

*--rate* _RATE_
	Strikes each occasion with this chance: *0.05* or *5%*.

*--seed* _N_
	For *--rate*, in place of the fabric's seed.

*drop*, *delay*, *flap* and *degrade* also take these:

*--link* _NODE_[:_PORT_]
	Only on this cable, or on all of the node's.

*--traffic* *data*|*mads*|*both*
	Which traffic counts. The default is *both*.

*--attribute* _ID_
	Drops or delays only MADs with this attribute.

# LOOKING

*explain* [*--json*]
	Says why recent operations failed. The records outlive their process and
	the fabric, until it is started again.

*capture* *-w* _FILE_ [_OPTION_...] [_SHAPE_...] [*--* _COMMAND_...]
	Writes packets to a file that Wireshark reads as InfiniBand or RoCE. It lasts until
	it is interrupted, or runs _COMMAND_ as *run* would and lasts until that ends.

	*-w*, *--write* _FILE_
		*-* is standard output.

	*--host* _HOST_,...
		Only packets from or to these hosts. It does not place _COMMAND_.

	*--kind* _KIND_,...
		*data*, or of it *rc*, *uc*, *ud*, *xrc*, *dc*; *mad*, or of it *smp*, *sa*,
		*cm*, *perf*.

	*-c*, *--count* _N_
		Stops after _N_ packets.

*top* [_OPTION_...]
	Shows live rates and errors, by port and by QP. On a terminal it runs until
	you press *q*. Into a pipe it prints one report.

	*-d*, *--interval* _SECONDS_
		Over which rates are measured. The default is 1.

	*-n*, *--count* _N_
		Prints _N_ reports, one after another; 0 is no end.

	*--all-ports*
		Also shows switches' ports that have no errors, as the *a* key does.

	*--json*
		Prints each report as one line of JSON.

*graph* [_OPTION_...]
	Draws the fabric for Graphviz, with down links and load.

	*--svg*
		Writes SVG, through *dot*(1), instead of DOT.

	*--from* _NODE_ *--to* _NODE_
		Marks the route that the forwarding tables give.

	*--interval* _SECONDS_
		Shows the load of the next seconds, not all so far.

	*--all-hosts*
		Draws each host, even in a large fabric.

*sysfs* _HOST_
	Prints the path of a folder that stands for the host's _/sys_, for programs
	that no preload reaches.

*topology* *dump* | *check* [*--json*] _FILE_
	Writes the live fabric as *ibnetdiscover*(8) would, or checks a file.

# EXIT STATUS

*run* returns its command's status. Its own failures use 125, or 126 if the
command cannot be run and 127 if it is not found. So do *capture* with a command
and *rsh*, except that they return 2 for a mistake on the command line, and
*rsh* 255 for an address that no host has.

Other subcommands return 0, 1 on failure, and 2 for a mistake on the command
line.

# ENVIRONMENT

*IBWEAVE_FABRIC*, *IBWEAVE_HOST*
	The current fabric and host. *run* sets them, and puts *ibweave* on the
	*PATH*, so that nested commands act on the same fabric. A child gets its
	parent's, whatever its environment says: only *run* and *rsh* move it. One
	with an empty *IBWEAVE_FABRIC* runs outside the fabric.

*IBWEAVE_HAIRPIN*
	If it is set when a *--netdev* fabric starts, traffic between two of its own
	adapters goes as packets too.

*IBWEAVE_RUNTIME_DIR*
	Where fabrics keep their files, in place of _/tmp/ibweave-UID_. It must
	belong to the user, with mode 0700. A relative path starts from the folder
	in which *ibweave* is called. Containers of one user that share this folder,
	at any path, share its fabrics.

*SIM_HOST*
	As for ibsim: the node at which *run* attaches a command.

# FILES

In the runtime folder, for a fabric _NAME_:

_NAME_/addresses
	The hosts, in the form of _/etc/hosts_.

_NAME_/log
	The daemon's own messages.

_NAME_.failures
	The records that *explain* reads once the fabric has stopped.

_NAME_.lock
	An empty file, locked while the fabric starts or stops.

*ibweave* removes only what a fabric made. It refuses a _NAME_ if something else
stands at _NAME_, _NAME_.lock or _NAME_.failures. A file that you add to _NAME_/
stays, unless it is under _NAME_/hosts.

# EXAMPLES

A pingpong between two hosts:

```
$ ibweave run --host host1 ibv_rc_pingpong &
$ ibweave run --host host2 ibv_rc_pingpong host1
```

The diagnostics on a copy of a real cluster:

```
$ ibweave run --topology cluster.topo iblinkinfo
```

A test suite on a fabric of its own, failing on any RDMA error:

```
$ ibweave run --hosts 4 --explain --fail-on-error ctest
```

# NOTES

Static, setuid and 32-bit programs are out of a preload's reach, and see no
adapter. Registering memory pins no pages: a request reaches whatever is mapped
at its address when it runs.

# SEE ALSO

*ibv_devinfo*(1), *ibnetdiscover*(8), *opensm*(8), *rdma_cm*(7)
