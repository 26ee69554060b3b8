/* Each adapter's PCI function, behind a root port of its own, as lspci and hwloc read them. */
#include "hca/identity.h"
#include "uapi/sysfs/sysfs.h"

#include <inttypes.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

/* No real machine has this PCI domain, so its paths can be redirected whole. */
#define DOMAIN "001b"
#define MOST_CPUS 1024

#define CLASS_ETHERNET 0x020000
#define CLASS_INFINIBAND 0x020700
#define CLASS_PCI_BRIDGE 0x060400
#define INTEL_VENDOR 0x8086
#define INTEL_ROOT_PORT 0x2030
#define SUBSYSTEM_DEVICE 0x0008
#define LANES 16

/* Where a ConnectX has its capabilities. */
#define CAP_EXPRESS 0x60
#define CAP_MSIX 0x9c
#define MSIX_VECTORS 64

/* Each adapter's one BAR, which its root port's window covers. */
#define BAR_BASE 0x3b0000000000ULL
#define BAR_BYTES (32ULL << 20)
/* Linux's IORESOURCE_* for 64-bit prefetchable memory, as a BAR and as a bridge's window. */
#define BAR_FLAGS 0x14220c
#define WINDOW_FLAGS 0x102201
/* Lines of the file "resource": six BARs, the ROM, six for SR-IOV, and a bridge's four windows. */
#define FUNCTION_RESOURCES 13
#define BRIDGE_RESOURCES 17
#define PREFETCHABLE_WINDOW 15

struct pci_function {
	char address[16]; /* "001b:01:00.0" */
	u16 vendor, device;
	u32 class;
	const char *driver;
	/* These are the same at both ends of the link. */
	u8 generation;
	u8 bus; /* below the root port */
	u64 memory;
};

static bool is_bridge(const struct pci_function *function)
{
	return function->class == CLASS_PCI_BRIDGE;
}

static struct pci_function function_of(const struct node *adapter)
{
	const struct identity *identity = adapter_identity(adapter);
	struct pci_function function = {
		.vendor = MELLANOX_PCI_VENDOR,
		.device = identity->device_id,
		.class =
			port_is_ethernet(node_port(adapter, 1)) ? CLASS_ETHERNET : CLASS_INFINIBAND,
		.driver = "mlx5_core",
		.generation = identity->pcie_generation,
		.bus = adapter_index(adapter) + 1,
		.memory = BAR_BASE + adapter_index(adapter) * BAR_BYTES,
	};

	snprintf(function.address, sizeof(function.address), DOMAIN ":%02x:00.0", function.bus);
	return function;
}

static struct pci_function root_port_of(const struct node *adapter)
{
	struct pci_function port = function_of(adapter);

	port.vendor = INTEL_VENDOR;
	port.device = INTEL_ROOT_PORT;
	port.class = CLASS_PCI_BRIDGE;
	port.driver = NULL;
	snprintf(port.address, sizeof(port.address), DOMAIN ":00:%02x.0", port.bus % 32);
	return port;
}

struct sysfs_path sysfs_pci_path(const struct node *adapter)
{
	struct sysfs_path path;

	snprintf(path.text, sizeof(path.text), "sys/devices/pci" DOMAIN ":00/%s/%s",
		 root_port_of(adapter).address, function_of(adapter).address);
	return path;
}

/* Configuration space is little-endian. */
static void set_register(u8 *config, unsigned int offset, unsigned int bytes, u64 value)
{
	for (unsigned int i = 0; i < bytes; i++)
		config[offset + i] = value >> 8 * i;
}

static void describe_express(u8 *cap, const struct pci_function *function)
{
	u16 type = is_bridge(function) ? PCI_EXP_TYPE_ROOT_PORT : PCI_EXP_TYPE_ENDPOINT;
	u16 link = function->generation | LANES << PCI_EXP_LNKSTA_NLW_SHIFT;

	cap[PCI_CAP_LIST_ID] = PCI_CAP_ID_EXP;
	set_register(cap, PCI_EXP_FLAGS, 2, 2 | type << 4);
	/* Payloads of up to 512 bytes, of which 256 are in use. */
	set_register(cap, PCI_EXP_DEVCAP, 4, 2 | PCI_EXP_DEVCAP_EXT_TAG | PCI_EXP_DEVCAP_RBER);
	set_register(cap, PCI_EXP_DEVCTL, 2,
		     PCI_EXP_DEVCTL_PAYLOAD_256B | PCI_EXP_DEVCTL_READRQ_512B |
			     PCI_EXP_DEVCTL_RELAX_EN | PCI_EXP_DEVCTL_EXT_TAG);
	set_register(cap, PCI_EXP_LNKCAP, 4, link);
	set_register(cap, PCI_EXP_LNKSTA, 2, link);
	set_register(cap, PCI_EXP_LNKCAP2, 4, (BIT(function->generation) - 1) << 1);
	set_register(cap, PCI_EXP_LNKCTL2, 2, function->generation);
}

static void describe_endpoint(u8 *config, const struct pci_function *function)
{
	set_register(config, PCI_BASE_ADDRESS_0, 8,
		     function->memory | PCI_BASE_ADDRESS_MEM_TYPE_64 |
			     PCI_BASE_ADDRESS_MEM_PREFETCH);
	set_register(config, PCI_SUBSYSTEM_VENDOR_ID, 2, function->vendor);
	set_register(config, PCI_SUBSYSTEM_ID, 2, SUBSYSTEM_DEVICE);

	config[CAP_EXPRESS + PCI_CAP_LIST_NEXT] = CAP_MSIX;
	config[CAP_MSIX + PCI_CAP_LIST_ID] = PCI_CAP_ID_MSIX;
	set_register(config, CAP_MSIX + PCI_MSIX_FLAGS, 2,
		     PCI_MSIX_FLAGS_ENABLE | (MSIX_VECTORS - 1));
	set_register(config, CAP_MSIX + PCI_MSIX_TABLE, 4, 0x2000);
	set_register(config, CAP_MSIX + PCI_MSIX_PBA, 4, 0x3000);
}

static void describe_bridge(u8 *config, const struct pci_function *bridge)
{
	u64 last = bridge->memory + BAR_BYTES - 1;

	config[PCI_HEADER_TYPE] = PCI_HEADER_TYPE_BRIDGE;
	config[PCI_SECONDARY_BUS] = bridge->bus;
	config[PCI_SUBORDINATE_BUS] = bridge->bus;
	/* A base above its limit closes a window. */
	config[PCI_IO_BASE] = 0xf0;
	set_register(config, PCI_MEMORY_BASE, 2, 0xfff0);
	set_register(config, PCI_PREF_MEMORY_BASE, 2,
		     (bridge->memory >> 16 & 0xfff0) | PCI_PREF_RANGE_TYPE_64);
	set_register(config, PCI_PREF_MEMORY_LIMIT, 2,
		     (last >> 16 & 0xfff0) | PCI_PREF_RANGE_TYPE_64);
	set_register(config, PCI_PREF_BASE_UPPER32, 4, bridge->memory >> 32);
	set_register(config, PCI_PREF_LIMIT_UPPER32, 4, last >> 32);
}

static void put_config(struct sysfs_dir dir, const struct pci_function *function)
{
	u8 config[PCI_CFG_SPACE_EXP_SIZE] = {};

	set_register(config, PCI_VENDOR_ID, 2, function->vendor);
	set_register(config, PCI_DEVICE_ID, 2, function->device);
	set_register(config, PCI_COMMAND, 2,
		     PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
	set_register(config, PCI_STATUS, 2, PCI_STATUS_CAP_LIST);
	set_register(config, PCI_CLASS_PROG, 3, function->class);
	config[PCI_CAPABILITY_LIST] = CAP_EXPRESS;
	describe_express(config + CAP_EXPRESS, function);
	if (is_bridge(function))
		describe_bridge(config, function);
	else
		describe_endpoint(config, function);
	sysfs_put_bytes(dir, "config", config, sizeof(config));
}

static void put_resources(struct sysfs_dir dir, const struct pci_function *function)
{
	int count = is_bridge(function) ? BRIDGE_RESOURCES : FUNCTION_RESOURCES;
	int used = is_bridge(function) ? PREFETCHABLE_WINDOW : 0;
	u64 flags = is_bridge(function) ? WINDOW_FLAGS : BAR_FLAGS;
	char text[BRIDGE_RESOURCES * 3 * sizeof("0x0123456789abcdef") + 1], *end = text;

	for (int i = 0; i < count; i++)
		end += sprintf(end, "\n0x%016" PRIx64 " 0x%016" PRIx64 " 0x%016" PRIx64,
			       i == used ? function->memory : 0,
			       (u64)(i == used ? function->memory + BAR_BYTES - 1 : 0),
			       i == used ? flags : 0);
	sysfs_put(dir, "resource", "%s", text + 1);
}

/* A device with no NUMA node is local to every CPU. */
static void put_cpus(struct sysfs_dir dir, const char *mask_name, const char *list_name)
{
	int cpus = min(get_nprocs_conf(), MOST_CPUS), first_bits = (cpus - 1) % 32 + 1;
	char mask[MOST_CPUS / 32 * sizeof("ffffffff")];
	char *end = mask + sprintf(mask, "%x", UINT32_MAX >> (32 - first_bits));

	for (int left = cpus - first_bits; left; left -= 32)
		end = stpcpy(end, ",ffffffff");
	sysfs_put(dir, mask_name, "%s", mask);
	if (cpus > 1)
		sysfs_put(dir, list_name, "0-%d", cpus - 1);
	else
		sysfs_put(dir, list_name, "0");
}

static void put_link(struct sysfs_dir dir, const struct pci_function *function)
{
	/* From the third generation on, each doubles the speed. */
	unsigned int speed = 1U << function->generation;

	sysfs_put(dir, "max_link_speed", "%u.0 GT/s PCIe", speed);
	sysfs_put(dir, "current_link_speed", "%u.0 GT/s PCIe", speed);
	sysfs_put(dir, "max_link_width", "%d", LANES);
	sysfs_put(dir, "current_link_width", "%d", LANES);
}

static void put_identity(struct sysfs_dir dir, const struct pci_function *function)
{
	u16 sub_vendor = is_bridge(function) ? 0 : function->vendor;
	u16 sub_device = is_bridge(function) ? 0 : SUBSYSTEM_DEVICE;
	char alias[64], driver[32] = "";

	sysfs_put(dir, "vendor", "0x%04x", function->vendor);
	sysfs_put(dir, "device", "0x%04x", function->device);
	sysfs_put(dir, "subsystem_vendor", "0x%04x", sub_vendor);
	sysfs_put(dir, "subsystem_device", "0x%04x", sub_device);
	sysfs_put(dir, "class", "0x%06x", function->class);
	sysfs_put(dir, "revision", "0x00");

	snprintf(alias, sizeof(alias), "pci:v%08Xd%08Xsv%08Xsd%08Xbc%02Xsc%02Xi00",
		 function->vendor, function->device, sub_vendor, sub_device,
		 (u8)(function->class >> 16), (u8)(function->class >> 8));
	if (function->driver)
		snprintf(driver, sizeof(driver), "DRIVER=%s\n", function->driver);
	sysfs_put(dir, "modalias", "%s", alias);
	sysfs_put(dir, "uevent",
		  "%sPCI_CLASS=%04X\nPCI_ID=%04X:%04X\nPCI_SUBSYS_ID=%04X:%04X\n"
		  "PCI_SLOT_NAME=%s\nMODALIAS=%s",
		  driver, function->class, function->vendor, function->device, sub_vendor,
		  sub_device, function->address, alias);
}

/* Fills @path, which starts with "devices/", and lists it under its bus and its driver. */
static void build_function(struct sysfs_dir sys, const char *path,
			   const struct pci_function *function)
{
	const char *up = is_bridge(function) ? "../../.." : "../../../..";
	struct sysfs_dir dir = sysfs_open(sys, "%s", path);
	struct sysfs_dir devices = sysfs_open(sys, "bus/pci/devices");

	put_identity(dir, function);
	put_config(dir, function);
	put_resources(dir, function);
	put_link(dir, function);
	put_cpus(dir, "local_cpus", "local_cpulist");
	sysfs_put(dir, "numa_node", "-1");
	sysfs_put(dir, "irq", "0");
	sysfs_put(dir, "enable", "1");
	sysfs_link(dir, "subsystem", "%s/bus/pci", up);
	sysfs_link(devices, function->address, "../../../%s", path);
	sysfs_close(devices);

	if (function->driver) {
		struct sysfs_dir driver = sysfs_open(sys, "bus/pci/drivers/%s", function->driver);

		sysfs_link(dir, "driver", "%s/bus/pci/drivers/%s", up, function->driver);
		sysfs_link(driver, function->address, "../../../../%s", path);
		sysfs_close(driver);
	}
	sysfs_close(dir);
}

/* The bus below the bridge at @path. */
static void build_bus(struct sysfs_dir sys, const char *path, u8 number)
{
	struct sysfs_dir dir, buses = sysfs_open(sys, "class/pci_bus");
	char name[sizeof(DOMAIN ":00")];

	snprintf(name, sizeof(name), DOMAIN ":%02x", number);
	dir = sysfs_open(sys, "%s/pci_bus/%s", path, name);
	put_cpus(dir, "cpuaffinity", "cpulistaffinity");
	sysfs_link(dir, "device", "../../../%s", strrchr(path, '/') + 1);
	sysfs_link(buses, name, "../../%s/pci_bus/%s", path, name);
	sysfs_close(dir);
	sysfs_close(buses);
}

static void build_adapter(struct sysfs_dir sys, const struct node *adapter)
{
	const struct pci_function function = function_of(adapter), port = root_port_of(adapter);
	struct sysfs_path whole = sysfs_pci_path(adapter);
	char *path = whole.text + strlen("sys/");

	build_function(sys, path, &function);
	*strrchr(path, '/') = '\0';
	build_function(sys, path, &port);
	build_bus(sys, path, port.bus);
}

static void list_machine(struct sysfs_dir root, const char *path)
{
	struct sysfs_dir dir = sysfs_open(root, "%s", path + strlen("/"));

	sysfs_link_machine(dir, path);
	sysfs_close(dir);
}

static void build(struct sysfs_dir root, u32 host)
{
	struct sysfs_dir sys = sysfs_open(root, "sys");

	build_bus(sys, "devices/pci" DOMAIN ":00", 0);
	for (u32 i = 0; i < host_at(host)->num_adapters; i++)
		build_adapter(sys, host_adapter(host_at(host), i));
	sysfs_close(sys);
	list_machine(root, "/sys/bus/pci/devices");
	list_machine(root, "/sys/class/pci_bus");
}

static const struct sysfs_part pci_part = { .build = build };
SYSFS_PART(pci_part);
