/* Preloaded by hot_code.py: appends the offset of each function that runs to the file TRACE.
 * Each function starts with a breakpoint, which its first call removes. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static const long FUNCTIONS[] = {
#include "functions.h"
};
enum { COUNT = sizeof FUNCTIONS / sizeof *FUNCTIONS, BREAKPOINT = 0xcc, PAGE = 4096 };

static unsigned char *program, *original;
static int trace;

static void on_breakpoint(int signal, siginfo_t *info, void *context) {
    int error = errno;
    long offset = --((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (long)program;
    program[offset] = original[offset];
    if (write(trace, &offset, sizeof offset) < 0) abort();
    errno = error;
}

/* A breakpoint in a thread that blocks signals would kill the process. */
int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    return old ? sigemptyset(old) : 0;
}

__attribute__((constructor)) static void set_breakpoints(void) {
    char path[4096] = {0};
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0 || strcmp(path, PROGRAM)) return;
    program = (unsigned char *)getauxval(AT_PHDR) - sizeof(ElfW(Ehdr));
    trace = open(TRACE, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    long first = FUNCTIONS[0] & -PAGE, end = FUNCTIONS[COUNT - 1] + 1;
    original = malloc(end);
    if (mprotect(program + first, end - first, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
    for (int n = 0; n < COUNT; n++) {
        original[FUNCTIONS[n]] = program[FUNCTIONS[n]];
        program[FUNCTIONS[n]] = BREAKPOINT;
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO}, 0);
}
