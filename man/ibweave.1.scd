ibweave(1)

# NAME

ibweave - an InfiniBand fabric in user space

# SYNOPSIS

*ibweave run* [*--host* _HOST_] [*--fabric* _NAME_ | _SHAPE_...] [_OPTION_...] [*--*] _COMMAND_...

*ibweave up* [*--fabric* _NAME_] [_SHAPE_...]

*ibweave* _SUBCOMMAND_ [*--fabric* _NAME_] [_ARGUMENT_...]

# DESCRIPTION

*ibweave* runs programs that were built against stock rdma-core on a fabric of
ConnectX adapters and switches that exists only in user space. It needs no
adapter, kernel module or privilege. *ibweave* _SUBCOMMAND_ *--help* lists each
subcommand's options.

A subcommand acts on the fabric that *--fabric* names, else on
*$IBWEAVE_FABRIC*, else on *default*. A _NODE_ is a host name, a node
description, a GUID or *lid:*_N_.

# RUNNING PROGRAMS

*run* _COMMAND_...
	Runs a command, and all that it starts, on a host. With no _SHAPE_ it joins
	a fabric; *default* starts when it is needed, with *host1* and *host2*, and
	stops when its last user leaves. With a _SHAPE_ it starts a private fabric
	for this command alone. Inside, host names resolve to the hosts' addresses.

	*--host* _HOST_
		The host. The default is the current one, else the first.

	*--explain*
		Says on standard error why operations fail, as they do.

	*--fail-on-error*
		Fails the run if any operation did, and lists the objects that it leaked.

	*--json*
		Prints those as one JSON object a line.

	*--fault* '_KIND_ _OPTION_...'
		Injects a fault for as long as the command runs. It may be repeated.

*up* [_SHAPE_...]
	Starts a fabric that stays up, and returns once it is usable.

*down*
	Stops a fabric. Its programs get *IBV_EVENT_DEVICE_FATAL*.

*status* [*--json*]
	Shows hosts, ports, links, processes, and their QPs and CQs.

*address* _HOST_
	Prints the host's IPv4 address, alone on a line.

*rsh* _HOST_ _COMMAND_...
	Runs a shell command on a host: a stand-in for *ssh*(1), for *mpirun*(1).

*doctor*
	Checks that this machine can run a fabric, and says how to fix it if not.

# SHAPE

*--hosts* _N_
	Hosts *host1* to *host*_N_, on one switch while they fit. The default is 2.

*--fat-tree* _RADIX_,_LEVELS_
	A full fat tree: *36,2* has 648 hosts.

*--topology* _FILE_
	The output of *ibnetdiscover*(8), or an ibsim net file.

*--adapters* _N_
	Adapters in each generated host, from *mlx5_0* up. The default is 1.

*--sm* *builtin*|*none*
	The built-in subnet manager yields to any other that starts. With *none*,
	ports wait in INIT for one.

*--private-ports*
	A wildcard or localhost address means the host's own, so that hosts and
	fabrics can all use one TCP port.

*--memlock* _BYTES_
	Limits what a process may register, as *RLIMIT_MEMLOCK* does. It takes the
	suffixes K, M, G and T.

*--strict*
	Adapters use the freedom that the specification gives them, and report
	misuse that instant completion would hide.

*--seed* _N_
	Seeds faults and *--strict*.

# BREAKING THINGS

*link* *down*|*up* _NODE_[:_PORT_]
	Pulls a cable, or puts it back. Without a port it means all of the node's.

*fault* *add* _KIND_ [_OPTION_...] | *list* [*--json*] | *clear* [_ID_]
	The kinds are *drop*, *delay*, *flap*, *degrade*, *completion*, *call*,
	*cq-overrun*, *qp-fatal*, *device-fatal* and *host-crash*. Each takes
	*--host*, *--node*, *--after*, *--count* and *--rate*. *ibweave fault --help*
	lists each kind's own options. *add* prints an ID, which *clear* takes to end
	just that fault.

*console* [_SCRIPT_...]
	Runs ibsim's console commands.

# LOOKING

*explain* [*--json*]
	Says why recent operations failed. The records outlive their process and
	the fabric, until it is started again.

*capture* *-w* _FILE_ [*--host* _HOST_,...] [*--kind* _KIND_,...] [*--* _COMMAND_...]
	Writes packets to a file that Wireshark reads as InfiniBand.

*top* [*--interval* _SECONDS_] [*--count* _N_] [*--json*]
	Shows live rates and errors, by port and by QP.

*graph* [*--svg*] [*--from* _NODE_ *--to* _NODE_]
	Draws the fabric, with down links, load and a route.

*sysfs* _HOST_
	Prints the path of a folder that stands for the host's _/sys_, for programs
	that no preload reaches.

*topology* *dump* | *check* [*--json*] _FILE_
	Writes the live fabric as *ibnetdiscover*(8) would, or checks a file.

# EXIT STATUS

*run* returns its command's status. Its own failures use 125, or 126 if the
command cannot be run and 127 if it is not found. Other subcommands return 0, 1
on failure, and 2 for a mistake on the command line.

# ENVIRONMENT

*IBWEAVE_FABRIC*, *IBWEAVE_HOST*
	The current fabric and host. *run* sets them, and puts *ibweave* on the
	*PATH*, so that nested commands act on the same fabric.

*IBWEAVE_RUNTIME_DIR*
	Where fabrics keep their files, in place of _/tmp/ibweave-UID_. It must
	belong to the user, with mode 0700.

*SIM_HOST*
	As for ibsim: the node at which *run* attaches a command.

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
