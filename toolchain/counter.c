/* A QEMU plugin that counts the guest's instructions between two system calls, whose first
 * arguments are START and STOP. For each block of code that ran, it writes a line
 * "times address address...", and then "end", to the file that OMMATID_COUNTS names. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { START = 0x0c0ffee0, STOP };

/* Debian ships no header for this interface, version 1 of which QEMU 7.2 speaks. */
typedef void on_block(uint64_t plugin, void *block);
typedef void on_call(uint64_t plugin, unsigned cpu, int64_t number, uint64_t first);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, on_block *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, on_call *callback);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int add, void *sum, uint64_t amount);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
int qemu_plugin_version = 1;

static struct tally {
    struct tally *next;
    uint64_t times;
    size_t length;
    uint64_t addresses[];
} *tallies;
static FILE *output;

static void watch(uint64_t plugin, void *block) {
    (void)plugin;
    size_t length = qemu_plugin_tb_n_insns(block);
    struct tally *tally = malloc(sizeof *tally + length * sizeof(uint64_t));
    if (!tally)
        abort();
    *tally = (struct tally){.next = tallies, .length = length};
    for (size_t i = 0; i < length; i++)
        tally->addresses[i] = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, i));
    tallies = tally;
    qemu_plugin_register_vcpu_tb_exec_inline(block, 0, &tally->times, 1);
}

static void report(uint64_t plugin, unsigned cpu, int64_t number, uint64_t first) {
    (void)plugin, (void)cpu, (void)number;
    if (first != START && first != STOP)
        return;
    for (struct tally *tally = tallies; tally; tally = tally->next) {
        if (tally->times && first == STOP) {
            fprintf(output, "%" PRIu64, tally->times);
            for (size_t i = 0; i < tally->length; i++)
                fprintf(output, " %" PRIu64, tally->addresses[i]);
            fputc('\n', output);
        }
        tally->times = 0;
    }
    if (first == STOP)
        fputs("end\n", output);
    fflush(output);
}

int qemu_plugin_install(uint64_t plugin) {
    const char *path = getenv("OMMATID_COUNTS");
    if (!path || !(output = fopen(path, "a")))
        return 1;
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch);
    qemu_plugin_register_vcpu_syscall_cb(plugin, report);
    return 0;
}
